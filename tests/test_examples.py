"""The examples as programs, with no server."""

import subprocess
import sys

import pytest

from dev.tools import ROOT

BILLING = "alerted 9: the card for invoice 9 was declined\ncharged 9\nrendered 9\nemailed 9\n"


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("locked_import/ledger.py", "200 chunks add up to 495000 cents\n"),
        ("billing/billing.py", BILLING),
        ("reindex/catalogue.py", "rebuilding the index of product 7\n12 saves made 1 job\n"),
        ("stock_sync/stock.py", "syncing from page 1\nsynced\n"),
    ],
)
def test_it_prints_its_result(script, output, tmp_path):
    argv = [sys.executable, ROOT / "examples" / script]

    assert subprocess.check_output(argv, cwd=tmp_path, env={"TOWLINE_URL": "memory://"}, text=True) == output
