"""BullMQ for Python: the producer `fill`, and the worker, `work CONCURRENCY`."""

import sys

import harness
from bullmq import Job, Queue, Worker
from harness import VARIANT

BULK = 1000

runner = harness.new_runner()


def options(number: int) -> dict[str, object]:
    chosen: dict[str, object] = {"removeOnComplete": True}
    if "delayed" in VARIANT:
        chosen["delay"] = harness.DELAY_SECONDS * 1000
    if "unique" in VARIANT:
        chosen["deduplication"] = {"id": f"noop-{number}"}
    return chosen


async def enqueue(queue: Queue, numbers: range) -> None:
    if "add" in VARIANT:
        tasks = harness.TASKS if "64 tasks" in VARIANT else 1
        await harness.from_tasks(lambda n: queue.add("noop", {"value": n}, options(n)), numbers, tasks)
        return
    for first in range(0, len(numbers), BULK):
        part = numbers[first : first + BULK]
        await queue.addBulk([{"name": "noop", "data": {"value": n}, "opts": options(n)} for n in part])


async def noop(job: Job, token: str) -> None:
    harness.tick()


async def serve(concurrency: int) -> None:
    worker = Worker(
        "default", noop, {"connection": harness.URL, "concurrency": concurrency, "autorun": False}
    )
    await worker.run()


def fill() -> None:
    queue = Queue("default", {"connection": harness.URL})
    harness.time_enqueue(lambda numbers: runner.run(enqueue(queue, numbers)))
    runner.run(queue.close())


def work() -> None:
    runner.run(serve(int(sys.argv[2])))


if __name__ == "__main__":
    with runner:
        harness.main(fill, work)
