"""The application that the tests' workers load. Its jobs work in the worker's own folder."""

import asyncio
import os
from pathlib import Path

import towline

app = towline.App()


@app.job()
def record(journal: str, value: str | None) -> None:
    with Path(journal).open("a") as file:
        print(value, file=file)


@app.job()
def record_range(journal: str, first: int, last: int) -> None:
    record(journal, f"{first}-{last}")


@app.job()
async def wait_for(file: str) -> None:
    Path(f"{file}.awaited").touch()
    while not Path(file).exists():
        await asyncio.sleep(0.02)


@app.job()
def need(file: str) -> None:
    if not Path(file).exists():
        raise LookupError(f"no {file} 🐢\x85\x00")


@app.job()
def record_tick(journal: str) -> None:
    record(journal, f"{towline.current().scheduled_at.timestamp():.0f}")


@app.job()
def record_process(journal: str) -> None:
    record(journal, str(os.getppid()))


@app.job()
def record_limit(journal: str, limit: int | None = 10) -> None:
    record(journal, str(limit))
