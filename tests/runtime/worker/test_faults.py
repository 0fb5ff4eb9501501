import os
import random
import signal

import towline
from dev.keyspace import counts
from dev.processes import wait_until
from dev.proxy import Proxy
from dev.servers import Valkey
from tests.runtime.worker.conftest import call, is_dead
from towline import Batch


def test_a_job_that_holds_the_gil_keeps_its_claim(app, events, start_worker):
    for _ in range(2):
        start_worker("--retry-after=2")
    events.expect("startup", 2)
    assert app.enqueue(Batch([call("hold_the_gil", seconds=5)])).wait(60).complete
    assert events.names() == ["start", "end"]


def test_a_blocked_event_loop_holds_up_no_def_job(app, events, start_worker):
    app.enqueue(call("block_the_loop", name="a"))
    start_worker()
    events.expect("start a")
    assert app.enqueue(Batch([call("note", name="b")])).wait(60).complete


def test_the_jobs_of_a_dead_child_go_back_at_once_and_spend_no_try(app, events, start_worker):
    app.enqueue(call("gated", name="a"))
    start_worker("--retry-after=600")
    os.kill(events.expect("start a")["pid"], signal.SIGKILL)
    assert events.expect("start a", 2)["attempt"] == 1


def test_the_jobs_of_a_restarted_container_go_back_at_once(app, events, start_worker, tmp_path):
    app.enqueue(call("gated", name="a"))
    options = ("--retry-after=600", f"--state-dir={tmp_path / 'state'}")
    worker = start_worker(*options)
    child = events.expect("start a")["pid"]
    worker.kill()
    wait_until(lambda: is_dead(child), "the child to die with its supervisor")
    start_worker(*options)
    assert events.expect("start a", 2)["attempt"] == 1


def test_a_frozen_worker_loses_its_job_and_stops_it_on_waking(app, events, start_worker):
    batch = app.enqueue(Batch([call("gated", name="a")]))
    frozen = start_worker("--retry-after=1")
    child = events.expect("start a")["pid"]
    os.kill(frozen.pid, signal.SIGSTOP)
    start_worker()
    assert events.expect("start a", 2)["pid"] != child
    os.kill(frozen.pid, signal.SIGCONT)
    wait_until(lambda: is_dead(child), "the stale job to be stopped")
    events.open_gate("a")
    assert batch.wait(60).complete
    assert len(events.named("end a")) == 1


def test_a_job_that_kills_its_worker_fails_and_its_neighbours_succeed(app, events, start_worker):
    members = [call("gated", name="a"), call("die"), *(call("note", name=n) for n in "bcd")]
    batch = app.enqueue(Batch(members, allow_failures=True))
    start_worker()
    events.expect("startup", 3)
    events.open_gate("a")
    batch.wait(60)
    assert counts(batch) == (4, 1, 0)
    assert [(event["job"], event["reason"]) for event in events.named("failure")] == [("die", "WorkerLost")]
    assert len(events.named("startup")) == 5


def test_a_redis_outage_restarts_nothing_and_reruns_nothing(events, start_worker, namespace, tmp_path):
    with Valkey(tmp_path / "valkey", appendonly="yes", appendfsync="always") as server:
        app = towline.App(server.url, namespace)
        batch = app.enqueue(Batch([call("gated", name=name) for name in "ab"]))
        workers = [start_worker("--retry-after=2", "--concurrency=1", TOWLINE_URL=server.url) for _ in "ab"]
        events.expect("start a")
        events.expect("start b")
        server.kill()
        events.open_gate("a")
        wait_until(lambda: workers[0].log.read_text().count("keeps its results") == 2, "both to notice")
        server.start()
        wait_until(lambda: batch.status().succeeded == 1, "the kept result")
        events.open_gate("b")
        assert batch.wait(60).complete
    assert sorted(events.names()) == ["end a", "end b", "start a", "start b"]
    assert len(events.named("startup")) == 2


def test_lost_replies_run_no_job_twice(app, events, start_worker, shared_valkey):
    batch = app.enqueue(Batch((call("note", name="n") for _ in range(2000)), then=call("note", name="then")))
    dice = random.Random(1)
    with Proxy(shared_valkey.port) as proxy:
        proxy.lose_reply = lambda request: b"EVALSHA" in request and dice.random() < 0.3
        start_worker(TOWLINE_URL=proxy.url)
        assert batch.wait(60).complete
    assert events.names() == ["n"] * 2000 + ["then"]
    assert proxy.lost > 0


def test_an_idle_worker_stops_though_redis_is_away(events, start_worker, tmp_path):
    with Valkey(tmp_path / "own") as server:
        worker = start_worker(TOWLINE_URL=server.url)
        worker.wait_until(lambda: "Taking jobs" in worker.log.read_text(), "it to start")
        server.kill()
        worker.wait_until(lambda: "tries again" in worker.log.read_text(), "it to notice")

        worker.stop()

    assert (worker.wait(), events.names()) == (0, ["shutdown"])
