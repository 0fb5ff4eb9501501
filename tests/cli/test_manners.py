"""What holds for every command: help, exit codes, and text that stays text."""

import os
import re
import subprocess
import sys

import pytest

from dev.processes import free_port
from dev.resources import batch
from towline import Batch, Fail
from towline.cli import output
from towline.cli.progress import Pace

COMMANDS = [
    "run",
    "validate",
    "wait",
    "status",
    "enqueue",
    "pause",
    "resume",
    "interrupt",
    "restart",
    "worker",
]
HOSTILE = "[bold red]a[/] :smile: \x1b[2J\x1b]0;title\x07\x9b\r\u202e\nID forged"


@pytest.mark.parametrize(
    "command", [*COMMANDS, "failed list", "failed show", "failed retry", "failed forget"]
)
def test_each_command_has_help_with_the_exit_codes(towline, command):
    os.environ["TOWLINE_URL"] = "redis://:hunter2@127.0.0.1"

    result = towline(*command.split(), "--help")

    assert result.code == 0
    assert result.out.startswith(f"Usage: towline {command}")
    assert "Exit codes" in result.out
    assert "hunter2" not in result.out


def test_help_imports_nothing_heavy():
    code = "import sys, towline.cli as cli; cli.execute(['--help']); print(*sys.modules, file=sys.stderr)"

    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr

    assert not {"redis", "pydantic", "yaml", "sqlalchemy", "markdown_it", "fakeredis"} & set(imported.split())


@pytest.mark.parametrize(
    ("arguments", "code", "complaint"),
    [
        ("stauts", 2, 'Did you mean "status"?'),
        ("status --limit=many", 2, "--limit"),
        ("status --limit=0", 2, "--limit"),
        ("status --url=memory://", 2, "inside one process"),
        ("status --url=redis://:hunter2@127.0.0.1:port", 1, "cannot be read"),
        ("status redis://:hunter2@127.0.0.1", 2, "See --help"),
        ("status --url=redis://127.0.0.1 --context=a", 2, "only one"),
        ("status --namespace=", 2, "--namespace is empty"),
        ("wait import", 2, "batch/NAME"),
        ("wait batch/a --timeout=soon", 2, "1h30m"),
        ("run a.yaml", 2, "--app"),
    ],
)
def test_a_mistake_gets_one_line(towline, arguments, code, complaint):
    result = towline(*arguments.split())

    assert (result.code, result.out) == (code, "")
    assert complaint in result.err
    assert result.err.count("\n") == 1
    assert "hunter2" not in result.err


@pytest.mark.parametrize(
    "command",
    [
        "jobs list --text",
        "jobs cancel",
        "failed retry",
        "groups delete",
        "schedules delete",
        "schedules history",
        "purge default --yes --job",
    ],
)
def test_a_word_that_is_not_utf_8_is_named(towline, note, command):
    note.enqueue(1)

    result = towline(*command.split(), os.fsdecode("café".encode("latin-1")))

    assert result.code == 1
    assert re.search(r"\w+=.*caf\\udce9.* is not UTF-8", result.err)


def test_a_redis_that_is_away_or_refuses_exits_with_4(towline, app):
    os.environ["TOWLINE_URL"] = os.environ["TOWLINE_URL"].replace("secret", "hunter2")

    for result in towline("status"), towline("status", f"--url=redis://:hunter2@127.0.0.1:{free_port()}"):
        assert result.code == 4
        assert "hunter2" not in result.err


def test_a_users_text_stays_text(towline, app, write):
    results = []

    @app.job
    def hostile(text: str):
        results.append(towline("status"))
        raise Fail(text)

    app.enqueue(Batch([hostile.bind(HOSTILE)], name="[bold red]a[/]"))
    app.drain()
    job_id = app.failed.list()[0].failure.id
    results += towline("failed"), towline("failed", "show", job_id), towline("failed", "--json")
    results.append(towline("validate", write(batch(**{HOSTILE: 1}))))
    results.append(
        towline("run", "--app=shop_jobs:app", write(batch("b", {"job": "reject", "args": {"why": HOSTILE}})))
    )

    for result in results:
        assert "[bold red]a[/] :smile:" in result.out
        assert result.out.replace("\n", "").isprintable()
        assert not set("\x1b\x07\x9b\r") & set(result.err)
        assert "\nID forged" not in result.out + result.err


def test_the_pace_gives_a_recent_rate_and_the_time_left():
    pace = Pace()

    assert pace.describe(0, 10_000, now=0) == ""
    assert pace.describe(1000, 10_000, now=10) == ", 100/s, 1m30s left"
    pace.describe(2000, 10_000, now=60)
    assert pace.describe(2020, 10_000, now=100) == ", 0.5/s, 4h26m left"
    assert pace.describe(5, 10_000, now=101) == ""


def test_a_table_lines_up_wide_characters():
    assert output.table(["a", "b"], [["冬美", 1], [None, ""]]) == "A      B\n冬美   1\n-      -"
