import gc

import pytest

import towline
from towline import Batch, Call
from towline.store.layout import Layout


@pytest.fixture(autouse=True)
def collecting_afterwards():
    yield
    gc.enable()


@pytest.mark.parametrize("collecting", [True, False])
def test_planning_leaves_the_garbage_collector_as_it_was_even_after_a_refusal(collecting):
    (gc.enable if collecting else gc.disable)()

    with pytest.raises(towline.InvalidPlan):
        Layout.of(Batch([Call("job").after(Call("absent"))] * 2000), "id")

    assert gc.isenabled() is collecting


def test_the_garbage_collector_stays_on_if_another_threads_planning_ends_meanwhile(monkeypatch):
    gc.disable()

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", lambda: bool(gc.enable()))  # it comes on just as this says False
        Layout.of(Batch([Call("job")] * 2000), "id")

    assert gc.isenabled()


def test_each_member_keeps_what_sets_it_apart_from_the_one_before():
    calls = [
        towline.call("a"),
        towline.call("a", {"x": 1}),
        towline.call("b"),
        towline.call("b", keep=1),
        towline.call("b", keep=2),
        towline.call("b", keep=2, queue="other"),
        towline.call("b", keep=2, queue="other", delay=3),
    ]

    lines = [line for chunk in Layout.of(Batch(calls), "id").chunks for line in chunk.lines]

    assert [line.decode().split("\t")[3:] for line in lines] == [
        ["default", "", "a", "{}"],
        ["default", "", "a", '{"x":1}'],
        ["default", "", "b", "{}"],
        ["default", '{"keep":1000}', "b", "{}"],
        ["default", '{"keep":2000}', "b", "{}"],
        ["other", '{"keep":2000}', "b", "{}"],
        ["other", '{"keep":2000,"delay":3000}', "b", "{}"],
    ]
