import base64
import json
from urllib.parse import urlsplit

import pytest

from dev.chart import helm_release
from dev.kubectl import CommandError
from tests.e2e.resources import (
    batch,
    eventually,
    journal,
    leader,
    open_gate,
    operator_pods,
    valkey_cli,
    wait_for,
    worker_pods,
)


def test_the_work_namespace_enforces_the_restricted_level(drills):
    with pytest.raises(CommandError, match='violates PodSecurity "restricted'):
        drills("run", "plain", "--image=towline:dev", "--dry-run=server")


def test_one_of_two_operator_replicas_holds_the_lease(system):
    assert len(operator_pods(system)) == 2
    assert leader(system) in operator_pods(system)


def test_the_usual_roles_of_a_namespace_cover_the_resources(drills):
    def may(role, verb, *what):
        try:
            return bool(drills("auth", "can-i", f"--as={role}", verb, *what))
        except CommandError:
            return False

    for role in ("view", "edit", "admin"):
        drills("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
        eventually(lambda role=role: may(role, "list", "batches.towline.dev"), f"{role} to list")
        assert may(role, "create", "schedules.towline.dev") == (role != "view")
        assert may(role, "patch", "queues.towline.dev", "--subresource=scale") == (role != "view")
        assert not may(role, "patch", "queues.towline.dev", "--subresource=status")


def test_the_operator_and_the_workers_log_json(system, drills):
    of_operator = [json.loads(line) for line in system("logs", leader(system)).splitlines()]
    of_worker = [json.loads(line) for line in drills("logs", "deployment/drills-workers").splitlines()]

    assert ("drills", "WorkersReady") in {(line.get("resource"), line.get("reason")) for line in of_operator}
    assert any(line["message"].startswith("Taking jobs") for line in of_worker)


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
    admin = base64.b64decode(system.get("secret/towline-valkey")["data"]["password"]).decode()
    url = base64.b64decode(drills.get("secret/towline-redis")["data"]["TOWLINE_URL"]).decode()

    visible = (
        system("logs", "--selector=app.kubernetes.io/name=towline", "--tail=-1")
        + drills("logs", "--selector=towline.dev/queue=drills", "--tail=-1")
        + system("get", "towline,events,pods", "--all-namespaces", "--output=json")
    )

    assert admin not in visible
    assert urlsplit(url).password not in visible


def test_a_batch_completes_across_an_upgrade_that_replaces_the_operator_and_valkey(system, drills):
    jobs = {"job": "pass_gate", "args": {"gate": "upgrade"}, "range": {"first": 1, "last": 20, "size": 1}}
    drills.apply(batch("upgrade", jobs))
    eventually(lambda: journal(drills, "upgrade.started"), "a job to start")
    before, workers = operator_pods(system), worker_pods(drills, "drills")

    newer = "--set=operator.podAnnotations.release=newer,valkey.podAnnotations.release=newer"
    helm_release(system, "upgrade", newer, "--wait", "--timeout=3m")
    open_gate(drills, "upgrade")
    wait_for(drills, "batch/upgrade", "Complete")

    assert sorted(entry["job"] for entry in journal(drills, "upgrade.started")) == list(range(1, 21))
    eventually(lambda: leader(system) not in before, "a new pod to lead")
    assert worker_pods(drills, "drills") == workers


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
