"""Make up the CSV to import: `python customers.py customers.csv`."""

import csv
import sys
from pathlib import Path

COUNT = 100_000
NAMES = ["Ada", "Björn", "Chidi", "Dolores", "O'Neill, Erin", "冬美"]


def rows() -> list[tuple[int, str, str]]:
    return [(n, NAMES[n % len(NAMES)], f"customer{n}@example.com") for n in range(1, COUNT + 1)]


def write(path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "name", "email"), *rows()])


if __name__ == "__main__":
    write(Path(sys.argv[1]))
