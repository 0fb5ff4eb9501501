"""A value arrives equal and of the same type, or enqueue refuses it."""

import dataclasses
import enum
import functools
from collections import OrderedDict
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, Union
from uuid import UUID, uuid4

import pydantic
import pytest
from django.utils.functional import lazy
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

import towline

if TYPE_CHECKING:
    from fractions import Fraction


class Colour(enum.StrEnum):
    RED = "red"


class Patch(pydantic.BaseModel):
    name: str | None = None
    nick: str | None = None
    key: UUID = pydantic.Field(default_factory=uuid4)


class Cat(pydantic.BaseModel):
    name: str


class Dog(pydantic.BaseModel):
    name: str


@dataclasses.dataclass
class Box:
    patch: Patch


Cents = Annotated[int, pydantic.AfterValidator(lambda amount: amount * 100)]
TEXTS = st.text(max_size=4) | st.sampled_from(["abcd", "5", "red", "2027-01-02", "P1D", str(UUID(int=7))])
PATCHES = st.fixed_dictionaries({}, optional={"name": TEXTS, "nick": st.none()}).map(lambda it: Patch(**it))
KEYS = {
    int: st.integers(),
    bool: st.booleans(),
    float: st.floats(),
    str: TEXTS,
    bytes: st.binary(max_size=4),
    Decimal: st.decimals(allow_nan=False, allow_infinity=False),
    UUID: st.uuids(),
    date: st.dates(),
    datetime: st.datetimes(),
    timedelta: st.timedeltas(),
    Colour: st.just(Colour.RED),
}
LEAVES = KEYS | {
    type(None): st.none(),
    Patch: PATCHES,
    Box: PATCHES.map(Box),
    Cat: st.builds(Cat, name=TEXTS),
    Dog: st.builds(Dog, name=TEXTS),
}


def containers(inner):
    """Each annotation comes with a strategy for its values."""
    keys = st.sampled_from(list(KEYS.items()))
    return st.one_of(
        inner.map(lambda it: (list[it[0]], st.lists(it[1], max_size=2))),
        inner.map(lambda it: (Any, it[1])),
        keys.map(lambda it: (set[it[0]], st.sets(it[1], max_size=2))),
        st.builds(lambda a, b: (Union[a[0], b[0]], a[1] | b[1]), inner, inner),  # noqa: UP007
        st.builds(lambda a, b: (tuple[a[0], b[0]], st.tuples(a[1], b[1])), inner, inner),
        st.builds(lambda a, b: (dict[a[0], b[0]], st.dictionaries(a[1], b[1], max_size=2)), keys, inner),
    )


def described(value):
    """The value with every type, and every unset field, spelled out."""
    if isinstance(value, pydantic.BaseModel):
        return type(value), sorted(value.model_fields_set), described(dict(value))
    if isinstance(value, Box):
        return Box, described(value.patch)
    if isinstance(value, dict):
        return type(value), {described(key): described(each) for key, each in value.items()}
    if isinstance(value, set):
        return set, set(map(described, value))
    if isinstance(value, list | tuple):
        return type(value), list(map(described, value))
    return type(value), value


@pytest.fixture
def trip(app, ran):
    def trip(annotation, value):
        def take(value):
            ran.append(value)

        take.__annotations__["value"] = annotation
        app.job(name=uuid4().hex)(take).enqueue(value)
        app.drain(raise_errors=True)
        return ran.pop()

    return trip


@pytest.fixture
def url(tenant_url):
    return tenant_url


@settings(max_examples=600, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(kind=st.recursive(st.sampled_from(list(LEAVES.items())), containers, max_leaves=4), data=st.data())
def test_a_value_arrives_equal_and_of_the_same_type_or_is_refused(trip, kind, data):
    annotation, values = kind
    value = data.draw(values)
    try:
        arrived = trip(annotation, value)
    except towline.InvalidArguments:
        event("refused")
    else:
        assert described(arrived) == described(value)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (bytes | str, "abcd"),
        (bytes | str, b"abcd"),
        (str | bytes | None, b"\xff"),
        (UUID | str, str(UUID(int=7))),
        (str | datetime, datetime.min),  # noqa: DTZ901
        (list[int] | tuple[int, ...], (1, 2)),
        (Cat | Dog, Dog(name="Rex")),
        (Patch, Patch(nick=None)),
        (dict[str, list[Box]], {"a": [Box(Patch()), Box(Patch(name="x"))]}),
    ],
)
def test_what_json_alone_cannot_say_arrives_too(trip, annotation, value):
    assert described(trip(annotation, value)) == described(value)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Cents, 5),
        (list[Cents], [5]),
        (list[bytes | str], ["abcd"]),
        (Any, Colour.RED),
        (Any, [OrderedDict(a=1)]),
    ],
)
def test_what_would_arrive_changed_is_refused(app, trip, annotation, value):
    with pytest.raises(towline.InvalidArguments, match="would not arrive unchanged"):
        trip(annotation, value)
    assert app.pending_count() == 0


def test_a_range_keeps_unset_fields(app, ran):
    @app.job
    def update(first: int, last: int, patch: Patch):
        ran.append(patch.model_dump(exclude_unset=True))

    app.enqueue(towline.Batch([update.bind_range(1, 1, patch=Patch(name="x"))]))
    app.drain(raise_errors=True)
    assert ran == [{"name": "x"}]


@pytest.mark.parametrize("annotation", [str, str | None, list[str], Any])
def test_lazy_text_is_refused_with_the_cure(trip, annotation):
    text = lazy(lambda: "Hello", str)()
    with pytest.raises(towline.InvalidArguments, match=r"call str\(\)"):
        trip(annotation, [text] if annotation == list[str] else text)


def test_a_return_annotation_need_not_exist_at_run_time(app, ran):
    @app.job
    def half(number: int, **rest: Fraction) -> Fraction:
        ran.append(number)

    half.enqueue(1)
    app.drain(raise_errors=True)
    assert ran == [1]


class Basket(pydantic.BaseModel, extra="allow"):
    keys: list[Patch] = []
    price: Annotated[float, pydantic.Field(exclude=True)] = 0
    _token: str = ""

    @functools.cached_property
    def size(self):
        return len(self.keys)


@pytest.mark.parametrize("extra", [{}, {"note": "x"}])
@pytest.mark.parametrize("cached", [False, True])
def test_models_within_a_model_keep_their_unset_fields(trip, extra, cached):
    basket = Basket(keys=[Patch(name="x"), Patch(nick=None)], **extra)
    assert not cached or basket.size == 2
    arrived = trip(Basket, basket)
    assert arrived.model_dump(exclude_unset=True) == {"keys": [{"name": "x"}, {"nick": None}], **extra}


@pytest.mark.parametrize(("name", "value"), [("price", 1.5), ("_token", "x"), ("note", Colour.RED)])
def test_a_model_that_would_lose_a_part_is_refused(trip, name, value):
    basket = Basket()
    setattr(basket, name, value)
    with pytest.raises(towline.InvalidArguments, match="would not arrive unchanged"):
        trip(list[Basket], [basket])
