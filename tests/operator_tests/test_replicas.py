from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from towline.manifests.queue import Autoscale
from towline.model.records import QueueStatus
from towline_operator.desired.replicas import Load, Size, found, load, resize, seconds_to_shrink

AUTOSCALE = Autoscale(max_workers=10, idle_seconds=60)
CONCURRENCY = 4
EMPTY = QueueStatus("imports", 0, 0, 0, 0, 0, None, None, None, False, False, None, ())


def sizes(looks, start=None, autoscale=AUTOSCALE):
    """The pods after each look, given the load at each time."""
    size, pods = start or Size(0), []
    for now, seen in looks.items():
        size = resize(size, seen, autoscale, CONCURRENCY, now)
        pods.append(size.pods)
    return pods


@pytest.mark.parametrize(("jobs", "pods"), [(0, 0), (1, 1), (4, 1), (5, 2), (10**6, 10)])
def test_it_grows_at_once_to_a_slot_for_each_job(jobs, pods):
    assert sizes({0: Load(jobs)}) == [pods]


def test_only_runnable_and_running_jobs_of_queues_that_go_are_demand():
    busy = replace(EMPTY, runnable=1, running=2, delayed=40, parked=80, failed=160)

    assert load([busy, busy], 0).demand == 6
    assert load([busy, replace(busy, paused=True), replace(busy, suspended=True)], 0).demand == 3


def test_it_shrinks_to_the_greatest_need_of_the_idle_time():
    looks = {0: Load(40), 100: Load(12), 130: Load(0), 159: Load(0), 160: Load(0), 190: Load(0)}

    assert sizes(looks) == [10, 10, 10, 10, 3, 0]


def test_it_never_shrinks_below_the_busy_pods_and_they_never_make_it_grow():
    looks = {0: Load(16), 1: Load(3, busy_pods=3), 99: Load(3, busy_pods=3), 100: Load(1, 1), 101: Load(3, 3)}

    assert sizes(looks) == [4, 4, 3, 1, 1]


def test_a_job_on_a_queue_that_was_stopped_keeps_its_pod():
    assert sizes({0: Load(0, busy_pods=1), 999: Load(0, busy_pods=1)}, Size(3)) == [1, 1]


def test_a_trickle_that_no_look_catches_keeps_one_pod_and_wakes_none():
    trickle = {now: Load(0, idle_for=30) for now in range(100, 1000, 100)}

    assert sizes(trickle | {931: Load(0, idle_for=61)}, Size(1)) == [1] * 9 + [0]
    assert set(sizes(trickle)) == {0}


def test_the_bounds_hold_at_once_even_against_busy_pods():
    bounds = Autoscale(min_workers=2, max_workers=3)

    assert sizes({0: Load(0)}, autoscale=bounds) == [2]
    assert sizes({0: Load(99, busy_pods=9)}, Size(9), bounds) == [3]


@pytest.mark.parametrize(
    ("seen", "pods", "seconds"),
    [
        (Load(0, idle_for=45), 5, 15),
        (Load(0, idle_for=61), 0, None),
        (Load(0), 5, 60),
        (Load(1, idle_for=999), 5, 60),
    ],
)
def test_after_a_restart_the_idle_time_counts_from_the_last_known_work(seen, pods, seconds):
    size = resize(found(5, seen, 1000), seen, AUTOSCALE, CONCURRENCY, 1000)

    assert (size.pods, seconds_to_shrink(size, AUTOSCALE, 1000)) == (pods, seconds)


@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 60), st.none() | st.integers(0, 90))))
def test_left_to_its_own_alarms_it_reaches_zero(history):
    size, now = Size(0), 0
    for pause, jobs, idle_for in [*history, (0, 0, None)]:
        now += pause
        size = resize(size, Load(jobs, 0, idle_for), AUTOSCALE, CONCURRENCY, now)
        assert min(jobs, 40) <= size.pods * CONCURRENCY <= 40
    emptied_at = now

    while (pause := seconds_to_shrink(size, AUTOSCALE, now)) is not None:
        assert pause > 0
        now += pause
        size = resize(size, Load(0), AUTOSCALE, CONCURRENCY, now)

    assert size.pods == 0
    assert now <= emptied_at + AUTOSCALE.idle_seconds
