"""Chains, Schedules, command jobs and the SQL table."""

import time
from contextlib import suppress

from dev.kubectl import CommandError
from tests.e2e.resources import (
    batch,
    drill_queue,
    eventually,
    in_application,
    in_worker,
    journal,
    leader,
    manifest,
    operator_pods,
    wait_for,
    wait_for_field,
    wait_for_reason,
)

DATABASE = "sqlite:////data/outbox.db"
# Nothing in a container can kill its first process. With this, the operator is not the first.
SHARE_PROCESSES = '{"spec": {"template": {"spec": {"shareProcessNamespace": true}}}}'
KILL_THE_OPERATOR = """
import psutil
(operator,) = (each for each in psutil.process_iter() if each.name().startswith("towline-op"))
operator.kill()
"""
ADD_TWO_AND_COMMIT_ONE = f"""
import sqlalchemy
with sqlalchemy.create_engine("{DATABASE}").connect() as connection:
    for value, end in (("rolled back", connection.rollback), ("committed", connection.commit)):
        app.outbox.add(connection, record.using(queue="relay").bind("outbox", value))
        end()
"""


def record(journal, value):
    return {"job": "record", "args": {"journal": journal, "value": value}}


def values(kubectl, name):
    return [entry["value"] for entry in journal(kubectl, name)]


def test_a_chain_runs_its_steps_in_order(drills):
    middle = {"batch": {"jobs": [record("chain", "page")] * 3}}
    steps = [record("chain", "first"), middle, record("chain", "last")]
    drills.apply(manifest("Chain", "billing", {"queue": "drills", "steps": steps}))

    wait_for(drills, "chain/billing", "Complete")

    assert values(drills, "chain") == ["first", "page", "page", "page", "last"]


def test_each_tick_runs_once_while_the_leader_is_killed(system, drills):
    def until_current():
        now = time.time()
        eventually(lambda: any(entry["tick"] > now for entry in journal(drills, "ticks")), "a new tick")

    def terms():
        return system.get("lease/towline")["spec"]["leaseTransitions"]

    old = operator_pods(system)
    system("patch", "deployment/towline-operator", f"--patch={SHARE_PROCESSES}")
    eventually(lambda: set(old).isdisjoint([*operator_pods(system), leader(system)]), "the rollout")
    run = {"job": "record_tick", "args": {"journal": "ticks"}}
    spec = {"queue": "drills", "everySeconds": 1, "catchUp": "All", "withoutOverlapping": False, "run": run}
    drills.apply(manifest("Schedule", "ticks", spec))
    until_current()
    victim, terms_before = leader(system), terms()

    with suppress(CommandError):  # The command may end with the container.
        system("exec", victim, "--", "python", "-c", KILL_THE_OPERATOR)
    wait_for_field(system, f"pod/{victim}", ".status.containerStatuses[0].lastState.terminated.exitCode", 137)
    eventually(lambda: terms() > terms_before, "a takeover")
    until_current()
    drills.apply(manifest("Schedule", "ticks", spec | {"suspend": True}))
    wait_for_reason(drills, "schedule/ticks", "Suspended")
    for field in (".status.waitingRuns", ".status.activeRuns"):
        wait_for_field(drills, "schedule/ticks", field, 0)

    ticks = sorted(entry["tick"] for entry in journal(drills, "ticks"))
    assert ticks == list(range(ticks[0], ticks[-1] + 1))


def test_a_command_gets_its_argv_unchanged_with_no_application(drills):
    words = ["$(HOME)", "$$", "$$(HOME)", "two words"]
    program = "import drills, json, sys; drills.note('argv', value=[sys.argv[1:], json.load(sys.stdin)])"
    commands = {"echo": {"argv": ["python", "-c", program, *words]}}
    # The kubelet expands only a variable that the pod's spec defines.
    queue = drill_queue("commands", commands=commands, env=[{"name": "HOME", "value": "/tmp"}])
    del queue["spec"]["app"]
    drills.apply(queue)
    drills.apply(batch("echo", {"job": "echo", "args": {"invoice": 9}}, queue="commands"))

    wait_for(drills, "batch/echo", "Complete")

    assert values(drills, "argv") == [[words, {"invoice": 9}]]
    drills("delete", "queue/commands")


def test_a_long_job_runs_once_beside_stuck_ones_and_the_pool_stays_ready(drills):
    drills.apply(drill_queue("stuck", processes=2, recycle={"aboveMemory": "1Gi"}))
    wait_for(drills, "queue/stuck", "Ready")
    ready_since = drills.get("queue/stuck")["status"]["conditions"]
    long_jobs = {"job": "pass_gate", "args": {"gate": "stuck"}, "range": {"first": 1, "last": 2, "size": 1}}
    drills.apply(batch("long", long_jobs, queue="stuck"))
    eventually(lambda: len(journal(drills, "stuck.started")) == 2, "a long job in each process")

    for number in range(3):
        drills.apply(batch(f"hang-{number}", {"job": "hang"}, queue="stuck"))
        drills.apply(batch(f"quick-{number}", record("quick", "ran"), queue="stuck"))
        wait_for(drills, f"batch/quick-{number}", "Complete")
    eventually(lambda: "Replacing" in drills("logs", "deployment/stuck-workers"), "a stuck job")
    assert drills.get("queue/stuck")["status"]["conditions"] == ready_since
    in_worker(drills, "stuck", "touch", "/data/stuck")

    wait_for(drills, "batch/long", "Complete")
    assert len(journal(drills, "stuck.started")) == 2
    assert wait_for(drills, "batch/hang-2", "Failed")["status"]["failures"][0]["reason"] == "Timeout"
    drills("delete", "queue/stuck")


def test_a_queue_with_a_database_says_what_it_lacks_and_then_runs_committed_rows(drills):
    drills.apply(drill_queue("relay", database={"secretName": "shop-db"}))
    drills.apply(batch("without-table", record("without-table", "ran"), queue="relay"))

    assert "kubectl rollout restart" in wait_for_reason(drills, "queue/relay", "DatabaseSecretMissing")
    wait_for(drills, "batch/without-table", "Complete")

    in_worker(drills, "drills", "touch", "/data/outbox.db")
    drills("create", "secret", "generic", "shop-db", f"--from-literal=url={DATABASE}")
    drills("rollout", "restart", "deployment/relay-workers")
    assert "towline sql schema" in wait_for_reason(drills, "queue/relay", "DatabaseTableMissing")

    in_worker(drills, "drills", "towline", "sql", "schema", "--create", f"--database={DATABASE}")
    wait_for(drills, "queue/relay", "Ready")
    in_application(drills, ADD_TWO_AND_COMMIT_ONE)

    assert eventually(lambda: values(drills, "outbox"), "the row's job") == ["committed"]
    drills("delete", "queue/relay")
