"""The mixed workload on a bare Redis list: the least that it can cost. `produce`, or the worker, `work`.

It is no queue. It acknowledges nothing, keeps its retries and batches in memory, and has no client library.
"""

import asyncio
import json
import sys
from collections import Counter, deque
from typing import Any, cast
from urllib.parse import urlsplit

import harness
import hiredis
import mixed
import pydantic
from mixed import ORDER
from payloads import Order

POLL_SECONDS = 0.003  # as Towline's worker polls a steady stream
JOB = pydantic.TypeAdapter(tuple[int, float, Order, int | None])

batches: Counter[int] = Counter()
results: list[str] = []


class Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, self._reader = cast(asyncio.Transport, transport), hiredis.Reader()
        self._waiting = deque[asyncio.Future[Any]]()

    def data_received(self, data: bytes) -> None:
        self._reader.feed(data)
        while (reply := self._reader.gets()) is not False:
            self._waiting.popleft().set_result(reply)

    def ask(self, *commands: tuple[str | bytes, ...]) -> asyncio.Future[Any]:
        self._transport.write(b"".join(map(hiredis.pack_command, commands)))
        self._waiting += (asyncio.get_running_loop().create_future() for _ in commands)
        return self._waiting[-1]


async def connect() -> Connection:
    url = urlsplit(harness.URL)
    return (
        await asyncio.get_running_loop().create_connection(Connection, url.hostname or "", url.port or 0)
    )[1]


async def fulfil(number: int, sent_at: float, order: Order, batch: int | None) -> None:
    try:
        seconds = mixed.begin(number, sent_at)
    except ConnectionError:
        seconds = mixed.begin(number, sent_at)
    await asyncio.sleep(seconds)
    results.extend((str(number), json.dumps(mixed.end(number, order))))
    if batch is not None:
        batches[batch] += 1
        if batches[batch] == mixed.BATCH_SIZE:
            mixed.end_batch(batch)


async def work() -> None:
    redis = await connect()
    async with asyncio.TaskGroup() as tasks:
        while True:
            keep, results[:] = [("HSET", "results", *results)] if results else [], []
            for job in await redis.ask(*keep, ("LPOP", "jobs", "100")) or ():
                tasks.create_task(fulfil(*JOB.validate_json(job)))
            await asyncio.sleep(POLL_SECONDS)


def produce() -> None:
    async def send(numbers: range, sent_at: float) -> None:
        batch = numbers[0] if len(numbers) > 1 else None
        await redis.ask(
            ("RPUSH", "jobs", *(JOB.dump_json((each, sent_at, ORDER, batch)) for each in numbers))
        )

    async def first_result() -> object:
        return json.loads(await redis.ask(("HGET", "results", "0")))

    with harness.new_runner() as runner:
        redis = runner.run(connect())
        mixed.produce(
            lambda phase: runner.run(mixed.send_from_tasks(send, phase)), lambda _: runner.run(first_result())
        )


if __name__ == "__main__":
    asyncio.run(work()) if sys.argv[1] == "work" else produce()
