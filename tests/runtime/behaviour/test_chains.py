import pytest

import towline
from dev.keyspace import counts
from towline import Batch, Chain


def steps(step, names):
    return map(step.bind, names)


def test_each_step_waits_for_the_one_before_and_has_its_own_tries(app, ran):
    @app.job(tries=2)
    def flaky(name: str):
        ran.append((name, app.pending_count()))
        if towline.current().attempt == 1:
            raise OSError

    chain = app.enqueue(Chain(flaky.bind("a"), flaky.bind("b")))
    app.drain()
    assert ran == [("a", 0), ("a", 0), ("b", 0), ("b", 0)]
    assert app.find_chain(chain.id).status().complete


def test_a_broken_chain_skips_the_rest_and_resumes_at_the_failure(app, step, ran, broken):
    broken.add("b")
    chain = app.enqueue(Chain(*steps(step, "abc"), catch=step.bind("catch")))
    app.drain()
    assert (ran, counts(chain)) == (["a", "b", "catch"], (1, 1, 1))
    broken.clear()
    chain.retry()
    app.drain()
    assert (ran[3:], counts(chain)) == (["b", "c"], (3, 0, 0))


def test_a_cancelled_chain_runs_no_more_and_no_catch(app, step, ran):
    @app.job
    def cancel():
        towline.current().chain.cancel()

    chain = app.enqueue(Chain(cancel.bind(), step.bind("a"), catch=step.bind("catch")))
    app.drain()
    assert (ran, counts(chain)) == ([], (1, 0, 1))


def test_a_queue_on_the_call_beats_the_groups_which_beats_the_jobs(app, ran):
    @app.job(queue="own")
    def where():
        ran.append(towline.current().queue)

    named = where.using(queue="named").bind()
    app.enqueue(
        Chain(named, where.bind(), Batch([where.bind()], then=named, finally_=where.bind()), queue="group")
    )
    app.drain()
    app.enqueue(Chain(where.bind()))
    app.drain()
    assert ran == ["named", "group", "group", "named", "group", "own"]


def test_a_steps_delay_starts_when_its_turn_comes(app, step, ran, keyspace):
    app.enqueue(Chain(step.bind("a"), step.using(delay=100).bind("b")))
    app.drain()
    assert (ran, round(keyspace.delays()[0], -1)) == (["a"], 100)
    keyspace.skip_delays()
    app.drain()
    assert ran == ["a", "b"]


def test_new_steps_take_effect_only_when_the_job_succeeds(app, step, ran):
    @app.job(tries=2)
    def plan():
        job = towline.current()
        job.chain.append(step.bind(f"last {job.attempt}"))
        job.chain.prepend(step.bind("2"), Batch([step.bind("3")]))
        job.chain.prepend(step.bind("1"))
        if job.attempt == 1:
            raise OSError

    chain = app.enqueue(Chain(plan.bind(), step.bind("4")))
    app.drain()
    assert (ran, counts(chain)) == (["1", "2", "3", "4", "last 2"], (6, 0, 0))


def test_too_many_new_steps_are_refused_in_the_job(app, step):
    @app.job
    def plan():
        towline.current().chain.prepend(*[step.bind("a")] * 1000)

    chain = app.enqueue(Chain(plan.bind()))
    app.drain()
    assert "about 300 steps" in chain.status().failures[0].error


def test_a_batch_step_ends_with_its_callbacks_before_the_chain_goes_on(app, step, ran):
    batch = Batch(steps(step, "bc"), then=step.bind("then"), finally_=step.bind("finally"))
    chain = app.enqueue(Chain(step.bind("a"), batch, Batch([]), step.bind("d")))
    app.drain()
    assert (ran, counts(chain)) == (["a", "b", "c", "then", "finally", "d"], (4, 0, 0))


@pytest.mark.parametrize(
    ("allow_failures", "first_run", "retried"), [(True, "abc", "a"), (False, ["a", "catch"], "abc")]
)
def test_a_batch_step_stops_the_chain_only_if_it_was_cancelled(
    app, step, ran, broken, allow_failures, first_run, retried
):
    broken.add("a")
    batch = Batch(steps(step, "ab"), allow_failures=allow_failures, parallelism=1)
    chain = app.enqueue(Chain(batch, step.bind("c"), catch=step.bind("catch")))
    app.drain()
    assert (ran, chain.status().finished, chain.status().complete) == (list(first_run), True, False)
    ran.clear()
    broken.clear()
    chain.retry()
    app.drain()
    assert (ran, chain.status().complete) == (list(retried), True)


def test_a_broken_chain_in_a_batch_counts_its_rest_as_skipped(app, step, ran, broken):
    broken.add("a")
    chains = [Chain(*steps(step, "abc")), Chain(*steps(step, "xy"))]
    batch = app.enqueue(Batch(chains, allow_failures=True, catch=step.bind("catch")))
    app.drain()
    assert (counts(batch), batch.status().finished, ran.count("catch")) == ((2, 1, 2), True, 1)


def test_parallelism_counts_a_chain_as_one_member(app, step, ran):
    app.enqueue(Batch([Chain(*steps(step, "ab")), Chain(*steps(step, "cd")), step.bind("e")], parallelism=1))
    assert app.pending_count() == 1
    app.drain()
    assert ran == list("abcde")


def test_groups_nest_eight_deep_and_no_more(app, step, ran, keyspace):
    @app.job
    def deepen():
        towline.current().batch.add(Batch([]))

    plan = deepen.bind()
    for _ in range(4):
        plan = Chain(Batch([plan]))
    with pytest.raises(ValueError, match="nests 9 deep"):
        Batch([plan])
    assert keyspace.names() == []
    chain = app.enqueue(plan)
    app.drain()
    assert "would nest 9 deep" in chain.status().failures[0].error


@pytest.mark.parametrize(
    ("make", "cause"),
    [(Chain, "at least one step"), (lambda: Batch([], parallelism=0), "parallelism=0")],
)
def test_a_group_that_could_never_run_is_refused(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_a_deadline_cancels_and_runs_catch(app, step, ran, keyspace):
    chain = app.enqueue(Chain(step.using(queue="unserved").bind("a"), deadline=60, catch=step.bind("catch")))
    keyspace.pass_time(61)
    app.drain("default")
    assert (ran, counts(chain), chain.status().cancelled_by) == (["catch"], (0, 0, 1), "DeadlineExceeded")


@pytest.mark.parametrize("url", ["valkey"], indirect=True)
def test_thousands_of_chains_are_cancelled_and_retried_in_bounded_steps(app, step, ran, keyspace):
    batch = app.enqueue(Batch(Chain(*steps(step, "ab")) for _ in range(1500)))
    batch.cancel()
    assert (counts(batch), batch.status().finished) == ((0, 0, 3000), True)
    batch.retry()
    assert app.drain() == 3000
    keyspace.pass_time(8 * 86400)
    app.drain()
    assert keyspace.lasting() == []
