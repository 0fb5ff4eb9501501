from contextlib import contextmanager

import pytest

from dev.chart import restricted_namespace
from tests.e2e.resources import (
    WAIT_SECONDS,
    batch,
    command_queue,
    eventually,
    in_application,
    journal,
    manifest,
    new_namespace,
    operator_pods,
    valkey_cli,
    wait_for,
    wait_for_field,
    worker_pods,
)

# It prints each command that Redis lets through.
TRY_ANOTHERS_KEYS = """
import redis
client = redis.Redis.from_url(os.environ["TOWLINE_URL"], protocol=2)
key = "towline:{%s}:queue:unserved:ready"
script = client.script_load(f"return redis.call('LRANGE', '{key}', 0, -1)")
for command in (
    ["PING"], ["LRANGE", key, 0, -1], ["EXISTS", key], ["KEYS", "*"], ["SCAN", 0], ["RANDOMKEY"],
    ["HKEYS", "towline:tenures"], ["LPOP", key], ["RPUSH", key, "x"], ["DEL", key], ["EVALSHA", script, 0],
):
    try:
        client.execute_command(*command)
        print(command[0])
    except redis.ResponseError:
        pass
"""


@pytest.fixture
def tenant(system):
    """A namespace full of resources in every state, with a worker and with jobs that wait."""
    job = {"job": "run"}
    resources = [
        command_queue("work", ["true"]),
        manifest("Queue", "unserved", {}),
        manifest("Chain", "chain", {"queue": "unserved", "steps": [job, job]}),
        manifest("Schedule", "often", {"queue": "work", "everySeconds": 1, "run": job}),
        *(
            batch(f"{queue}-{n}", job, queue=queue)
            for queue in ("work", "unserved", "missing")
            for n in range(5)
        ),
    ]
    with new_namespace(system, "tenant") as kubectl:
        kubectl.apply({"apiVersion": "v1", "kind": "List", "items": resources})
        wait_for(kubectl, "batch/work-0", "Complete")
        wait_for_field(kubectl, "queue/unserved", ".status.waitingJobs", 6)
        yield kubectl


@contextmanager
def operator_down(system):
    system("scale", "deployment/towline-operator", "--replicas=0")
    try:
        eventually(lambda: not operator_pods(system), "the operator to stop")
        yield
    finally:
        system("scale", "deployment/towline-operator", "--replicas=2")
        system("rollout", "status", "deployment/towline-operator", f"--timeout={WAIT_SECONDS}s")


def delete(tenant):
    tenant("delete", "namespace", tenant.namespace, f"--timeout={WAIT_SECONDS}s")


def remains(system, tenant):
    users = valkey_cli(system, "acl", "users").split()
    keys = valkey_cli(system, "keys", f"towline:{{{tenant.namespace}}}:*").split()
    return keys + [user for user in users if user == f"towline-{tenant.namespace}"]


def test_no_other_namespace_reaches_its_jobs_and_deleting_it_leaves_nothing(system, drills, tenant):
    assert f"towline:{{{tenant.namespace}}}:queue:unserved:ready" in remains(system, tenant)

    assert in_application(drills, TRY_ANOTHERS_KEYS % tenant.namespace).split() == ["PING"]

    delete(tenant)
    eventually(lambda: not remains(system, tenant), "its user and its keys to go")


def test_a_rotated_password_rolls_the_workers(tenant):
    (old,) = worker_pods(tenant, "work")

    tenant("delete", "secret/towline-redis", "--wait=false")

    eventually(lambda: old not in worker_pods(tenant, "work"), "the old pod to go")
    tenant.apply(batch("rotated", {"job": "run"}, queue="work"))
    wait_for(tenant, "batch/rotated", "Complete")


def test_with_the_operator_down_users_outlive_valkey_and_a_namespace_can_be_deleted(system, drills, tenant):
    with operator_down(system):
        system("delete", "pod/towline-valkey-0")
        delete(tenant)
        wait_for(system, "pod/towline-valkey-0", "Ready")
        in_application(drills, "record.using(queue='drills').enqueue('no-operator', 'ran')")
        eventually(lambda: journal(drills, "no-operator"), "the job")

        assert remains(system, tenant)
        restricted_namespace(system, tenant.namespace).apply(manifest("Queue", "unserved", {}))

    assert wait_for(tenant, "queue/unserved", "Ready")["status"]["waitingJobs"] == 0
