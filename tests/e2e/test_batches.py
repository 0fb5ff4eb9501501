from collections import Counter

import pytest

from dev.kubectl import true_conditions
from tests.e2e.resources import batch, eventually, journal, open_gate, wait_for, wait_for_field


def test_a_failing_batch_shows_its_error(drills):
    alert = {"job": "record", "args": {"journal": "alerts", "value": "billing failed"}}
    drills.apply(batch("billing", {"job": "reject", "args": {"invoice": 9}}, catch=[alert]))

    wait_for(drills, "batch/billing", "Failed")
    finished = wait_for(drills, "batch/billing", "Finished")

    (failure,) = finished["status"]["failures"]
    assert failure["job"] == "reject"
    assert "invoice 9 has no customer" in failure["error"]
    assert failure["pod"].startswith("drills-workers-")
    assert "Complete" not in true_conditions(finished)
    assert [entry["value"] for entry in journal(drills, "alerts")] == ["billing failed"]


@pytest.mark.parametrize("side", ["client", "server"])
def test_applying_an_unchanged_file_again_runs_nothing(drills, side):
    def apply(name, value):
        job = {"job": "record", "args": {"journal": side, "value": value}}
        drills.apply(batch(name, job), f"--server-side={side == 'server'}")
        wait_for(drills, f"batch/{name}", "Complete")

    apply(f"{side}-twice", None)
    apply(f"{side}-twice", None)
    apply(f"{side}-later", "later")  # A second run would have started before this one.

    assert [entry["value"] for entry in journal(drills, side)] == [None, "later"]


def test_a_pod_killed_mid_batch_loses_nothing(drills):
    wait_for_field(drills, "queue/drills", ".status.readyWorkers", 2)
    jobs = {"job": "pass_gate", "args": {"gate": "kill"}, "range": {"first": 1, "last": 50, "size": 1}}
    drills.apply(batch("kill", jobs))
    eventually(lambda: len(journal(drills, "kill.started")) == 4, "every slot to be busy")
    running = journal(drills, "kill.started")
    victim = running[0]["pod"]

    # Its jobs cannot end while the gate is shut, so the grace period ends in SIGKILL.
    drills("delete", "pod", victim, "--grace-period=1")
    open_gate(drills, "kill")
    status = wait_for(drills, "batch/kill", "Complete")["status"]

    every_job = Counter(range(1, 51))
    cut_short = Counter(entry["job"] for entry in running if entry["pod"] == victim)
    assert Counter(entry["job"] for entry in journal(drills, "kill.ended")) == every_job
    assert Counter(entry["job"] for entry in journal(drills, "kill.started")) == every_job + cut_short
    assert (status["succeededJobs"], status["failedJobs"]) == (50, 0)
