"""Mistakes that are caught before anything is enqueued."""

import dataclasses
from datetime import datetime

import mypy.api
import pytest

import towline


@pytest.fixture
def url():
    return "memory://"


def work(): ...


@pytest.mark.parametrize(
    "options",
    [
        {"tries": 0},
        {"timeout": 0},
        {"backoff": [1, -1]},
        {"backoff": float("nan")},
        {"retry_for": "1h"},
        {"queue": "a b"},
        {"queue": "{tag}"},
        {"middleware": [3]},
    ],
)
def test_a_bad_option_is_named(app, options):
    with pytest.raises((ValueError, TypeError), match=f"^{next(iter(options))}="):
        app.job(**options)(work)


def test_two_jobs_cannot_share_a_name(app):
    app.job(work)
    with pytest.raises(ValueError, match="Two jobs are named 'work'"):
        app.job(work)


def test_a_function_that_could_never_run_is_refused(app):
    def generator():
        yield

    with pytest.raises(TypeError, match="generator"):
        app.job(generator)
    with pytest.raises(TypeError, match="by position only"):
        app.job(name="spread")(lambda *rows: None)


def test_a_time_must_be_aware(note):
    with pytest.raises(ValueError, match="aware"):
        note.using(at=datetime(2030, 1, 1))  # noqa: DTZ001


def test_a_job_that_was_not_bound_is_no_member(note):
    with pytest.raises(TypeError, match=r"Member 0 is <Job note>.*bind"):
        towline.Batch([note])
    with pytest.raises(TypeError, match="then=<Job note>"):
        towline.Batch([], then=note)


def test_a_missing_url_says_what_to_set(monkeypatch):
    monkeypatch.delenv("TOWLINE_URL", raising=False)
    with pytest.raises(towline.TowlineError, match="TOWLINE_URL"):
        towline.App().pending_count()


@pytest.mark.parametrize(
    "bad", ["host:6379", "redis://:hunter2/x@127.0.0.1", "redis://:12#hunter2@127.0.0.1"]
)
def test_a_bad_url_is_refused_without_its_password(bad):
    with pytest.raises(ValueError, match="Redis URL") as raised:
        towline.App(bad).pending_count()
    assert "hunter2" not in str(raised.value)


@pytest.mark.slow
def test_a_type_checker_sees_a_jobs_parameters(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        """
import towline

app = towline.App()

@app.job(tries=3)
async def load(import_id: int) -> None: ...

@app.job(keep=60)
async def count(table: str) -> int:
    return 1

load.enqueue(1)
load.enqueue("1")  # type: ignore[call-overload]
load.using(delay=3).bind()  # type: ignore[call-overload]
done: bool = app.enqueue(towline.Batch([load.bind(1)])).status().finished
rows: int = count.enqueue("a").result()
text: str = app.enqueue(count.bind("a")).result()  # type: ignore[assignment]
created: bool = app.enqueue(load.bind(1)).created
"""
    )
    report, _, code = mypy.api.run(["--strict", str(program)])
    assert code == 0, report


LATE_NAMES = """
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from reports import Report

def key(order: Order) -> Report:
    return order.number

@app.job(unique=key)
def ship(order: Order | None, others: list[Order]) -> Report:
    ran.append((order, others))

@app.job(keep=60)
def make() -> Order:
    return Order(2)

@dataclasses.dataclass
class Order:
    number: int
"""


def test_annotations_may_name_what_is_defined_later_or_only_for_type_checkers(app, ran):
    shop = {"__name__": __name__, "app": app, "ran": ran, "dataclasses": dataclasses}
    exec(LATE_NAMES, shop)
    order = shop["Order"]

    shop["ship"].enqueue(order(1), [order(3)])
    made = shop["make"].enqueue()
    app.drain()

    assert ran == [(order(1), [order(3)])]
    assert made.result() == order(2)
