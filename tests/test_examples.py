"""The examples as programs, with no server."""

import re
import subprocess
import sys

import pytest

from dev.tools import ROOT, program, script

BILLING = "alerted 9: the card for invoice 9 was declined\ncharged 9\nrendered 9\nemailed 9\n"


@pytest.mark.parametrize(
    ("file", "output"),
    [
        ("locked_import/ledger.py", "200 chunks add up to 495000 cents\n"),
        ("billing/billing.py", BILLING),
        ("images/images.py", "fetched the picture for small.pgm\nP2 # light, wide\n2 1 255 200 10\n"),
        ("word_count/words.py", "the 3000, line 2000\n"),
        ("reindex/catalogue.py", "rebuilding the index of product 7\n12 saves made 1 job\n"),
        ("stock_sync/stock.py", "syncing from page 1\nsynced\n"),
    ],
)
def test_it_prints_its_result(file, output, tmp_path):
    argv = [sys.executable, ROOT / "examples" / file]

    assert subprocess.check_output(argv, cwd=tmp_path, env={"TOWLINE_URL": "memory://"}, text=True) == output


WRONG_EDGES = """
from images import *

page, tags = fetch.bind("url"), classify.bind(Image(rows=[]))
publish.bind("path", page.output, tags.output)
resize.bind(tags.output)
resize.bind(towline.outputs([page]))
publish.bind("path", page.output, tags.after(page).output)
"""


@pytest.mark.slow
def test_mypy_finds_a_wrong_edge(tmp_path):
    (tmp_path / "edges.py").write_text(WRONG_EDGES)
    argv = [
        script("mypy"),
        "--config-file=",
        "--follow-imports=silent",
        f"--cache-dir={ROOT}/.mypy_cache",
        tmp_path / "edges.py",
    ]

    found = subprocess.run(
        argv, cwd=ROOT, env={"MYPYPATH": "worker:examples/images"}, capture_output=True, text=True
    )

    assert re.findall(r'py:(\d+): error: .* type "(.*)"; expected "Image"', found.stdout) == [
        ("6", "list[str]"),
        ("7", "list[Image]"),
    ]
    assert "Found 2 errors" in found.stdout


@pytest.mark.slow
def test_pyright_finds_a_wrong_edge(tmp_path):
    (tmp_path / "edges.py").write_text(WRONG_EDGES)
    pyright = program("pyright")
    env = {
        "PATH": pyright.parent,
        "PYTHONPATH": f"{ROOT}/worker:{ROOT}/examples/images",
        "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1",  # or it looks for a newer release
    }

    found = subprocess.run(
        [pyright, "--pythonpath", sys.executable], cwd=tmp_path, env=env, capture_output=True, text=True
    )

    assert re.findall(r'py:(\d+):\d+ - error: .* type "(.*)" cannot .* type "Image"', found.stdout) == [
        ("6", "list[str]"),
        ("7", "list[Image]"),
    ]
    assert "\n2 errors," in found.stdout
