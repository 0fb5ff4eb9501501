"""taskiq: no-op jobs for `taskiq worker`. Run as a program, it is their producer."""

import asyncio
import time

import harness
import uvloop
from payloads import Payload, payload
from taskiq import TaskiqMessage, TaskiqMiddleware, TaskiqResult
from taskiq_redis import RedisStreamBroker

broker = RedisStreamBroker(harness.URL)
runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)


class DoNothing(TaskiqMiddleware):
    def pre_execute(self, message: TaskiqMessage) -> TaskiqMessage:
        return message

    def post_execute(self, message: TaskiqMessage, result: TaskiqResult[None]) -> None:
        pass


if "middleware" in harness.VARIANT:
    broker.add_middlewares(DoNothing())


@broker.task(task_name="noop")
async def noop(value: Payload) -> None:
    harness.tick()


@broker.task(task_name="timed")
async def timed(sent_at: float) -> None:
    harness.pick_up(sent_at)


@broker.task(task_name="callback")
async def callback() -> None:
    harness.call_back()


async def enqueue(numbers: range) -> None:
    for number in numbers:
        await noop.kiq(payload(number))


async def send_timed() -> None:
    await timed.kiq(time.monotonic())


def fill() -> None:
    harness.time_enqueue(lambda numbers: runner.run(enqueue(numbers)))


def trickle() -> None:
    harness.trickle(lambda: runner.run(callback.kiq()), lambda: runner.run(send_timed()))


if __name__ == "__main__":
    with runner:
        runner.run(broker.startup())
        harness.main(fill, trickle)
        runner.run(broker.shutdown())
