"""The example's manifest as people save and paste it: the same jobs run, or the message names the cause."""

import os
import sys
from pathlib import Path

import pytest

from dev.tools import ROOT
from tests.cli.processes import started

TEXT = "Bië 冬美 👨‍🔧"
EXAMPLE = (
    (ROOT / "examples/csv_import/batch.yaml")
    .read_text()
    .replace("path: customers.csv}\n      range", f"country: {TEXT}}}\n      range")
    .replace("last: 100000", "last: 600")
    .replace("mark_complete", "record")
    .replace("path: customers.csv", "value: done")
)
RUN = "run", "--app=shop_jobs:app"

SAME = {
    "as it is": EXAMPLE.encode(),
    "crlf": EXAMPLE.replace("\n", "\r\n").encode(),
    "cr": EXAMPLE.replace("\n", "\r").encode(),
    "mixed line ends": EXAMPLE.replace("\n", "\r\n", 5).encode(),
    "bom": EXAMPLE.encode("utf-8-sig"),
    "utf-16": EXAMPLE.encode("utf-16"),
    "no final newline": EXAMPLE.rstrip().encode(),
    "spaces and blank lines": EXAMPLE.replace("\n", "  \n \n").encode(),
    "comments": EXAMPLE.replace("\n", " # why\n").encode(),
    "separators": f"---\n{EXAMPLE}---\n".encode(),
}
REFUSED = {
    "code fence": f"```yaml\n{EXAMPLE}```\n",
    "no-break space": EXAMPLE.replace("kind: ", "kind:\xa0"),
    "not tabs": EXAMPLE.replace("  name:", "\tname:"),
    "end in CR": f"{EXAMPLE}---\n{EXAMPLE}".replace("\n", "\r"),
    'Did you mean "Batch"?': EXAMPLE.replace("kind: Batch", "kind: BATCH"),
    "The choices are: Batch": EXAMPLE.replace("kind: Batch", "kind: \uff22\uff41\uff54\uff43\uff48"),
    "Remove the quotes": EXAMPLE.replace("size: 500", 'size: "500"'),
    "metadata.name: It is required": EXAMPLE.replace("import-customers", ""),
    "lowercase letters": EXAMPLE.replace("import-customers", TEXT),
}


@pytest.mark.parametrize("variant", SAME)
def test_the_same_jobs_run(towline, variant):
    file = Path("Загрузки (1).YAML")
    file.write_bytes(SAME[variant])

    assert towline("validate", "--strict", file).code == towline(*RUN, file).code == 0
    assert sys.modules["shop_jobs"].ran == [(TEXT, 1, 500), (TEXT, 501, 600), "done"]


@pytest.mark.parametrize("cause", REFUSED)
def test_the_message_names_the_cause(towline, cause):
    validated, ran = (towline(*command, "-", stdin=REFUSED[cause]) for command in (["validate"], RUN))

    assert validated.code == ran.code == 1
    assert cause in validated.out
    assert cause in ran.err


def test_an_ascii_locale_gets_escapes():
    Path("batch.yaml").write_bytes(REFUSED["lowercase letters"].encode())
    os.environ.update(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")

    with started("validate", "batch.yaml") as process:
        printed, complaints = process.communicate()

    assert (process.returncode, complaints) == (1, "")
    assert "Bi\\xeb \\u51ac" in printed
