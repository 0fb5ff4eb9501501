import json

import pytest

from dev.kubectl import CommandError
from dev.resources import batch, external_queue, queue, template
from dev.team import eventually, holding, ready
from towline.store import FetchRequest, run_sync

COMPLETE = {"Ready", "Complete", "Finished"}
FAILED = {"Stalled", "Failed", "Finished"}


def record(journal, value):
    return {"job": "record", "args": {"journal": journal, "value": value}}


def wait_for(file):
    return {"job": "wait_for", "args": {"file": file}}


def need(file):
    return {"job": "need", "args": {"file": file}}


def callbacks(journal):
    return {role: [record(journal, role)] for role in ("then", "catch", "finally")}


def counts(resource):
    return [resource["status"][f"{count}Jobs"] for count in ("pending", "succeeded", "failed", "skipped")]


def until_awaited(team, file):
    eventually((team.folder / f"{file}.awaited").exists, f"a job to wait for {file}")


def test_it_runs_each_job_once_however_often_it_is_applied(shop):
    manifest = batch(
        "once",
        {"job": "record_range", "args": {"journal": "once"}, "range": {"first": 1, "last": 5, "size": 2}},
        {"job": "record", "args": {"journal": "once"}, "each": [{"value": "🐢"}, {"value": None}]},
        **callbacks("once"),
    )
    shop.apply(manifest)
    shop.apply(manifest)
    shop.kubectl("wait", "--for=condition=Complete", "batch/once", "--timeout=30s")
    shop.apply(manifest)
    shop.edit("batch/once", retryGeneration=1)

    finished = shop.until_status("batch/once", "Complete", totalJobs=5, progress=100)
    assert holding(finished) == COMPLETE
    *jobs, then, last = shop.journal("once")
    assert (sorted(jobs), then, last) == (["1-2", "3-4", "5-5", "None", "🐢"], "then", "finally")
    assert [reason for _, reason in shop.events("once") if reason != "Running"] == ["Starting", "Complete"]


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_an_unchanged_file_with_nulls_applies_again_and_its_arguments_arrive_as_written(team, flags):
    args = {"note": None, "rows": [None, {"id": 2**60, "tags": {"colour": None}}]}
    manifest = batch("import", {"job": "a", "args": args, "each": [{"x": None}]}, then=[{"job": "b"}])
    for _ in range(2):
        team.kubectl.apply(manifest, *flags)
    team.apply(external_queue())
    team.until_status("batch/import", "Running", totalJobs=1)
    team.kubectl.apply(manifest, *flags)
    team.until_status("batch/import", "Running", totalJobs=1)

    team.heartbeat("pod", "")
    (claim,) = run_sync(team.store().fetches.fetch(FetchRequest("pod", 1, wanted=2))).claims
    assert json.loads(claim.arguments) == args | {"x": None}


def test_an_edit_to_started_jobs_is_refused(team):
    team.apply(external_queue(), batch("import", {"job": "a", "args": {"value": 1}}))
    team.until_status("batch/import", "Running", sealed=True)

    with pytest.raises(CommandError, match=r"spec\.jobs.*cannot be changed"):
        team.apply(batch("import", {"job": "a", "args": {"value": 2}}))


def test_an_edit_that_the_server_cannot_refuse_is_reported_and_never_runs(shop):
    original = batch("edited", record("edited", None))
    shop.apply(original)
    shop.until_status("batch/edited", "Complete", sealed=False)

    shop.apply(batch("edited", record("edited", "other")))
    assert holding(shop.until_status("batch/edited", "SpecEdited")) == {"Stalled"}

    shop.apply(original)
    shop.until_status("batch/edited", "Complete")
    assert shop.journal("edited") == ["None"]


def test_it_is_not_finished_until_its_callbacks_have_ended(shop):
    shop.apply(batch("closing", record("closing", "job"), **{"finally": [wait_for("closed")]}))

    assert holding(shop.until_status("batch/closing", progress=100)) == {"Reconciling"}

    (shop.folder / "closed").touch()
    shop.until_status("batch/closing", "Complete")


def test_any_failure_makes_it_failed(shop):
    jobs = record("failing", "a"), need("nothing"), record("failing", "b")
    shop.apply(
        batch("strict", *jobs, parallelism=1),
        batch("lenient", *jobs, parallelism=1, allowFailures=True),
        batch("bounded", *[need("nothing")] * 9, parallelism=1, allowFailures=True, maxFailures=6),
        batch("callback", record("failing", "c"), then=[need("nothing")]),
        batch("arguments", {"job": "need", "args": {"file": 7}}),
    )

    strict = shop.until_status("batch/strict", "JobFailed")
    assert (holding(strict), counts(strict)) == (FAILED, [0, 1, 1, 1])
    (failure,) = strict["status"]["failures"]
    assert (failure["job"], json.loads(failure["arguments"])) == ("need", {"file": "nothing"})
    assert "no nothing 🐢" in failure["error"]
    assert "no nothing 🐢" in ready(strict)["message"]
    assert failure["id"]
    assert failure["pod"]
    eventually(lambda: ("Warning", "JobFailed") in shop.events("strict"), "the Event")

    lenient = shop.until_status("batch/lenient", "JobFailed")
    assert (holding(lenient), counts(lenient)) == (FAILED, [0, 2, 1, 0])
    bounded = shop.until_status("batch/bounded", "JobFailed")
    assert (counts(bounded), len(bounded["status"]["failures"])) == ([0, 0, 7, 2], 5)
    callback = shop.until_status("batch/callback", "CallbackFailed")
    assert (holding(callback), counts(callback)) == (FAILED, [0, 1, 0, 0])
    (failure,) = shop.until_status("batch/arguments", "JobFailed")["status"]["failures"]
    assert failure["reason"] == "InvalidArguments"
    assert "file" in failure["error"]


def test_only_a_higher_retry_generation_retries(shop):
    name = "batch/retried"
    shop.apply(batch("retried", need("fix"), record("retried", "job"), parallelism=1, retryGeneration=2))
    shop.until_status(name, "JobFailed")
    (shop.folder / "fix").touch()

    for generation in (1, 2):
        shop.edit(name, retryGeneration=generation)
        assert holding(shop.until_status(name)) == FAILED
    shop.edit(name, retryGeneration=3)

    retried = shop.until_status(name, "Complete", retryGeneration=3, failures=[])
    assert (holding(retried), shop.journal("retried")) == (COMPLETE, ["job"])


def test_cancel_is_sticky_until_a_retry(shop):
    name = "batch/cancelled"
    shop.apply(
        batch(
            "cancelled", wait_for("go"), record("cancelled", "job"), parallelism=1, **callbacks("cancelled")
        )
    )
    until_awaited(shop, "go")

    shop.edit(name, cancel=True)
    shop.until_status(name, "Cancelling")
    shop.edit(name, cancel=False)
    (shop.folder / "go").touch()

    cancelled = shop.until_status(name, "Cancelled")
    assert (holding(cancelled), counts(cancelled)) == (FAILED, [0, 1, 0, 1])
    assert shop.journal("cancelled") == ["finally"]
    shop.edit(name, retryGeneration=1)
    shop.until_status(name, "Complete")
    assert shop.journal("cancelled") == ["finally", "job", "then", "finally"]


def test_cancel_is_sticky_before_the_start_too(shop):
    name = "batch/unstarted"
    shop.apply(batch("unstarted", record("unstarted", "job"), cancel=True, retryGeneration=4))
    shop.until_status(name, "Cancelled")

    shop.edit(name, cancel=False)
    still = shop.until_status(name)
    assert (holding(still), "run" in still["status"]) == (FAILED, False)

    shop.edit(name, retryGeneration=5)
    shop.until_status(name, "Complete")
    assert shop.journal("unstarted") == ["job"]


def test_deleting_it_cancels_it_and_creating_it_again_is_a_new_run(shop):
    manifest = batch("deleted", wait_for("gone"), record("deleted", "job"), parallelism=1)
    shop.apply(manifest)
    first_run = shop.until_status("batch/deleted", "Running")["status"]["run"]
    until_awaited(shop, "gone")
    groups = shop.store().groups

    shop.kubectl("delete", "batch/deleted")
    shop.apply(manifest)
    eventually(lambda: run_sync(groups.status(first_run)).cancelled, "the cancel")
    (shop.folder / "gone").touch()

    assert shop.until_status("batch/deleted", "Complete")["status"]["run"] != first_run
    eventually(lambda: not run_sync(groups.statuses([first_run])), "the first run to be purged")
    assert shop.journal("deleted") == ["job"]


def test_it_waits_until_every_queue_that_it_names_is_served(team):
    team.apply(batch(then=[{"job": "notify", "queue": "mail"}]), external_queue("imports"))

    waiting = team.until("batch/import", lambda found: "serves mail." in ready(found).get("message", ""))
    assert (ready(waiting)["reason"], holding(waiting)) == ("QueueNotFound", {"Reconciling"})
    assert run_sync(team.store().groups.owners()) == {}

    team.apply(external_queue("office", queues=["reports", "mail"]))
    team.until_status("batch/import", "Running", pendingJobs=1)


def test_it_waits_while_old_pods_take_jobs(team):
    team.apply(queue())
    team.until_status("queue/imports", "WorkersStarting")
    team.heartbeat("old", old := team.revision())

    team.apply(queue(template=template("shop:2")), batch())

    team.until_status("batch/import", "QueueRollingOut")
    assert run_sync(team.store().groups.owners()) == {}
    team.heartbeat("old", old, taking_jobs=False)
    team.until_status("batch/import", "Running")


def test_a_range_of_any_length_is_small_and_ignores_max_pending(team, managed_valkey):
    team.apply(external_queue(maxPending=10))
    team.until_status("queue/imports")

    team.apply(batch("import", {"job": "rows", "range": {"first": 1, "last": 10**12, "size": 1}}))

    team.until_status("batch/import", "Running", totalJobs=10**12)
    with managed_valkey.client() as client:
        assert sum(map(client.memory_usage, client.keys(f"*{team.namespace}*"))) < 10_000


def test_an_empty_batch_completes_and_an_impossible_one_fails(team):
    too_deep = json.loads("[" * 70 + "]" * 70)
    team.apply(batch("empty", jobs=[]), batch("deep", {"job": "a", "args": {"x": too_deep}}))

    assert holding(team.until_status("batch/empty", "Complete", totalJobs=0)) == COMPLETE
    deep = team.until_status("batch/deep", "InvalidSpec")
    assert holding(deep) == FAILED
    assert "nest over 64 deep" in ready(deep)["message"]
