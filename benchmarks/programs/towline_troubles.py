"""Towline: jobs that hang or leak among healthy ones. Run as a program, it is their producer."""

import asyncio
import os
import time

import harness
from harness import FOLDER, JOBS, VARIANT, report

import towline

NAP_SECONDS, TIMEOUT_SECONDS, FOREVER = 0.1, 0.5, 3600
LEAKED_BYTES = 10_000_000

app = towline.App()
journal = os.open(FOLDER / "journal", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
leaked: list[bytes] = []


def write_down(number: int) -> None:
    os.write(journal, f"{time.monotonic()} {number}\n".encode())


def sync_nap(number: int, seconds: float) -> None:
    if seconds == NAP_SECONDS:
        write_down(number)
    time.sleep(seconds)  # Nothing interrupts it, so each one that hangs costs a process.


async def async_nap(number: int, seconds: float) -> None:
    if seconds == NAP_SECONDS:
        write_down(number)
    await asyncio.sleep(seconds)


nap = app.job(timeout=TIMEOUT_SECONDS)(async_nap if "async def" in VARIANT else sync_nap)
callback = app.job(harness.call_back)


@app.job
def leaky(number: int) -> None:
    leaked.append(b"x" * LEAKED_BYTES)
    write_down(number)


def wait_for_starts(count: int) -> list[float]:
    while (text := (FOLDER / "journal").read_text()).count("\n") < count:
        time.sleep(NAP_SECONDS)
    starts = [line.split() for line in text.splitlines()]
    if len({number for _, number in starts}) < len(starts):
        raise SystemExit("A healthy job ran twice.")
    return sorted(float(at) for at, _ in starts)


def greet() -> None:
    harness.greet(callback.enqueue)


def hang() -> None:
    naps = [
        FOREVER if "1% time out" in VARIANT and number % 100 == 50 else NAP_SECONDS for number in range(JOBS)
    ]
    app.enqueue_many(map(nap.bind, range(JOBS), naps, strict=True))
    starts = wait_for_starts(naps.count(NAP_SECONDS))
    report("drain-rate", len(starts) / (starts[-1] + NAP_SECONDS - starts[0]))


def leak() -> None:
    app.enqueue_many(map(leaky.bind, range(JOBS)))
    wait_for_starts(JOBS)


if __name__ == "__main__":
    harness.main(greet, hang, leak)
