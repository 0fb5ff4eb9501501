"""Earlier releases, taken from this repository's history, for the tests of an upgrade."""

import fcntl
import subprocess
import sys
from pathlib import Path

from dev.tools import ROOT, TOOLS, script

COMMITS = {"0.1.0": "c6a632e"}


def source(version: str) -> Path:
    """Its whole tree, with the package installed in the folder `installed`."""
    folder = TOOLS / f"towline-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed/bin/towline").exists():
            archive = subprocess.check_output(["git", "archive", COMMITS[version]], cwd=ROOT)
            subprocess.run(["tar", "--extract"], input=archive, cwd=folder, check=True)
            install = [
                "pip",
                "install",
                "--quiet",
                "--no-deps",
                "--python",
                sys.executable,
                "--target=installed",
                ".",
            ]
            subprocess.run([script("uv"), *install], cwd=folder, check=True)
    return folder


def environment(version: str) -> dict[str, str]:
    """With these variables, a Python process imports that release."""
    return {"PYTHONPATH": str(source(version) / "installed")}
