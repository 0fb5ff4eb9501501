"""The jobs that the manual's commands speak of."""

import os
import time

import towline
from towline.middleware import WithoutOverlapping

app = towline.App()
RATES = {"EUR": 1.0} | ({"NOK": 0.085} if "FIXED" in os.environ else {})


@app.job
def convert(currency: str) -> None:
    print(100 * RATES[currency])


@app.job(middleware=[WithoutOverlapping("ledger")])
def export(first: int, last: int) -> None:
    while True:
        towline.current().checkpoint()
        time.sleep(0.1)


@app.job
def import_rows(import_id: int, first: int, last: int) -> None: ...


@app.job
def thumbnail(path: str) -> None: ...


@app.job
def mark_complete(import_id: int) -> None: ...


@app.job
def send_report() -> None: ...
