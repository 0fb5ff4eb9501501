"""No-op jobs for `towline worker`. Run as a program, it fills the queue."""

import os
import sys

from stopwatch import Stopwatch

import towline

app = towline.App()
stopwatch = Stopwatch()


@app.job()
def sync_noop(number: int) -> None:
    stopwatch.tick()


@app.job()
async def async_noop(number: int) -> None:
    stopwatch.tick()


def fill(variant: list[str]) -> None:
    job = async_noop if "async def" in variant else sync_noop
    calls = (job.bind(number) for number in range(int(os.environ["BENCH_JOBS"])))
    if "in a batch" in variant:
        app.enqueue(towline.Batch(calls))
    else:
        app.enqueue_many(calls)


if __name__ == "__main__":
    fill(sys.argv[1:])
