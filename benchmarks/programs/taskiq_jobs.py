"""No-op jobs for `taskiq worker`. Run as a program, it fills the queue."""

import asyncio
import os

from stopwatch import Stopwatch
from taskiq_redis import RedisStreamBroker

broker = RedisStreamBroker(os.environ["BENCH_URL"])
stopwatch = Stopwatch()


@broker.task(task_name="noop")
async def noop(number: int) -> None:
    stopwatch.tick()


async def fill() -> None:
    await broker.startup()
    for number in range(int(os.environ["BENCH_JOBS"])):
        await noop.kiq(number)
    await broker.shutdown()


if __name__ == "__main__":
    asyncio.run(fill())
