"""Towline: no-op jobs for `towline worker`. Run as a program, it is their producer."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

import harness
from harness import VARIANT
from payloads import Payload, payload

import towline

IS_ASYNC = "async def" in VARIANT

app = towline.App()
runner = asyncio.Runner()


@contextmanager
def do_nothing(job: object) -> Iterator[None]:
    yield


def sync_noop(value: Payload) -> None:
    harness.tick()


async def async_noop(value: Payload) -> None:
    harness.tick()


def sync_timed(sent_at: float) -> None:
    harness.pick_up(sent_at)


async def async_timed(sent_at: float) -> None:
    harness.pick_up(sent_at)


noop = app.job(
    middleware=[do_nothing] if "middleware" in VARIANT else [],
    unique="{value}" if "unique" in VARIANT else False,
)(async_noop if IS_ASYNC else sync_noop)
timed = app.job(async_timed if IS_ASYNC else sync_timed)
callback = app.job(harness.call_back)


def calls(numbers: range) -> Iterator[towline.Call]:
    job = noop.using(delay=harness.DELAY_SECONDS) if harness.DELAY_SECONDS else noop
    return (job.bind(payload(number)) for number in numbers)


def enqueue(numbers: range) -> None:
    if "in a batch" in VARIANT:
        app.enqueue(towline.Batch(calls(numbers)))
    elif "aenqueue" in VARIANT:
        runner.run(aenqueue_each(numbers))
    elif "enqueue" in VARIANT:
        for number in numbers:
            noop.enqueue(payload(number))
    else:
        app.enqueue_many(calls(numbers))


async def aenqueue_each(numbers: range) -> None:
    for number in numbers:
        await noop.aenqueue(payload(number))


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


def trickle() -> None:
    harness.trickle(callback.enqueue, send_timed)


if __name__ == "__main__":
    with runner:
        harness.main(fill, batch, chain, trickle)
