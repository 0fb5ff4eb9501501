import base64
from urllib.parse import urlsplit

import pytest

from dev.chart import helm_release
from dev.kubectl import CommandError
from tests.e2e.resources import batch, eventually, journal, open_gate, wait_for


def valkey_cli(system, *command):
    return system("exec", "towline-valkey-0", "--", "valkey-cli", *command)


def test_the_work_namespace_enforces_the_restricted_level(drills):
    with pytest.raises(CommandError, match='violates PodSecurity "restricted'):
        drills("run", "plain", "--image=towline:dev", "--dry-run=server")


def test_one_of_two_operator_replicas_holds_the_lease(system):
    holder = eventually(lambda: system.get("lease/towline")["spec"].get("holderIdentity"), "a leader")

    pods = system.get("pods", "--selector=app.kubernetes.io/component=operator")["items"]
    assert sorted(holder.startswith(pod["metadata"]["name"]) for pod in pods) == [False, True]


def test_valkey_wants_a_password(system):
    reply = system("exec", "towline-valkey-0", "--", "env", "-u", "VALKEYCLI_AUTH", "valkey-cli", "ping")

    assert reply.startswith("NOAUTH")


def test_valkey_syncs_every_write_and_evicts_nothing(system):
    expected = {
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory-policy": "noeviction",
        "maxmemory": str(512 * 2**20),
    }

    reply = valkey_cli(system, "config", "get", *expected).split()

    assert dict(zip(reply[::2], reply[1::2], strict=True)) == expected


def test_no_password_reaches_a_log_a_status_or_an_event(system, drills):
    wait_for(drills, "queue/drills", "Ready")
    admin = base64.b64decode(system.get("secret/towline-valkey")["data"]["password"]).decode()
    url = base64.b64decode(drills.get("secret/towline-redis")["data"]["TOWLINE_URL"]).decode()

    visible = (
        system("logs", "--selector=app.kubernetes.io/name=towline", "--tail=-1")
        + drills("logs", "--selector=towline.dev/queue=drills", "--tail=-1")
        + system("get", "towline,events,pods", "--all-namespaces", "--output=json")
    )

    assert admin not in visible
    assert urlsplit(url).password not in visible


def test_a_batch_completes_across_an_uninstall_and_a_new_install(system, drills):
    jobs = {"job": "pass_gate", "args": {"gate": "reinstall"}, "range": {"first": 1, "last": 20, "size": 1}}
    drills.apply(batch("reinstall", jobs))
    eventually(lambda: journal(drills, "reinstall.started"), "a job to start")

    system.helm("uninstall", "towline", "--wait", "--cascade=foreground")
    assert system.get("pods")["items"] == []
    open_gate(drills, "reinstall")
    helm_release(system, "install", "--wait", "--timeout=3m")
    wait_for(drills, "batch/reinstall", "Complete")

    assert sorted(entry["job"] for entry in journal(drills, "reinstall.ended")) == list(range(1, 21))
