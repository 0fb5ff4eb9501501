"""A run is started once and is never mistaken for another, whatever happens to the operator or to Redis."""

from dev.resources import batch, external_queue, queue
from dev.team import eventually, holding, ready, stopped
from towline.manifests import Batch
from towline.manifests.runs import plan_of
from towline.store import run_sync

RUN = "towline.dev/run"


def stamped(manifest, run):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": {RUN: run}}}


def test_a_restart_rolls_nothing_and_sweeps_only_its_own_orphans(team, operator):
    team.apply(queue(), batch("kept"), batch("deleted"))
    kept, deleted = (team.until_status(f"batch/{name}", "Running") for name in ("kept", "deleted"))
    deployment = team.get("deployment/imports-workers")
    groups = team.store().groups

    with stopped(operator):
        team.kubectl("delete", "batch/deleted", "--timeout=5s")
        run_sync(groups.create("foreign", "another-cluster Batch/gone"))
        team.apply(batch("new"))

    new = team.until_status("batch/new", "Running")
    survivors = {kept["status"]["run"], new["status"]["run"], "foreign"}
    eventually(lambda: run_sync(groups.owners()).keys() == survivors, "the sweep")
    assert deleted["status"]["run"] not in survivors
    team.until_status("queue/imports", waitingJobs=2)
    assert team.get("deployment/imports-workers") == deployment
    assert team.get("batch/kept") == kept


def test_a_start_that_was_cut_short_at_any_step_runs_each_job_once(shop, operator):
    steps = ("reserved", "stamped", "filled")
    groups = shop.store().groups

    with stopped(operator):
        installation = f"{shop.get('namespace/towline')['metadata']['uid']}/towline"
        for step in steps:
            shop.apply(batch(step, {"job": "record", "args": {"journal": "cut", "value": step}}))
            resource = Batch.model_validate(shop.get(f"batch/{step}"))
            run = resource.metadata.uid.replace("-", "")
            run_sync(groups.create(run, f"{installation} Batch/{step}"))
            if step != "reserved":
                shop.kubectl("annotate", f"batch/{step}", f"{RUN}={run}")
            if step == "filled":
                run_sync(groups.fill(run, plan_of(resource)))

    for step in steps:
        shop.until_status(f"batch/{step}", "Complete")
    assert sorted(shop.journal("cut")) == sorted(steps)


def test_a_restored_batch_takes_over_its_run_and_a_copy_does_not(team):
    team.apply(external_queue())
    groups = team.store().groups
    run_sync(groups.create("restored", "old-cluster Batch/import"))
    run_sync(groups.fill("restored", plan_of(Batch.model_validate(batch()))))

    team.apply(stamped(batch("import"), "restored"), stamped(batch("copy"), "restored"))

    team.until_status("batch/import", "Running", run="restored")
    assert "Batch import" in ready(team.until_status("batch/copy", "RunNotOwned"))["message"]
    team.until_status("queue/imports", waitingJobs=1)
    team.kubectl("delete", "batch/import")
    eventually(lambda: not run_sync(groups.owners()), "the new installation to discard the run")


def test_a_batch_restored_without_its_run_never_starts(team):
    team.apply(external_queue(), stamped(batch(), "lost"))

    assert holding(team.until_status("batch/import", "StateLost")) == {"Stalled", "Failed", "Finished"}
    assert run_sync(team.store().groups.owners()) == {}


def test_when_redis_loses_its_state_runs_fail_and_outcomes_and_limits_stay(team, managed_valkey):
    team.apply(external_queue(suspend=True), batch("running"), batch("done", jobs=[]), batch("cancelled"))
    team.until_status("batch/running", "Running")
    team.until_status("batch/done", "Complete")
    team.until_status("batch/cancelled", "Running")
    team.edit("batch/cancelled", cancel=True)
    team.until_status("batch/cancelled", "Cancelled")

    with managed_valkey.client() as client:
        client.delete(*client.keys(f"*{team.namespace}*"))

    team.until_status("batch/running", "StateLost")
    team.kubectl("annotate", "batch/running", f"{RUN}-")
    team.edit("batch/running", retryGeneration=1)
    assert RUN in team.until_status("batch/running", "StateLost")["metadata"]["annotations"]
    team.until_status("batch/done", "Complete")
    team.until_status("batch/cancelled", "Cancelled")
    store = team.store()
    assert run_sync(store.groups.owners()) == {}
    eventually(lambda: run_sync(store.queues.statuses(["imports"]))["imports"].suspended, "the suspension")
