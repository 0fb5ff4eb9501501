"""`towline failed`."""

import pytest
import redis

from benchmarks.reports.cli import fail_jobs
from towline import Batch, Chain, Fail
from towline.store import run_sync


@pytest.fixture
def other(app):
    @app.job(queue="mail")
    def other(url: str = ""):
        raise Fail("never")

    return other


def ids(result):
    return {job["id"] for job in result.json}


def test_it_lists_by_queue_job_and_batch(towline, app, step, other, broken):
    broken.update("abc")
    a, mail = step.enqueue("a").id, other.enqueue().id
    batch = app.enqueue(Batch([Chain(step.bind("b"))], name="import:42"))
    app.drain()
    b = batch.status().failures[0].id

    def listed(*flags):
        return ids(towline("failed", "list", "--json", *flags))

    assert listed() == {a, b, mail}
    assert listed("--queue=mail") == listed("--job=other") == {mail}
    assert (
        listed("--batch", batch.id) == listed("--batch=import:42") == listed("--batch=batch/import:42") == {b}
    )
    assert listed("--job=step", "--queue=mail") == set()
    assert len(listed("--limit=2")) == 2
    assert "raise --limit" in towline("failed", "list", "--limit=2").err
    heading, row = towline("failed", "--queue=mail").rows
    assert heading == ["ID", "JOB", "QUEUE", "AGE", "REASON", "ERROR"]
    assert row[:3] + row[4:] == [mail, "other", "mail", "Failed", "never"]


def test_it_shows_the_arguments_the_group_and_the_traceback(towline, app, step, broken):
    broken.add("a" * 2000)
    batch = app.enqueue(Batch([Chain(step.bind("a" * 2000))], name="import"))
    app.drain()
    job_id = batch.status().failures[0].id

    shown = towline("failed", "show", job_id).out

    assert f"within:    batch {batch.id} (import)" in shown
    assert "raise RuntimeError" in shown
    assert towline("failed", "show", job_id, "--json").json["arguments"] == {"name": "a" * 2000}


def test_a_password_in_the_arguments_is_not_shown(towline, app, other):
    job_id = other.enqueue("postgresql://shop:hunter2@db/shop").id
    app.drain()

    for command in ["show", job_id], ["show", job_id, "--json"], ["list", "--json"]:
        assert "postgresql://shop:***@db/shop" in towline("failed", *command).out


def test_it_retries_and_forgets_what_is_chosen(towline, app, step, other, broken, ran):
    broken.update("abc")
    a, *_ = (step.enqueue(name).id for name in "abc")
    other.enqueue()
    app.drain()
    broken.clear()

    assert towline("failed", "forget", a, a).out == "Forgot 1 job.\n"
    assert towline("failed", "retry", "--job=step").out == "Retried 2 jobs.\n"
    app.drain()

    assert ran[3:] == ["b", "c"]
    assert towline("failed", "forget", "--all", "--json").json == {"jobs": 1}
    assert towline("failed", "list").err == "No job has failed.\n"


@pytest.mark.parametrize("action", ["retry", "forget"])
def test_an_unclear_choice_changes_nothing(towline, app, other, action):
    job_id = other.enqueue().id
    app.drain()

    assert towline("failed", action).code == 2
    assert towline("failed", action, "--queue=").code == 2
    assert towline("failed", action, "--all", "--job", "").code == 2
    assert towline("failed", action, job_id, "--all").code == 2
    assert towline("failed", action, job_id, "misspelt").code == 1
    assert ids(towline("failed", "--json")) == {job_id}


def test_a_member_is_retried_through_its_outermost_group(towline, app, step, note, broken, ran):
    broken.add("a")
    chain = app.enqueue(Chain(Batch([step.bind("a"), step.bind("b")]), note.bind("last"), name="billing"))
    app.drain()
    broken.clear()

    result = towline("failed", "retry", chain.status().failures[0].id)
    app.drain()

    assert result.out == f"Retried chain {chain.id} (billing), with 1 failed and 2 skipped.\n"
    assert sorted(ran) == ["a", "a", "b", "last"]
    assert chain.status().complete
    assert not app.failed.list()


def test_a_failed_callback_runs_again_and_leaves_no_record(towline, app, step, broken):
    broken.add("then")
    batch = app.enqueue(Batch([step.bind("a")], then=step.bind("then")))
    app.drain()
    broken.clear()

    assert towline("failed", "retry", "--all").code == 0
    app.drain()

    assert batch.status().complete
    assert not app.failed.list()


def test_a_batch_that_runs_or_was_cancelled_is_left_alone_unless_named(towline, app, step, other, broken):
    broken.add("a")
    batch = app.enqueue(Batch([step.bind("a"), step.using(queue="later").bind("b")], allow_failures=True))
    other.enqueue()
    app.drain("default", "mail")

    running = towline("failed", "retry", "--all")
    batch.cancel()
    cancelled = towline("failed", "retry", "--all")

    assert (running.code, running.out) == (1, "Retried 1 job.\n")
    assert "has not finished" in running.err
    assert cancelled.code == 1
    assert f"give --batch {batch.id}" in cancelled.err
    assert towline("failed", "retry", "--batch", batch.id).code == 0
    assert batch.status().pending == 2


def test_a_resource_with_no_failed_job_is_retried_by_its_name(towline, app, step):
    groups = app.client.blocking.groups
    run_sync(groups.create("run1", "installation Batch/import"))
    run_sync(groups.fill("run1", Batch([step.bind("a")])))
    run_sync(groups.cancel("run1"))

    assert (
        towline("failed", "retry", "--batch=import").out
        == "Retried batch/import, with 0 failed and 1 skipped.\n"
    )
    assert towline("failed", "retry", "--batch=imprt").code == 1


def test_bulk_work_takes_a_fixed_number_of_commands_for_each_job(towline, app, shared_valkey):
    count = 10_000
    with redis.Redis.from_url(shared_valkey.url) as client:
        fail_jobs(app.client.blocking, ["even", "odd"] * (count // 2))
        client.config_resetstat()

        retried = towline("failed", "retry", "--job=odd", "--json").json["jobs"]
        forgotten = towline("failed", "forget", "--all", "--json").json["jobs"]

        calls = {name: stats["calls"] for name, stats in client.info("commandstats").items()}
    assert retried == forgotten == app.pending_count() == count / 2
    assert calls["cmdstat_evalsha"] < count / 100
    assert sum(calls.values()) < 10 * count


def test_large_arguments_are_paged_by_size(towline, app, other):
    for _ in range(6):
        other.enqueue("x" * 1_000_000)
    app.drain()

    assert len(towline("failed", "--json").json) == 6
    assert towline("failed", "retry", "--all").out == "Retried 6 jobs.\n"
