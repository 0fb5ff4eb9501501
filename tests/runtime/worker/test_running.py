import os
import signal
import time
import urllib.error
import urllib.request

import pytest

from dev.keyspace import counts
from dev.processes import free_port, wait_until
from tests.runtime.worker.conftest import call
from towline import Batch
from towline.store import run_sync


def claims(app):
    return sum(worker.claims for worker in run_sync(app.client.blocking.workers.statuses()))


def warm_up():
    """Enough quick jobs that an adaptive worker claims well ahead."""
    return [call("quiet", n=n) for n in range(300)]


def test_def_and_async_jobs_run_once_each_between_the_hooks(app, events, start_worker, keyspace):
    app.enqueue_many(call("note" if n % 3 else "anote", name=f"job {n}") for n in range(300))
    worker = start_worker()
    for n in range(300):
        assert events.expect(f"job {n}").get("tenant") is None
    worker.stop()
    assert worker.wait() == 0
    assert sorted(events.names()) == sorted([*(f"job {n}" for n in range(300)), "shutdown"])
    assert len(events.named("startup")) == 1
    assert keyspace.lasting() == []


def test_strict_keeps_queue_order_and_priority_and_claims_only_into_a_free_slot(app, events, start_worker):
    app.enqueue(Batch([call("note", name="low")], queue="low"))
    app.enqueue_many([*warm_up(), call("gated", name="a"), call("note", name="1"), call("anote", name="2")])
    start_worker("--concurrency=1", "--window-strategy=Strict", "--queue=default", "--queue=low")
    events.expect("start a")
    assert claims(app) == 1
    events.open_gate("a")
    events.expect("low")
    assert events.names() == ["start a", "end a", "1", "2", "low"]


def test_quick_jobs_go_hundreds_to_a_round_trip(app, start_worker, keyspace):
    batch = app.enqueue(Batch(call("quiet", n=n) for n in range(20_000)))
    start_worker()
    assert batch.wait(60).complete
    (last_fetch,) = (name for name in keyspace.names() if name.endswith(":exchange"))
    assert int(keyspace.client.get(keyspace.key(last_fetch)).split()[0]) < 200


def test_a_claim_that_waits_for_a_slot_goes_back_to_other_workers(app, events, start_worker):
    app.enqueue_many([*warm_up(), call("gated", name="a"), call("note", name="behind")])
    start_worker("--concurrency=1")
    busy = events.expect("start a")
    start_worker()
    assert events.expect("behind")["pid"] != busy["pid"]


def test_a_failure_skips_members_that_the_worker_had_already_claimed(app, events, start_worker):
    batch = app.enqueue(Batch([*warm_up(), call("boom", name="b"), call("note", name="never")]))
    start_worker("--concurrency=1")
    batch.wait(60)
    assert counts(batch) == (300, 1, 1)
    assert events.names() == ["failure"]


def test_an_idle_worker_wakes_for_new_and_delayed_jobs(app, events, start_worker):
    start_worker()
    app.enqueue(call("note", name="now"))
    events.expect("now")
    enqueued_at = time.time()
    app.job(name="note")(lambda name: None).using(delay=0.3).enqueue("later")
    assert events.expect("later")["at"] >= enqueued_at + 0.3


def test_sigterm_lets_running_jobs_finish_and_claims_no_more(app, events, start_worker):
    app.enqueue(call("gated", name="a"))
    worker = start_worker()
    events.expect("start a")
    os.kill(worker.pid, signal.SIGTERM)
    statuses = app.client.blocking.workers.statuses
    wait_until(lambda: not run_sync(statuses())[0].info.taking_jobs, "the worker to stop claiming")
    app.enqueue(call("note", name="left"))
    events.open_gate("a")
    assert worker.wait() == 0
    assert (events.names(), app.pending_count()) == (["start a", "end a", "shutdown"], 1)


def test_a_drain_that_runs_out_hands_the_job_back_for_free(app, events, start_worker, keyspace):
    app.enqueue(call("gated", name="a"))
    worker = start_worker("--drain-seconds=1")
    events.expect("start a")
    worker.stop()
    assert worker.wait() == 0
    assert keyspace.client.lindex(keyspace.key("queue:default:ready"), 0).split(b"\t")[4] == b'{"begun":1}'


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"app": "nowhere:app"}, "No module named 'nowhere'"),
        ({"app": "jobs:missing"}, "no towline.App named 'missing'"),
        ({"app": "jobs.py"}, "shop.jobs:app"),
        ({"BREAK_STARTUP": "1"}, "OSError: no database"),
        ({"TOWLINE_URL": "memory://"}, "inside one process"),
    ],
)
def test_an_application_that_does_not_load_exits_with_the_cause(start_worker, options, cause):
    worker = start_worker(**options)
    assert worker.wait() == 3
    assert cause in worker.log.read_text().splitlines()[-1]


def test_a_worker_is_healthy_but_not_ready_until_redis_has_answered(start_worker, events):
    def probe(port, path):
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}{path}").status
        except urllib.error.HTTPError as error:
            return error.code
        except OSError:
            return None

    cut_off, connected = free_port(), free_port()
    start_worker(f"--probe-port={cut_off}", TOWLINE_URL=f"redis://127.0.0.1:{free_port()}")
    start_worker(f"--probe-port={connected}")
    events.expect("startup", 2)
    wait_until(lambda: probe(connected, "/readyz") == 200, "readiness")
    assert (probe(cut_off, "/healthz"), probe(cut_off, "/readyz")) == (200, 503)
