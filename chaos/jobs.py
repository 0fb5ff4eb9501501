"""The application that the workers run. Each job writes its start and its end to the journal."""

import asyncio
import functools
import os
import time
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import psutil

import towline
from chaos.journal import FOLDER_VARIABLE, Journal
from chaos.orders import QUEUE, RETRY_AFTER, token_of
from towline.middleware import WithoutOverlapping
from towline.worker.trees import is_alive

TIMEOUT, FOREVER = 1, 3600

app = towline.App()
job = functools.partial(app.job, queue=QUEUE)
journal = Journal("runs")


def recorded(name: str, index: int) -> AbstractContextManager[None]:
    running = towline.current()
    return journal.run(token_of(name, index), running.id, running.attempt)


def instant(name: str, first: int, last: int = 0) -> None:
    """Every job calls its index `first`, as a range does."""
    with recorded(name, first):
        pass


plain = job(name="plain")(instant)
delayed = job(name="delayed")(instant)
ranged = job(name="ranged")(instant)
callback = job(name="callback")(instant)
cancelled = job(name="cancelled")(instant)
purged = job(name="purged")(instant)


@job()
async def awaited(name: str, first: int) -> None:
    with recorded(name, first):
        await asyncio.sleep(0)


@job()
async def napping(name: str, first: int) -> None:
    """Keeps some slots busy, so that every fault meets a running job."""
    with recorded(name, first):
        await asyncio.sleep(0.3)


@job()
def slow(name: str, first: int) -> None:
    with recorded(name, first):
        time.sleep(RETRY_AFTER + 1)


@job(tries=2, backoff=0.1)
def retried(name: str, first: int) -> None:
    with recorded(name, first):
        if towline.current().attempt == 1:
            raise RuntimeError("The first try fails on purpose.")


@job(tries=2, timeout=TIMEOUT)
async def overrunning(name: str, first: int) -> None:
    with recorded(name, first):
        await asyncio.sleep(FOREVER if towline.current().attempt == 1 else 0)


@job(tries=2, timeout=TIMEOUT)
def stuck(name: str, first: int) -> None:
    """Its first try cannot be stopped, and its second must not overlap that."""
    holder = Path(os.environ[FOLDER_VARIABLE], f"{token_of(name, first)}.stuck")
    with recorded(name, first):
        if towline.current().attempt == 1:
            holder.write_text(str(os.getpid()))
            time.sleep(FOREVER)
        with suppress(psutil.NoSuchProcess):
            if is_alive(psutil.Process(int(holder.read_text()))):
                raise towline.Fail("Its first try still runs.")


@job(keep=3600)
def kept(name: str, first: int) -> tuple[int, float]:
    """Its result says which run gave it."""
    with recorded(name, first):
        return os.getpid(), time.monotonic()


@job()
def failing(name: str, first: int) -> None:
    with recorded(name, first):
        raise towline.Fail("It fails on purpose.")


@job(middleware=[WithoutOverlapping("{key}")])
def locked(name: str, first: int, key: int) -> None:
    with recorded(name, first):
        time.sleep(0.01)


@job(unique="{key}")
async def unique(name: str, first: int, key: int) -> None:
    with recorded(name, first):
        await asyncio.sleep(0.05)


@job()
def tick(name: str) -> None:
    scheduled_at = towline.current().scheduled_at
    assert scheduled_at
    instant(name, int(scheduled_at.timestamp()))
