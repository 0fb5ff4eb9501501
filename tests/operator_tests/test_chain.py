"""The Chain resource, nesting, and the controls that a Batch and a Chain share."""

from dev.resources import batch, chain
from dev.team import eventually, holding
from tests.operator_tests.test_batch import counts, record, until_awaited


def test_steps_run_in_order_around_a_batch(shop):
    pages = {"job": "record", "args": {"journal": "order"}, "each": [{"value": "page"}] * 3}
    step = {"batch": {"jobs": [pages], "parallelism": 2, "then": [record("order", "bound")]}}
    shop.apply(chain("order", record("order", "charge"), step, record("order", "email")))

    finished = shop.until_status("chain/order", "Complete", totalJobs=5)

    assert holding(finished) == {"Ready", "Complete", "Finished"}
    assert shop.journal("order") == ["charge", "page", "page", "page", "bound", "email"]


def test_a_broken_chain_in_a_batch_skips_its_rest_and_the_batch_finishes(shop):
    broken = {"chain": [{"job": "need", "args": {"file": "never"}}, record("nested", "skipped")]}
    whole = {"chain": [record("nested", "fetch"), record("nested", "store")]}
    shop.apply(batch("nested", broken, whole, allowFailures=True))

    assert counts(shop.until_status("batch/nested", "JobFailed")) == [0, 2, 1, 1]
    assert shop.journal("nested") == ["fetch", "store"]


def test_a_batch_and_a_chain_of_one_name_are_apart_and_deleting_one_cancels_it(shop):
    waiting = {"job": "wait_for", "args": {"file": "twin-gate"}}
    shop.apply(chain("twin", waiting, record("twin", "chain")), batch("twin", record("twin", "batch")))
    run = shop.until_status("chain/twin", "Running")["status"]["run"]
    shop.until_status("batch/twin", "Complete")

    shop.kubectl("delete", "chain/twin")
    eventually(lambda: shop.group(run).cancelled, "the run to be cancelled")
    (shop.folder / "twin-gate").touch()

    eventually(lambda: shop.group(run) is None, "the run to be purged")
    assert shop.journal("twin") == ["batch"]


def test_a_deadline_fails_it_and_a_retry_runs_what_was_skipped(shop):
    steps = {"job": "wait_for", "args": {"file": "late-gate"}}, record("late", "second")
    shop.apply(chain("late", *steps, activeDeadlineSeconds=2, catch=[record("late", "catch")]))
    until_awaited(shop, "late-gate")
    shop.until_status("chain/late", "Cancelling")
    (shop.folder / "late-gate").touch()

    assert counts(shop.until_status("chain/late", "DeadlineExceeded")) == [0, 1, 0, 1]
    shop.edit("chain/late", retryGeneration=1)
    shop.until_status("chain/late", "Complete")
    assert shop.journal("late") == ["catch", "second"]


def test_a_ttl_deletes_it_only_once_it_has_finished(shop):
    shop.apply(batch("brief", {"job": "wait_for", "args": {"file": "brief-gate"}}, ttlSecondsAfterFinished=0))
    shop.until_status("batch/brief", "Running")
    shop.edit("batch/brief", ttlSecondsAfterFinished=2)
    run = shop.until_status("batch/brief", "Running")["status"]["run"]

    (shop.folder / "brief-gate").touch()

    shop.kubectl("wait", "--for=delete", "batch/brief", "--timeout=30s")
    assert ("Normal", "Complete") in shop.events("brief")
    eventually(lambda: shop.group(run) is None, "the run to be purged")
