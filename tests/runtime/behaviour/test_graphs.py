import json
from datetime import date

import pydantic
import pytest

import towline
from dev.keyspace import counts
from towline import Batch, Chain, InvalidArguments, InvalidPlan, outputs
from towline.execution import inputs
from towline.middleware import Concurrency
from towline.model import graphs
from towline.outbox import payload
from towline.store import run_sync


@pytest.fixture
def join(app, ran, broken):
    """Returns its name, and in brackets what it has received."""

    @app.job
    def join(name: str, a: str | list[str | None] | None = "", b: str = "") -> str:
        ran.append(name)
        if name in broken:
            raise RuntimeError(f"{name} broke")
        return f"{name}({a}{b})" if a or b else name

    return join


@pytest.fixture
def see(app, ran):
    @app.job
    async def see(value):
        ran.append(value)

    return see


@pytest.fixture
def square(app, broken):
    @app.job
    async def square(first: int, last: int, times: int = 1) -> int:
        assert first not in broken
        return times * first * last

    return square


@pytest.fixture
def pipeline(join):
    page = join.bind("page")
    small, tags = join.bind("small", page.output), join.bind("tags", page.output)
    return [
        join.bind("publish", small.output, tags.output),
        join.bind("audit").after(page),
        tags,
        small,
        page,
    ]


def states(group):
    return [each.state for each in group.graph()]


def error_of(group):
    (failure,) = group.status().failures
    return f"{failure.reason}: {failure.error}"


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


class Image(pydantic.BaseModel):
    data: str
    taken: date
    note: str = ""


def test_outputs_stay_apart_where_members_have_the_same_position_or_take_turns(app, join, square, see, ran):
    fair = app.job(name="fair", fair_by="{key}")(lambda key, value: value)
    first = [*(fair.bind(key, number) for number, key in enumerate("aaabb")), square.bind_range(-2, 1)]
    batch = app.enqueue(Batch(first, then=see.bind(outputs(first))))
    for name in "xy":
        batch.add([added := join.bind(name), see.bind(added.output)])

    app.drain()

    assert ran == ["x", "y", "x", "y", [0, 1, 2, 3, 4, 4, 1, 0, 1]]


def test_an_output_arrives_as_the_type_that_was_returned(app, ran):
    @app.job
    def make() -> Image:
        return Image(data="é\t\n", taken=date(2020, 1, 2))

    @app.job
    def when() -> str | date:
        return date(2020, 1, 2)

    @app.job
    def use(one: Image, many: list[Image], day: str | date):
        ran.extend([one, *many, day])

    image, day = make.bind(), when.bind()
    app.enqueue(Chain(image, day, use.bind(image.output, outputs([image, image]), day.output)))
    app.drain(raise_errors=True)
    assert ran == [make(), make(), make(), when()]
    assert [each.model_fields_set for each in ran[:3]] == [{"data", "taken"}] * 3


def test_an_output_is_checked_at_both_ends_and_bounded(app, see, join, monkeypatch):
    @app.job(tries=3)
    def give(value: int | str, times: int = 1) -> str:
        return value * times

    @app.job(tries=3)
    def take(number: int): ...

    def run(source, use):
        batch = app.enqueue(Batch([source, use(source.output)]))
        assert app.drain() <= 2
        return error_of(batch)

    assert run(give.bind(7), see.bind).startswith(
        "InvalidResult: The result does not fit the return annotation"
    )
    assert "over the limit of 1 MiB" in run(give.bind("x", 1 << 20), see.bind)
    assert run(give.bind("seven"), take.bind).startswith(
        "InvalidArguments: Wrong arguments for take: number='seven'"
    )
    monkeypatch.setattr(inputs, "MAX_INPUT_BYTES", 1 << 20)
    assert "Its inputs take over 1 MiB" in run(give.bind("x", 600_000), lambda each: see.bind([each, each]))


def test_only_outputs_that_are_used_are_stored_and_they_go_with_their_group(app, see, keyspace, broken, step):
    @app.job
    def large() -> str:
        return "x" * 100_000

    @app.job
    def unsendable():
        return object()

    used, other = large.bind(), large.bind()
    broken.add("last")
    batch = app.enqueue(
        Chain(used, other, unsendable.bind(), see.bind(used.output), step.bind("last").after(other))
    )
    app.drain()
    assert 100_000 < app.status().memory.groups < 110_000
    batch.delete()
    assert app.status().memory.groups == 0
    assert not [name for name in keyspace.names() if name.startswith("group:")]


def test_a_graph_that_has_succeeded_keeps_only_its_outline(app, pipeline, keyspace):
    batch = app.enqueue(Batch(pipeline))
    app.drain()
    assert sorted(name for name in keyspace.names() if batch.id in name) == [
        f"group:{batch.id}",
        f"group:{batch.id}:outline",
    ]


def test_a_failed_member_that_outlives_its_group_says_where_its_inputs_went(app, join, broken):
    broken.add("b")
    a = join.bind("a")
    chain = app.enqueue(Chain(a, join.bind("b", a.output)))
    app.drain()
    job = app.find_job(chain.status().failures[0].id)
    chain.delete()
    run_sync(app.client.blocking.failed.retry(job.id))
    app.drain()
    assert "went with its batch or chain" in job.status().failure.error


def test_a_key_that_is_made_from_an_input_is_left_to_the_worker(app, join, ran):
    @app.job(fair_by="{host}", middleware=[Concurrency("{host}", limit=1)])
    def visit(host: str = "nowhere"):
        ran.extend(each.name for each in app.status().locks)

    host = join.bind("shop")
    app.enqueue(Chain(host, call := visit.bind(host.output)))
    app.drain()
    assert not call.headers
    assert ran[-1] == "shop"


def test_a_plan_keeps_its_graph_as_a_row_of_the_outbox(app, pipeline, square, see, ran):
    numbers = square.bind_range(1, 2).after(pipeline[0])
    text = payload.encode(Batch([Batch(pipeline), numbers], then=see.bind(outputs([pipeline[0], numbers]))))
    assert json.loads(text)["format"] == 2
    app.enqueue(payload.decode("row", text))
    app.drain()
    assert ran[-1] == ["publish(small(page)tags(page))", 1, 4]
    with pytest.raises(payload.Garbled, match="lacks the key 99"):
        payload.decode("row", text.replace('"of":[', '"of":[99,'))


def cyclic(join):
    a = join.bind("a")
    b = join.bind("b", a.output)
    return Batch([a.after(b), b])


def backwards(join):
    a = join.bind("a")
    return Chain(join.bind("b", a.output), a)


def on_its_own_group(join):
    a = join.bind("a")
    return Batch([Batch([a], name="inner").after(a)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (cyclic, r"wait for each other.*join \(at \d\) needs join \(at \d\) needs"),
        (backwards, "wait for each other"),
        (on_its_own_group, r"inner \(at 0\)"),
        (
            lambda job: Batch([job.bind("b", job.bind("a").output), job.bind("a")]),
            r"join \(at 0\).*not in the same plan",
        ),
        (lambda job: Batch([a := job.bind("a"), a, job.bind("b", a.output)]), "is in the plan twice"),
        (lambda job: Batch([job.bind("b").after(a := job.bind("a"))], then=a), "is a callback"),
        (lambda job: Batch([a := job.bind("a")], catch=job.bind("b").after(a)), "takes no after"),
        (lambda job: job.bind("b", job.bind("a").output), "is enqueued by itself"),
        (lambda job: Batch([job.bind("b")]).after(job.bind("a")), "is enqueued by itself"),
    ],
)
def test_a_plan_that_cannot_be_met_is_refused_before_anything_is_written(app, join, keyspace, make, message):
    with pytest.raises(InvalidPlan, match=message):
        app.enqueue(make(join))
    with pytest.raises(InvalidPlan, match=message):
        payload.encode(make(join))
    assert keyspace.names() == []


def test_too_many_outputs_or_edges_are_refused(app, square, see, join, monkeypatch):
    numbers = square.bind_range(0, graphs.MAX_OUTPUTS)
    with pytest.raises(InvalidPlan, match=r"1,000,001 outputs, over the limit of 1,000,000\."):
        app.enqueue(Batch([numbers], then=see.bind(numbers.output)))
    monkeypatch.setattr(graphs, "MAX_EDGES", 2)
    with pytest.raises(InvalidPlan, match="over 2 dependencies"):
        app.enqueue(Batch([a := join.bind("a"), *(join.bind(name).after(a) for name in "bcd")]))


def test_an_output_is_no_value_before_its_job_has_run(app, join, see):
    a = join.bind("a")
    with pytest.raises(TypeError, match="no value until its job has run"):
        join.bind(f"{a.output}")
    with pytest.raises(InvalidArguments, match="must be a whole argument"):
        see.bind({"page": a.output})
    with pytest.raises(InvalidArguments, match="must be a whole argument"):
        join.bind("b", [a.output, "other"])
    with pytest.raises(InvalidArguments, match="has no parameter 'c'"):
        join.bind("b", c=a.output)
    with pytest.raises(TypeError, match="is not a call"):
        join.bind("b").after(a.output)
    with pytest.raises(InvalidPlan, match="by itself"):
        app.enqueue_many([a, towline.call("join", {"name": a.output})])
    assert app.pending_count() == 0
