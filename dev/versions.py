"""Tests the library with the lowest dependencies that it allows. The other tests have the highest.

`python -m dev.versions [TEST ...]`. Other options go to pytest.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from dev.tools import ROOT, TOOLS, script

EXTRAS = "dashboard", "otel", "sql"  # the operator comes as an image, with its own pins
TEST_TOOLS = (
    *("pytest", "pytest-asyncio", "pytest-timeout", "pytest-xdist", "hypothesis", "py-rattler", "trustme"),
    *("django", "flask>=3", "httpx", "opentelemetry-sdk", "psycopg[binary]"),
)
# Those that lean most on a dependency, each beside its name.
TESTS = (
    "tests/runtime/store/test_transport.py",  # redis
    "tests/runtime/store/test_servers.py",
    "tests/runtime/store/test_credentials.py",
    "tests/runtime/behaviour/test_batches.py",  # fakeredis
    "tests/runtime/behaviour/test_arguments.py",  # pydantic
    "tests/runtime/behaviour/test_fidelity.py",
    "tests/manifests/test_plans.py",
    "tests/runtime/behaviour/test_tracing.py",  # opentelemetry
    # psutil and prometheus-client
    "tests/runtime/worker/test_observing.py::test_metrics_count_outcomes_and_crashes_under_a_few_labels",
    "tests/manifests/test_clocks.py",  # cronsim and tzdata
    "tests/cli/test_manners.py",  # cyclopts and rich
    "tests/cli/test_run.py::test_a_terminal_shows_progress_and_ctrl_c_ends_it_quietly",
    "tests/dashboard/test_access.py",  # fastapi, starlette and uvicorn
    "tests/dashboard/test_enqueueing.py",
    "tests/dashboard/test_pages.py",  # jinja2
    "tests/applications",  # sqlalchemy, and pytest
    "tests/outbox/test_taking.py::test_of_two_movers_that_found_the_same_rows_the_first_wins_each[postgres]",
    "tests/outbox/test_taking.py::test_an_id_is_never_reused[sqlite]",
)


def environment() -> Path:
    """Return the interpreter of a new environment."""
    home = TOOLS / "lowest-versions"
    pins = home / "pins.txt"
    extras = [f"--extra={extra}" for extra in EXTRAS]
    uv("venv", "--clear", "--python", sys.executable, home)
    # In two steps, since the test tools have no lower bounds.
    wanted = "--resolution=lowest-direct", *extras, "pyproject.toml"
    uv("pip", "compile", "--python", home, "--no-annotate", "--no-header", "--output-file", pins, *wanted)
    wanted = "--requirements", pins, "--editable", ".", *TEST_TOOLS
    uv("pip", "install", "--python", home, "--compile-bytecode", *wanted)
    print("The lowest versions:", *pins.read_text().split(), flush=True)
    return home / "bin/python"


def uv(*arguments: str | Path) -> None:
    subprocess.run([script("uv"), "--quiet", *arguments], cwd=ROOT, check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", default=TESTS)
    given, options = parser.parse_known_args()
    pytest = "-m", "pytest", "--quiet", "--numprocesses=3", "--dist=loadgroup", *options, *given.tests
    return subprocess.call([environment(), *pytest], cwd=ROOT)


if __name__ == "__main__":
    raise SystemExit(main())
