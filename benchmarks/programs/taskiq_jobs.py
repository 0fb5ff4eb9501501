"""taskiq: no-op jobs for `taskiq worker`. Run as a program, it is their producer."""

import time
from typing import Annotated

import harness
from payloads import Payload, payload
from taskiq import (
    Context,
    SimpleRetryMiddleware,
    TaskiqDepends,
    TaskiqMessage,
    TaskiqMiddleware,
    TaskiqResult,
)
from taskiq_redis import RedisAsyncResultBackend, RedisStreamBroker

broker = RedisStreamBroker(harness.URL)
runner = harness.new_runner()


class DoNothing(TaskiqMiddleware):
    def pre_execute(self, message: TaskiqMessage) -> TaskiqMessage:
        return message

    def post_execute(self, message: TaskiqMessage, result: TaskiqResult[None]) -> None:
        pass


if "kept results" in harness.VARIANT:
    broker.with_result_backend(RedisAsyncResultBackend(harness.URL, result_ex_time=3600))
if "middleware" in harness.VARIANT:
    broker.add_middlewares(DoNothing())
if "failing once" in harness.VARIANT:
    broker.add_middlewares(SimpleRetryMiddleware())


@broker.task(task_name="noop")
async def noop(value: Payload) -> Payload | None:
    harness.tick()
    return value if "kept results" in harness.VARIANT else None


@broker.task(task_name="timed")
async def timed(sent_at: float) -> None:
    harness.pick_up(sent_at)


@broker.task(task_name="callback")
async def callback() -> None:
    harness.call_back()


@broker.task(task_name="fail_once", retry_on_error=True, max_retries=2)
async def fail_once(value: Payload, context: Annotated[Context, TaskiqDepends()]) -> None:
    harness.tick()
    if not context.message.labels.get("_retries"):
        raise ConnectionError("The supplier is down.")


async def enqueue(numbers: range) -> None:
    task = fail_once if "failing once" in harness.VARIANT else noop
    tasks = harness.TASKS if "64 tasks" in harness.VARIANT else 1
    await harness.from_tasks(lambda number: task.kiq(payload(number)), numbers, tasks)


async def send_timed() -> None:
    await timed.kiq(time.monotonic())


def fill() -> None:
    harness.time_enqueue(lambda numbers: runner.run(enqueue(numbers)))


async def ask(number: int) -> object:
    # It polls, by default every 200 ms. This is as often as asyncio sleeps.
    return (await (await noop.kiq(number)).wait_result(check_interval=0.001)).return_value


def round_trips() -> None:
    harness.time_round_trips(lambda number: runner.run(ask(number)))


def greet() -> None:
    harness.greet(lambda: runner.run(callback.kiq()))


def stream() -> None:
    harness.stream(lambda number: runner.run(noop.kiq(number)))


def trickle() -> None:
    harness.trickle(lambda: runner.run(callback.kiq()), lambda: runner.run(send_timed()))


if __name__ == "__main__":
    with runner:
        runner.run(broker.startup())
        harness.main(fill, round_trips, greet, stream, trickle)
        runner.run(broker.shutdown())
