import pytest

import towline
from dev.keyspace import counts
from towline import Batch, Chain, outputs
from towline.execution import fetcher
from towline.execution.window import Window
from towline.store.fetching import Fetches


def states(group):
    return [each.state for each in group.graph()]


@pytest.mark.parametrize("parallelism", [None, 1])
def test_members_start_after_what_they_depend_on_and_get_its_outputs(app, pipeline, see, ran, parallelism):
    batch = app.enqueue(Batch(pipeline, then=see.bind(pipeline[0].output), parallelism=parallelism))
    app.drain()
    assert ran[0] == "page"
    assert sorted(ran[1:4]) == ["audit", "small", "tags"]
    assert ran[4:] == ["publish", "publish(small(page)tags(page))"]
    assert batch.status().complete
    assert [(each.state, each.jobs, each.after) for each in batch.graph()] == [
        ("succeeded", 1, after) for after in [(2, 3), (4,), (4,), (4,), ()]
    ]


def test_blocked_members_are_listed_and_do_not_count_as_runnable(app, pipeline):
    batch = app.enqueue(Batch(pipeline))
    assert len(list(app.queue().jobs(state="blocked"))) == 4
    assert [each.runnable for each in app.status().queues] == [1]
    assert states(batch) == [*["blocked"] * 4, "pending"]
    assert app.check().findings == []


def test_a_failure_skips_only_what_depends_on_it_and_a_retry_runs_only_the_rest(
    app, pipeline, see, ran, broken
):
    broken.add("tags")
    batch = app.enqueue(Batch(pipeline, allow_failures=True, then=see.bind(pipeline[0].output)))
    app.drain()
    assert (counts(batch), batch.status().finished) == ((3, 1, 1), True)
    assert states(batch) == ["skipped", "succeeded", "failed", "succeeded", "succeeded"]
    broken.clear()
    ran.clear()
    assert batch.retry()
    assert states(batch) == ["blocked", "succeeded", "pending", "succeeded", "succeeded"]
    app.drain()
    assert ran == ["tags", "publish", "publish(small(page)tags(page))"]
    assert counts(batch) == (5, 0, 0)


def test_a_dependent_is_skipped_while_other_branches_still_wait(app, join, broken):
    broken.add("a")
    a = join.bind("a")
    b = join.bind("b").after(a)
    elsewhere = join.using(queue="other").bind("d")
    batch = app.enqueue(Batch([a, b, join.bind("c").after(b), elsewhere], allow_failures=True))
    app.drain("default")
    assert (counts(batch), batch.status().pending) == ((0, 1, 2), 1)


@pytest.mark.parametrize("stop", ["failure", "cancel"])
def test_a_stopped_batch_skips_its_blocked_members_until_a_retry(app, pipeline, ran, broken, stop):
    broken.add("page")
    batch = app.enqueue(Batch(pipeline))
    batch.cancel() if stop == "cancel" else app.drain()
    assert counts(batch) == ((0, 0, 5) if stop == "cancel" else (0, 1, 4))
    broken.clear()
    batch.retry()
    app.drain()
    assert (counts(batch), ran[-1]) == ((5, 0, 0), "publish")


def test_cancelling_a_blocked_member_skips_it_and_its_dependents(app, pipeline, ran):
    batch = app.enqueue(Batch(pipeline))
    (tags,) = [each for each in app.queue().jobs(state="blocked") if "tags" in each.arguments]
    assert app.find_job(tags.id).cancel()
    assert counts(batch) == (0, 0, 2)
    app.drain()
    assert (sorted(ran), batch.status().finished) == (["audit", "page", "small"], True)


def test_outputs_pass_along_a_chain(app, join, see, ran):
    a = join.bind("a")
    b = join.bind("b", a.output)
    app.enqueue(Chain(a, b, see.bind([b.output, a.output])))
    app.drain()
    assert ran[-1] == ["b(a)", "a"]


def test_a_range_and_a_nested_group_give_one_list_in_order(app, square, join, see, ran):
    numbers = square.bind_range(-2, 4, 2)
    nested = Batch([Chain(join.bind("x"), join.bind("y")), square.bind_range(3, 3)])
    last = join.bind("z")
    app.enqueue(
        Batch(
            [see.bind(outputs([last, nested, numbers])), numbers, nested, last], then=see.bind(numbers.output)
        )
    )
    app.drain()
    assert ran[-2:] == [["z", "x", "y", 9, 2, 0, 6, 16], [2, 0, 6, 16]]


@pytest.mark.slow
def test_a_range_takes_inputs_and_nothing_gives_an_empty_list(app, square, see, ran):
    factor = square.bind(2, 5)
    numbers = square.bind_range(1, 2500, times=factor.output)
    app.enqueue(Batch([see.bind(numbers.output), numbers, factor, see.bind(outputs([]))]))
    app.drain()
    assert ran == [[], [10 * number**2 for number in range(1, 2501)]]


@pytest.mark.slow
def test_many_members_may_depend_on_many(app, note, square, ran, keyspace):
    app.client.limit = None
    first = [square.bind(number, 1) for number in range(300)]
    gate = Batch(first)
    hub = square.bind_range(1, 3)
    batch = app.enqueue(Batch([*(note.bind(n).after(gate, hub) for n in range(1200)), gate, hub]))
    app.drain()
    assert (sorted(ran), counts(batch)) == (list(range(1200)), (1503, 0, 0))


def test_one_call_settles_only_so_many_members_that_others_wait_for(app, note, square, ran, monkeypatch):
    fetch, fed = Fetches.fetch, []

    async def counting(self, request, *args):
        fed.append(sum(len(each.headers.get("feeds", "").split()) for each in request.succeeded))
        return await fetch(self, request, *args)

    monkeypatch.setattr(Fetches, "fetch", counting)
    monkeypatch.setattr(fetcher, "MOST_FED", 6)
    monkeypatch.setattr(Window, "ahead", lambda *_: 100)  # as after many quick jobs
    ring = [square.bind(number, 1) for number in range(30)]
    app.enqueue(Batch([*ring, *(note.bind(n).after(ring[n - 1], ring[n]) for n in range(30))]))

    app.drain()

    assert sorted(ran) == list(range(30))
    assert sum(fed) == 120  # one node for each edge, and one for each member's place in the outline
    assert max(fed) <= 6


def test_nested_groups_depend_on_each_other_job_by_job(app, join, ran):
    a, b = join.bind("a"), join.bind("b")
    batch = app.enqueue(Batch([Chain(a, join.bind("c", b.output)), Chain(b, join.bind("d", a.output))]))
    app.drain()
    assert (sorted(ran), batch.status().complete) == ([*"abcd"], True)


def test_a_nested_group_holds_no_place_while_it_waits(app, join, ran):
    late = join.bind("late")
    app.enqueue(Batch([Chain(join.bind("a"), join.bind("b", late.output)), late], parallelism=1))
    app.drain()
    assert ran == ["late", "a", "b"]


def test_a_step_that_never_starts_skips_its_dependents_outside_its_chain(app, join, ran, broken):
    broken.add("a")
    b = join.bind("b")
    plan = Batch([Chain(join.bind("a"), Batch([b])), Batch([join.bind("c")]).after(b)], allow_failures=True)
    batch = app.enqueue(plan)
    app.drain()
    assert (counts(batch), batch.status().finished) == ((0, 1, 2), True)
    broken.clear()
    batch.retry()
    app.drain()
    assert ran == [*"aabc"]


def test_a_chain_fails_at_a_step_whose_input_failed_in_a_lenient_batch(app, join, note, ran, broken):
    broken.add("b")
    parts = list(map(join.bind, "ab"))
    chain = app.enqueue(
        Chain(Batch(parts, allow_failures=True), join.bind("c", outputs(parts)), catch=note.bind("catch"))
    )
    app.drain()
    assert (ran, chain.status().cancelled_by, counts(chain)) == (["a", "b", "catch"], "JobFailed", (1, 1, 1))


def test_catch_and_finally_get_none_for_what_did_not_succeed(app, join, see, ran, broken):
    broken.add("b")
    parts = list(map(join.bind, "abc"))
    app.enqueue(Batch(parts, allow_failures=True, finally_=see.bind(outputs(parts))))
    app.drain()
    assert ran[-1] == ["a", None, "c"]


def test_a_callback_takes_an_output_from_outside_its_group(app, join, see, ran):
    outside = join.bind("outside")
    app.enqueue(Batch([Batch([join.bind("inside")], then=see.bind(outside.output)), outside]))
    app.drain()
    assert ran == ["outside", "inside", "outside"]


def test_members_that_are_added_later_depend_on_each_other(app, join, see, ran):
    @app.job
    def grow(how: str):
        a = join.bind(how)
        job = towline.current()
        job.chain.append(a, see.bind([a.output])) if job.chain else job.batch.add([see.bind([a.output]), a])

    app.enqueue(Batch([grow.bind("one"), grow.bind("two"), Chain(grow.bind("three"))]))
    app.drain()
    assert sorted(each for each in ran if type(each) is list) == [["one"], ["three"], ["two"]]
