"""The `towline` command. Each command parses, calls and prints, and imports what it needs only when run."""

import sys

import cyclopts

from towline.cli import sql, worker
from towline.errors import TowlineError

cli = cyclopts.App(name="towline", help="Run and steer Towline's job queues.")
cli.command(worker.worker)
cli.command(sql.sql)


def main() -> None:
    try:
        cli()
    except (TowlineError, ValueError) as error:
        sys.exit(f"towline: {error}")
