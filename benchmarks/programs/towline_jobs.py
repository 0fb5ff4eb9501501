"""Towline: no-op jobs for `towline worker`. Run as a program, it is their producer."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import harness
import redis
from harness import VARIANT
from payloads import Payload, payload

import towline
from towline.middleware import Concurrency

IS_ASYNC = "async def" in VARIANT
KEEPS = "kept results" in VARIANT
IS_FAIR = "fair and limited" in VARIANT
KEYS = 100_000 if "100000 keys" in VARIANT else 1000

app = towline.App()
runner = harness.new_runner()


@contextmanager
def do_nothing(job: object) -> Iterator[None]:
    yield


@contextmanager
def longest_call() -> Iterator[None]:
    with redis.Redis.from_url(harness.URL) as server:
        server.config_set("slowlog-log-slower-than", 1000)
        server.slowlog_reset()
        yield
        harness.report(
            "longest", max((entry["duration"] for entry in server.slowlog_get(-1)), default=0) / 1e6
        )


def key_of(value: int) -> str:
    return str(value % KEYS)


def sync_noop(value: Payload) -> None:
    harness.tick()


async def async_noop(value: Payload) -> None:
    harness.tick()


def sync_timed(sent_at: float) -> None:
    harness.pick_up(sent_at)


async def async_timed(sent_at: float) -> None:
    harness.pick_up(sent_at)


def echo(value: int) -> int:
    harness.tick()
    return value


def add_up(values: list[int]) -> None:
    assert sum(values) == sum(range(len(values)))
    harness.call_back()


def fail_once(value: Payload) -> None:
    harness.tick()
    if towline.current().attempt == 1:
        raise ConnectionError("The supplier is down.")


async def async_fail_once(value: Payload) -> None:
    fail_once(value)


def chosen_noop() -> Callable[[Payload], object]:
    if "failing once" in VARIANT:
        return async_fail_once if IS_ASYNC else fail_once
    return echo if KEEPS else async_noop if IS_ASYNC else sync_noop


noop = app.job(
    tries=2,
    keep=3600 if KEEPS else None,
    middleware=[do_nothing] if "middleware" in VARIANT else [Concurrency(key_of, 3)] if IS_FAIR else [],
    fair_by=key_of if IS_FAIR else None,
    debounce=towline.Debounce(key_of, wait=60) if "debounced" in VARIANT else None,
    unique="{value}" if "unique" in VARIANT else False,
)(chosen_noop())
timed = app.job(async_timed if IS_ASYNC else sync_timed)
callback = app.job(harness.call_back)
mapped, reduce = app.job(name="mapped")(echo), app.job(add_up)
burn = app.job(harness.burn)
end_group = app.job(harness.end_group)


def calls(numbers: range) -> Iterator[towline.Call]:
    if "prioritised" in VARIANT:
        jobs = [noop.using(priority=1 + level) for level in range(10)]
        return (jobs[number % 10].bind(number) for number in numbers)
    job = noop.using(delay=harness.DELAY_SECONDS) if harness.DELAY_SECONDS else noop
    return (job.bind(payload(number)) for number in numbers)


def enqueue(numbers: range) -> None:
    if "in a batch" in VARIANT:
        app.enqueue(towline.Batch(calls(numbers)))
    elif "aenqueue" in VARIANT:
        tasks = harness.TASKS if "64 tasks" in VARIANT else 1
        runner.run(harness.from_tasks(lambda number: noop.aenqueue(payload(number)), numbers, tasks))
    elif "16 threads" in VARIANT:
        harness.from_threads(noop.enqueue, numbers)
    elif "enqueue" in VARIANT:
        for number in numbers:
            noop.enqueue(payload(number))
    else:
        app.enqueue_many(calls(numbers))


def send_timed() -> None:
    async def send() -> None:
        await timed.aenqueue(time.monotonic())

    if IS_ASYNC:
        runner.run(send())
    else:
        timed.enqueue(time.monotonic())


def fill() -> None:
    harness.time_enqueue(enqueue)


def batch() -> None:
    harness.time_group(lambda size: app.enqueue(towline.Batch(calls(range(size)), then=callback.bind())))


def chain() -> None:
    harness.time_group(lambda size: app.enqueue(towline.Chain(*calls(range(size - 1)), callback.bind())))


def map_reduce() -> None:
    def submit(size: int) -> None:
        parts = list(map(mapped.bind, range(size)))
        app.enqueue(towline.Batch(parts, then=reduce.bind(towline.outputs(parts))))

    harness.time_group(submit)


def graph() -> None:
    """In ten layers, where each member but those of the first waits for some of the layer before."""

    def submit(size: int) -> None:
        dice, width, members = random.Random(size), size // 10, list(calls(range(size)))
        for index in range(width, size):
            layer = (index // width - 1) * width
            picked = dice.sample(range(layer, layer + width), min(width, 6 if index % 9 < 5 else 5))
            members[index] = members[index].after(*(members[each] for each in picked))
        app.enqueue(towline.Batch(members, then=callback.bind()))

    with longest_call():
        harness.time_group(submit)


def small_groups() -> None:
    def plan(number: int) -> towline.Batch | towline.Chain:
        if "chains" in VARIANT:
            return towline.Chain(noop.bind(number), noop.bind(number), end_group.bind())
        return towline.Batch(calls(range(3)), then=end_group.bind())

    harness.time_group(
        lambda count: runner.run(harness.from_tasks(lambda n: app.aenqueue(plan(n)), range(count)))
    )


def compute() -> None:
    harness.time_burning(burn.enqueue)


def round_trips() -> None:
    harness.time_round_trips(lambda number: noop.enqueue(number).result())


def search() -> None:
    """Among jobs of two names, for the one that it comes to last. The purge takes every second job."""
    first, *_ = app.enqueue_many(
        job.bind(number) for number in range(harness.JOBS // 2) for job in (noop, timed)
    )
    with longest_call():
        for name, act in (
            ("find", app.find_job(first.id).status),
            ("purge", lambda: app.queue().purge(job=timed.name)),
        ):
            started = time.monotonic()
            act()
            harness.report(name, time.monotonic() - started)
    assert app.pending_count() == harness.JOBS // 2


def greet() -> None:
    harness.greet(callback.enqueue)


def stream() -> None:
    harness.stream(noop.enqueue)


def trickle() -> None:
    harness.trickle(callback.enqueue, send_timed)


if __name__ == "__main__":
    with runner:
        harness.main(
            fill,
            batch,
            chain,
            map_reduce,
            graph,
            small_groups,
            compute,
            round_trips,
            search,
            greet,
            stream,
            trickle,
        )
