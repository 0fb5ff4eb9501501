import enum
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID, uuid4

import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import towline

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


class Size(enum.Enum):
    LARGE = "large"


class Line(pydantic.BaseModel):
    unit_price: Decimal = pydantic.Field(alias="unitPrice")
    weight: float | None = None


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.fixture
def anything(app, ran):
    @app.job
    def anything(value):
        ran.append(value)

    return anything


def test_annotated_arguments_arrive_as_their_types(app, ran):
    @app.job
    def order(at: datetime, key: UUID, lines: list[Line], size: Size, pair: tuple[int, int], raw: bytes):
        ran.append((at, key, lines, size, pair, raw))

    sent = (datetime.now(UTC), uuid4(), [Line(unitPrice=Decimal("1.10"))], Size.LARGE, (1, 2), b"\xff\x00")
    order.enqueue(*sent)
    app.drain()
    assert ran == [sent]


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(value=JSON)
def test_any_json_value_arrives_unchanged(app, anything, ran, value):
    sent = [value, 2**53 + 1, [], {}, "\t\n\u2028\x00 🚢"]
    anything.enqueue(sent)
    app.drain()
    assert ran.pop() == sent


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (float("nan"), "would not arrive unchanged"),
        ({"deep": [float("inf")]}, "would not arrive unchanged"),
        (datetime.now(UTC), "Annotate the parameter"),
        ({1: "key"}, "would not arrive unchanged"),
        (object(), "cannot travel as JSON"),
        ("\udc80", "cannot travel as JSON"),
        (nested(65), "over 64 deep"),
        pytest.param("x" * 2**20, "over the limit of 1 MiB", id="large"),
    ],
)
def test_what_cannot_travel_is_refused(app, anything, value, cause):
    with pytest.raises(towline.InvalidArguments, match=cause):
        anything.enqueue(value)
    assert app.pending_count() == 0


def test_arguments_at_the_limits_pass(app, anything, ran):
    sent = [nested(64), "x" * (2**20 - 20)]
    app.enqueue_many(anything.bind(value) for value in sent * 5)
    app.drain()
    assert ran == sent * 5


def test_nan_and_secrets_do_not_slip_through_a_model(app):
    @app.job
    def careful(line: Line | None = None, token: pydantic.SecretStr | None = None): ...

    with pytest.raises(towline.InvalidArguments, match="line="):
        careful.bind(Line(unitPrice=1, weight=float("nan")))
    with pytest.raises(towline.InvalidArguments, match="token="):
        careful.bind(token=pydantic.SecretStr("hunter2"))


@pytest.mark.parametrize(
    ("args", "kwargs", "cause"),
    [
        (("seven", None), {}, "import_id='seven'"),
        ((), {"note": None}, "import_id is missing"),
        ((1,), {}, "needs note"),
        ((1, None, 3), {}, "too many arguments"),
        ((1, None), {"import_id": 1}, "one twice"),
        ((1, None), {"notes": 1}, "'notes' is no parameter, so use note"),
    ],
)
def test_wrong_arguments_raise_at_enqueue(app, args, kwargs, cause):
    @app.job
    def load(import_id: int, note: str | None): ...

    with pytest.raises(towline.InvalidArguments, match=cause):
        load.enqueue(*args, **kwargs)


def test_wrong_arguments_from_a_manifest_fail_the_job_at_once(app, ran):
    @app.job(tries=5)
    def ship(zip_code: str):
        ran.append(zip_code)

    app.enqueue(towline.Call("ship", b'{"zip_code":668}'))
    assert app.drain() == 1
    (failed,) = app.failed.list()
    assert failed.failure.reason == "InvalidArguments"
    assert "zip_code=668" in failed.failure.error
    assert "quote it" in failed.failure.error


def test_a_missing_key_is_none_or_the_default(app, ran):
    @app.job
    def tag(label: str | None, size: int = 5, **rest: Any):
        ran.append((label, size, rest))

    app.enqueue(towline.Call("tag", b'{"self":1}'))
    app.drain()
    assert ran == [(None, 5, {"self": 1})]
