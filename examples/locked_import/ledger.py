"""Import a CSV of payments into a summary that only one job may rewrite at a time."""

import csv
import json
from collections import Counter
from itertools import islice
from pathlib import Path

import towline
from towline.middleware import WithoutOverlapping

ROWS, CHUNK = 10_000, 50

app = towline.App()


@app.job(queue="imports", tries=5, backoff=[1, 5], middleware=[WithoutOverlapping("import:{import_id}")])
def import_payments(import_id: int, first: int, last: int) -> None:
    audit(import_id, f"start {first} attempt {towline.current().attempt}")
    with Path(f"payments-{import_id}.csv").open(newline="") as file:
        cents = sum(int(amount) for _, amount in islice(csv.reader(file), first - 1, last))
    # Two jobs that read this file at once would each lose the other's chunk.
    path = Path(f"summary-{import_id}.json")
    summary = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(summary | {str(first): cents}))
    audit(import_id, f"end {first}")


def audit(import_id: int, line: str) -> None:
    with Path(f"audit-{import_id}.log").open("a") as file:
        print(line, file=file)


def write_payments(path: Path) -> None:
    path.write_text("".join(f"{number},{number % 100}\n" for number in range(1, ROWS + 1)))


def start_import(import_id: int) -> towline.BatchHandle:
    chunks = [import_payments.bind(import_id, first, first + CHUNK - 1) for first in range(1, ROWS, CHUNK)]
    return app.enqueue(towline.Batch(chunks, name=f"payments:{import_id}"))


if __name__ == "__main__":
    write_payments(Path("payments-42.csv"))
    batch = start_import(42)
    app.drain()
    total = Counter(json.loads(Path("summary-42.json").read_text())).total()
    print(f"{batch.status().succeeded} chunks add up to {total} cents")
