import functools
import json
from datetime import date

import pydantic
import pytest

from towline import Batch, Chain, outputs
from towline.execution import inputs
from towline.middleware import Concurrency
from towline.model import members
from towline.outbox import payload
from towline.store import run_sync


def error_of(group):
    (failure,) = group.status().failures
    return f"{failure.reason}: {failure.error}"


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


def test_outputs_are_found_at_positions_of_more_than_six_digits(app, square, see, ran, monkeypatch):
    monkeypatch.setattr(members, "enumerate", functools.partial(enumerate, start=16**6 - 1), raising=False)
    sources = [square.bind(1, 1), square.bind_range(2, 3), square.bind(4, 4), square.bind_range(5, 5)]
    app.enqueue(Batch(sources, then=see.bind(outputs(sources))))

    app.drain()

    assert ran == [[1, 4, 9, 16, 25]]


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
