"""What a worker tells of itself: metrics, logs and its running jobs."""

import json

import towline
from dev.processes import free_port, wait_until
from tests.runtime.worker.conftest import call, scrape
from towline.admin.check import check
from towline.store import run_sync


def test_metrics_count_outcomes_and_crashes_under_a_few_labels(app, start_worker, events):
    port = free_port()
    start_worker(f"--probe-port={port}", "--concurrency=1")
    app.enqueue_many([*(call("quiet", n=n) for n in range(500)), call("chatty", text="")])
    app.enqueue_many(call(f"made-up-{n}") for n in range(3))
    events.expect("failure")
    wait_until(lambda: ("towline_jobs_total", "chatty", "failed", "default") in scrape(port), "the tallies")
    app.enqueue(call("die"))
    events.expect("failure", 2)

    seen = scrape(port)

    assert seen["towline_jobs_total", "quiet", "succeeded", "default"] == 500
    assert seen["towline_jobs_total", "chatty", "retried", "default"] == 1
    assert seen["towline_jobs_total", "(unknown)", "waited", "default"] >= 3
    assert seen["towline_job_duration_seconds_bucket", "quiet", "+Inf", "default"] == 500
    assert seen["towline_job_duration_seconds_sum", "quiet", "default"] > 0
    assert seen["towline_worker_crashes_total",] == 4
    assert not any("made-up" in label for key in seen for label in key)


def test_each_json_line_names_its_job_and_holds_no_password(app, start_worker, events):
    worker = start_worker("--log-format=json")
    receipt = app.enqueue(call("chatty", text='two\n{"level": "FORGED"}'))
    events.expect("failure")
    worker.stop()

    lines = [json.loads(line) for line in worker.log.read_text().splitlines()]
    about_the_job = [line for line in lines if line.get("job_id") == receipt.id]

    assert [(line["level"], line["job_name"], line["attempt"]) for line in about_the_job] == [
        ("INFO", "chatty", 1),
        ("WARNING", "chatty", 1),
        ("INFO", "chatty", 2),
        ("ERROR", "chatty", 2),
    ]
    assert (about_the_job[0]["message"], about_the_job[0]["order"]) == ('two\n{"level": "FORGED"}', 7)
    assert "postgres://shop:***@db" in about_the_job[-1]["message"]


def test_the_store_lists_running_jobs_and_unfinished_batches(app, start_worker, events):
    store = app.client.blocking
    start_worker()
    batch = app.enqueue(towline.Batch([call("gated", name="long")], name="nightly"))
    events.expect("start long")
    (worker,) = run_sync(store.workers.statuses())

    def timed():
        return [claim for claim in run_sync(store.workers.running(worker)) if claim.running_for]

    (claim,) = wait_until(timed, "a heartbeat")
    assert (claim.job, claim.group, claim.arguments) == ("gated", batch.id, '{"name":"long"}')
    assert [status.name for status in run_sync(store.groups.unfinished())] == ["nightly"]
    events.open_gate("long")
    batch.wait(30)
    assert run_sync(store.groups.unfinished()) == []


def test_a_check_of_a_busy_namespace_finds_and_changes_nothing(app, start_worker):
    start_worker("--concurrency=2", "--window-strategy=Strict")
    members = (towline.Chain(call("quiet", n=n), call("quiet", n=n)) for n in range(1500))
    batch = app.enqueue(towline.Batch(members, parallelism=20))
    checks = 0
    while not batch.status().finished:
        assert run_sync(check(app.client.blocking, repair=True)).findings == []
        checks += 1
    assert (batch.status().complete, checks > 0) == (True, True)
