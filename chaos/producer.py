"""A process that enqueues orders at a steady rate until SIGTERM, and writes each answer to its journal.

python -m chaos.producer sync|async SEED JOBS_PER_SECOND URL...
"""

import asyncio
import itertools
import json
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import towline
from chaos import jobs
from chaos.journal import Answer, Enqueue, Journal
from chaos.orders import QUEUE, Jobs, Order, order_for
from towline import Batch, Call, Chain, Plan, Range, Receipt
from towline.app import Enqueued
from towline.store import Store, run_sync

LANES = 4  # enqueues under way at once
LONGEST_PAUSE = 1


class Producer:
    def __init__(self, seed: int, rate: float, urls: Sequence[str]) -> None:
        self.stopping = threading.Event()
        self._seed = seed
        self._seconds_per_job = LANES / rate
        self._apps = [towline.App(url) for url in urls]
        self._journal = Journal("enqueues")

    def run_threads(self) -> None:
        with ThreadPoolExecutor(LANES) as threads:
            lanes = [threads.submit(self._send, f"s{lane}") for lane in range(LANES)]
            while not all(lane.done() for lane in lanes):
                time.sleep(0.1)  # Only the main thread hears a signal, and only while it is awake.
            for lane in lanes:
                lane.result()

    async def run_tasks(self) -> None:
        await asyncio.gather(*(self._asend(f"a{lane}") for lane in range(LANES)))

    def _send(self, lane: str) -> None:
        for app, order, pause in self._orders(lane):
            time.sleep(pause)
            work = work_for(order)
            with self._recording(order) as answers:
                answers += [app.enqueue(work)] if isinstance(work, Plan) else app.enqueue_many(work)
            run_sync(self._take_back(app.client.blocking, order, answers))

    async def _asend(self, lane: str) -> None:
        for app, order, pause in self._orders(lane):
            await asyncio.sleep(pause)
            work = work_for(order)
            with self._recording(order) as answers:
                answers += (
                    [await app.aenqueue(work)] if isinstance(work, Plan) else await app.aenqueue_many(work)
                )
            await self._take_back(app.client.asyncio, order, answers)

    async def _take_back(self, store: Store, order: Order, answers: list[Enqueued]) -> None:
        """The journal gets a second line for a job that Redis says will never start."""
        began = time.monotonic()
        with suppress(towline.RedisError, towline.NotFound):
            if order.kind == "purged":
                await store.steering.purge(QUEUE, "purged")
            elif (
                order.kind == "cancelled"
                and answers
                and await store.steering.cancel(answers[0].id, QUEUE) == "cancelled"
            ):
                self._journal.enqueue(Enqueue(order.name, "cancelled", began, time.monotonic()))

    def _orders(self, lane: str) -> Iterator[tuple[towline.App, Order, float]]:
        """Each with the pause before it. Time lost to a fault is not made up for."""
        due = time.monotonic()
        for number, app in enumerate(itertools.cycle(self._apps)):
            if self.stopping.is_set():
                return
            order, now = order_for(self._seed, f"{lane}-{number}"), time.monotonic()
            due = max(now, due + min(order.size * self._seconds_per_job, LONGEST_PAUSE))
            yield app, order, due - now

    @contextmanager
    def _recording(self, order: Order) -> Iterator[list[Enqueued]]:
        answers: list[Enqueued] = []
        answer: Answer
        began = time.monotonic()
        try:
            yield answers
        except towline.OutcomeUnknown:
            answer = "unknown"
        except (towline.RedisUnavailable, towline.RedisFull):
            answer = "refused"
        else:
            is_duplicate = isinstance(answers[0], Receipt) and not answers[0].created
            answer = "duplicate" if is_duplicate else "acknowledged"
        first_id = answers[0].id if answers else None
        self._journal.enqueue(Enqueue(order.name, answer, began, time.monotonic(), order.size, first_id))


def work_for(order: Order) -> Plan | list[Call]:
    return _calls(order) if isinstance(order, Jobs) and order.count > 1 else _plans(order)[0]


def _plans(order: Order) -> Sequence[Plan]:
    if isinstance(order, Jobs):
        if order.kind == "ranged":
            return [Range(Call(order.kind, json.dumps({"name": order.name}).encode()), 0, order.count - 1)]
        return _calls(order)
    members = [plan for member in order.members for plan in _plans(member)]
    callbacks = {role: _calls(callback) for role, callback in order.callbacks.items()}
    if order.kind == "chain":
        return [Chain(*members, queue=QUEUE, catch=callbacks.get("catch"))]
    batch = Batch(
        members,
        queue=QUEUE,
        allow_failures=order.allow_failures,
        parallelism=order.parallelism,
        then=callbacks.get("then"),
        catch=callbacks.get("catch"),
        finally_=callbacks.get("finally"),
    )
    return [batch]


def _calls(order: Jobs) -> list[Call]:
    job = getattr(jobs, order.kind).using(delay=order.delay)
    lock = {} if order.key is None else {"key": order.key}
    return [job.bind(order.name, index, **lock) for index in range(order.count)]


def main(style: str, seed: str, rate: str, *urls: str) -> None:
    producer = Producer(int(seed), float(rate), urls)
    signal.signal(signal.SIGTERM, lambda *_: producer.stopping.set())
    if style == "sync":
        producer.run_threads()
    else:
        asyncio.run(producer.run_tasks())


if __name__ == "__main__":
    main(*sys.argv[1:])
