"""The command line as a new user has it: kubectl, the plugin on the PATH, and no other access to Redis."""

import os
import subprocess

import psutil
import pytest

from dev.tools import program, script
from tests.e2e.conftest import new_namespace
from tests.e2e.resources import WAIT_SECONDS, command_queue

TIMEOUT = f"--timeout={WAIT_SECONDS}s"


@pytest.fixture(scope="module")
def billing(system):
    with new_namespace(system, "billing") as kubectl:
        yield kubectl


@pytest.fixture
def shell(billing):
    """Runs a command in the namespace, and checks its exit code."""
    folders = script("towline").parent, program("kubectl").parent, os.defpath
    env = {"PATH": os.pathsep.join(map(str, folders)), "KUBECONFIG": str(billing.kubeconfig)}

    def run(command, *, code=0):
        argv = [*command.split(), "-n", billing.namespace]
        result = subprocess.run(argv, env=os.environ | env, capture_output=True, text=True)
        assert result.returncode == code, result.stdout + result.stderr
        assert "redis://" not in result.stdout + result.stderr
        return result.stdout

    return run


def port_forwards(kubectl):
    commands = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
    return [argv for argv in commands if {"port-forward", f"--namespace={kubectl.namespace}"} <= set(argv)]


def test_status_needs_no_manual_port_forward(billing, shell):
    billing.apply(command_queue("billing", ["true"]))
    shell(f"towline wait queue/billing {TIMEOUT}")
    shell("kubectl towline enqueue convert --queue unserved")

    printed = shell("kubectl towline status --check", code=1)

    assert printed.startswith("! NoWorkers: unserved has 1 waiting job and no worker.")
    assert "billing-workers-" in printed
    assert port_forwards(billing) == []
