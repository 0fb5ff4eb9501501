"""What goes through kubectl, on a real API server. That has no pods, so tests/e2e has the real tunnel."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from dev.processes import wait_until
from dev.resources import batch, chain, external_queue
from dev.servers import Valkey, private_ca
from tests.cli.processes import started
from towline import Batch
from towline.cli import watching
from towline.store import run_sync

SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "towline-redis"}}

# Passes all but port-forward on to the real one, and "forwards" to a port where Valkey already listens.
KUBECTL = """#!/bin/sh
echo "$$ $*" >> calls
case "$*" in
  *port-forward*) [ -n "$FORWARD_TO" ] || exec {real} "$@"
    echo "Forwarding from 127.0.0.1:$FORWARD_TO -> 6379"; exec sleep 600;;
esac
exec {real} "$@"
"""


@pytest.fixture
def calls(kubectl, tmp_path):
    """Each run of kubectl, as its process id and its arguments."""
    wrapper, log = tmp_path / "kubectl", tmp_path / "calls"
    wrapper.write_text(KUBECTL.format(real=shutil.which("kubectl")))
    wrapper.chmod(0o755)
    log.touch()
    os.environ["PATH"] = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    return lambda word="": [line.split() for line in log.read_text().splitlines() if word in line]


@pytest.fixture
def give_secret(kubectl, app, namespace, shared_valkey):
    def give(host=f"127.0.0.1:{shared_valkey.port}"):
        data = {"TOWLINE_URL": f"redis://{namespace}:secret@{host}\n", "TOWLINE_NAMESPACE": namespace}
        kubectl.apply(SECRET | {"stringData": data})

    os.environ.update(TOWLINE_URL="unix:///nonexistent", FORWARD_TO=str(shared_valkey.port))
    return give


def set_status(kubectl, name, reason, *holding, generation=1, **fields):
    conditions = [
        {
            "type": type,
            "status": str(type in holding),
            "reason": reason,
            "message": f"It is {reason}.",
            "lastTransitionTime": "2030-01-01T00:00:00Z",
            "observedGeneration": generation,
        }
        for type in ("Ready", "Failed", "Finished")
    ]
    status = {"observedGeneration": generation, "conditions": conditions, **fields}
    kubectl(
        "patch", name, "--subresource=status", "--type=merge", f"--patch={json.dumps({'status': status})}"
    )


def test_a_bare_towline_never_touches_the_current_context(towline, calls):
    result = towline("failed", "forget", "--all")

    assert result.code == 2
    assert "-n NAMESPACE" in result.err
    assert calls() == []


def test_a_cluster_flag_or_the_plugins_name_beats_the_environment(
    towline, kubectl, give_secret, calls, namespace
):
    give_secret()
    assert towline("-n", kubectl.namespace, "status", "--json").json["namespace"] == namespace
    assert calls("port-forward") == []

    sys.argv = ["/usr/bin/kubectl-towline"]
    in_default_namespace = towline("status")
    assert in_default_namespace.code == 4
    assert "no Secret towline-redis" in in_default_namespace.err


@pytest.mark.parametrize(
    ("host", "forwarded"),
    [
        ("valkey.system.svc:7000", "--namespace=system --address=127.0.0.1 service/valkey :7000"),
        (
            "valkey-0.valkey.system.svc.cluster.local",
            "--namespace=system --address=127.0.0.1 pod/valkey-0 :6379",
        ),
        ("valkey", "--namespace={own} --address=127.0.0.1 service/valkey :6379"),
        ("kubernetes.default", "--namespace=default --address=127.0.0.1 service/kubernetes :6379"),
    ],
)
def test_a_service_is_reached_through_a_port_forward_that_ends(
    towline, kubectl, give_secret, calls, host, forwarded
):
    give_secret(host)

    assert towline("status", "-n", kubectl.namespace).code == 0

    ((pid, *arguments),) = calls("port-forward")
    assert " ".join(arguments).endswith(forwarded.format(own=kubectl.namespace))
    assert not psutil.pid_exists(int(pid))
    assert ":secret" not in Path("calls").read_text()


def test_tls_through_the_port_forward_trusts_the_secrets_ca_and_no_other(towline, kubectl, calls, tmp_path):
    def status(ca):
        data = {"TOWLINE_URL": "rediss://valkey.system.svc", "TOWLINE_CA": ca.pem}
        kubectl.apply(SECRET | {"stringData": data})
        return towline("status", "-n", kubectl.namespace)

    stranger, authority = private_ca(tmp_path), private_ca(tmp_path)
    with Valkey(tmp_path, tls=authority) as server:
        os.environ["FORWARD_TO"] = server.tls_url.rpartition(":")[2]

        assert status(authority).code == 0
        assert "CERTIFICATE_VERIFY_FAILED" in status(stranger).err


def test_sigterm_ends_the_port_forward_too(kubectl, give_secret, calls):
    give_secret("valkey")

    with started("status", "--watch", "-n", kubectl.namespace, name="kubectl-towline") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)

        assert (process.wait(), process.stderr.read()) == (143, "")
        assert not psutil.pid_exists(int(calls("port-forward")[0][0]))


def test_what_kubectl_cannot_do_is_told_with_the_next_step(towline, kubectl, give_secret, calls):
    give_secret("valkey")
    del os.environ["FORWARD_TO"]

    no_service = towline("status", "-n", kubectl.namespace)
    no_context = towline("status", "--context=nowhere")
    os.environ["PATH"] = "/nonexistent"
    no_kubectl = towline("wait", "batch/a")

    assert no_service.code == no_context.code == no_kubectl.code == 4
    assert 'services "valkey" not found' in no_service.err
    assert ":secret" not in no_service.err
    assert "nowhere" in no_context.err
    assert "Put it on the PATH" in no_kubectl.err


def test_wait_follows_a_batch_past_an_old_status_to_its_failures(kubectl):
    kubectl.apply(batch())
    set_status(kubectl, "batch/import", "Complete", "Ready", "Finished")
    kubectl.apply(batch(retryGeneration=1))
    failure = {
        "id": "a1",
        "job": "noop",
        "arguments": "{}",
        "reason": "Exception",
        "error": "Boom",
        "pod": "p",
    }

    with started("wait", "batch/import", "-n", kubectl.namespace) as process:
        assert process.stderr.readline().startswith("batch/import: Pending.")
        set_status(kubectl, "batch/import", "Running", generation=2, totalJobs=2000, pendingJobs=500)
        assert "batch/import: 1,500/2,000\n" in process.stderr
        counts = {"pendingJobs": 0, "succeededJobs": 1999, "failedJobs": 1, "failures": [failure]}
        set_status(kubectl, "batch/import", "JobFailed", "Failed", "Finished", generation=2, **counts)

        assert process.wait() == 1
        printed = process.stdout.read()
        assert "failed retry --batch import" in process.stderr.read()
    assert printed.startswith(
        "batch/import: Failed (JobFailed). It is JobFailed.\n  2,000 jobs: 1,999 succeeded"
    )
    assert "  error:     Boom\n" in printed


@pytest.mark.parametrize(
    ("change", "code", "said"),
    [
        (lambda kubectl: set_status(kubectl, "batch/import", "Complete", "Ready", "Finished"), 0, "Complete"),
        (lambda kubectl: kubectl("delete", "batch/import"), 1, "was deleted"),
    ],
)
def test_wait_notices_a_change_that_its_watch_has_missed(towline, kubectl, monkeypatch, change, code, said):
    stream = watching.Kubectl.stream

    def deaf(self, *arguments):
        if "--watch" not in arguments:
            return stream(self, *arguments)
        change(kubectl)
        return stream(self, "get", "chains.towline.dev", "--watch-only")

    kubectl.apply(batch())
    monkeypatch.setattr(watching.Kubectl, "stream", deaf)
    monkeypatch.setattr(watching, "QUIET_SECONDS", 0)

    result = towline("wait", "batch/import", "-n", kubectl.namespace, "--timeout=30s")

    assert result.code == code
    assert said in result.out + result.err


def test_wait_takes_several_kinds_as_kubectl_names_them(towline, kubectl):
    names = [kubectl.apply(each, "--output=name").strip() for each in (chain(), external_queue())]
    set_status(kubectl, "chain/billing", "Complete", "Ready", "Finished")

    late = towline("wait", *names, "-n", kubectl.namespace, "--timeout=1ms")
    set_status(kubectl, "queue/imports", "Ready", "Ready")
    done = towline("wait", *names, "-n", kubectl.namespace, "--json")

    assert late.code == 5
    assert "queue/imports (Pending)" in late.err
    assert (done.code, [each["name"] for each in done.json]) == (0, ["billing", "imports"])
    assert "has no batch/billing" in towline("wait", "tb/billing", "-n", kubectl.namespace).err


def test_wait_watches_again_when_kubectl_ends_and_fails_at_a_deletion(kubectl, calls):
    kubectl.apply(batch())

    with started("wait", "batch/import", "-n", kubectl.namespace) as process:
        ((pid, *_),) = wait_until(lambda: calls("--watch"), "the watch")
        os.kill(int(pid), signal.SIGKILL)
        wait_until(lambda: len(calls("--watch")) == 2, "another watch")
        kubectl("delete", "batch/import")

        assert process.wait() == 1
        assert "was deleted" in process.stderr.read()


def test_retry_of_a_resource_minds_its_cancel_and_waits_for_its_status(
    towline, kubectl, give_secret, calls, app, step
):
    give_secret()
    groups = app.client.blocking.groups
    run_sync(groups.create("run1", "installation Batch/import"))
    run_sync(groups.fill("run1", Batch([step.bind("a")])))
    run_sync(groups.cancel("run1"))
    kubectl.apply(batch(cancel=True))
    set_status(kubectl, "batch/import", "Cancelled", "Failed", "Finished")
    retry = "failed", "retry", "--batch=import", "-n", kubectl.namespace

    assert "has cancel: true" in towline(*retry).err
    kubectl.apply(batch())
    with started(*retry) as process:
        wait_until(lambda: calls("--watch"), "the watch on its status")
        set_status(kubectl, "batch/import", "Running")

        assert process.wait() == 0
    assert run_sync(groups.status("run1")).pending == 1
