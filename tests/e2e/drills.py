"""Jobs for the end-to-end tests. They write what they do on a volume, where a killed pod cannot lose it."""

import json
import socket
import time
from pathlib import Path

import towline

DATA = Path("/data")

app = towline.App()


def note(journal, **entry):
    with (DATA / journal).open("a") as file:
        file.write(json.dumps({"pod": socket.gethostname(), **entry}) + "\n")


@app.job()
def record(journal: str, value: str | None):
    note(journal, value=value)


@app.job()
def reject(invoice: int):
    raise ValueError(f"invoice {invoice} has no customer")


@app.job()
def pass_gate(gate: str, first: int, last: int):
    """Stay running until the test opens the gate."""
    note(f"{gate}.started", job=first)
    while not (DATA / gate).exists():
        time.sleep(0.1)
    note(f"{gate}.ended", job=first)
