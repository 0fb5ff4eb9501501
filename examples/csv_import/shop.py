"""Import a CSV of customers into SQLite, a chunk to a job."""

import csv
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import towline

SCHEMA = """
CREATE TABLE IF NOT EXISTS customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS imports (path TEXT PRIMARY KEY, completed_at TEXT NOT NULL);
"""

app = towline.App()


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(os.environ["SHOP_DATABASE"], timeout=30)) as database, database:
        yield database


@app.on_startup
def create_tables() -> None:
    with transaction() as database:
        database.executescript(SCHEMA)


@app.job(queue="imports", tries=3, backoff=[1, 5])
def import_rows(path: str, first: int, last: int) -> None:
    with Path(path).open(newline="", encoding="utf-8") as file:
        rows = list(islice(csv.reader(file), first, last + 1))  # Row 0 is the header.
    # A job runs again after a crash, so a second run must change nothing.
    with transaction() as database:
        database.executemany("INSERT OR REPLACE INTO customers VALUES (?, ?, ?)", rows)


@app.job(queue="imports", tries=3, backoff=[1, 5])
def mark_complete(path: str) -> None:
    with transaction() as database:
        database.execute("INSERT OR IGNORE INTO imports VALUES (?, datetime('now'))", [path])
