"""How each queue is installed, filled and worked. Peers live in environments of their own."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from dev.tools import TOOLS, program, script

PROGRAMS = Path(__file__).parent / "programs"
PEERS = Path(__file__).parent / "peers"
CONCURRENCY = "32"


@dataclass(frozen=True)
class Contestant:
    fill: Sequence[str | Path]
    work: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=dict)


def towline() -> Contestant:
    return Contestant(
        fill=[sys.executable, "towline_jobs.py"],
        work=[
            script("towline"),
            "worker",
            "towline_jobs:app",
            "--queue=default",
            "--concurrency",
            CONCURRENCY,
        ],
    )


@cache
def bullmq() -> Contestant:
    node = program("node")
    home = shutil.copytree(PEERS / "bullmq", TOOLS / "peers/bullmq", dirs_exist_ok=True)
    path = f"{node.parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["npm", "ci", "--silent"], cwd=home, env={**os.environ, "PATH": path}, check=True)
    return Contestant(
        fill=[node, "bullmq_jobs.js", "fill"],
        work=[node, "bullmq_jobs.js", "work", CONCURRENCY],
        env={"NODE_PATH": str(home / "node_modules")},
    )


@cache
def taskiq() -> Contestant:
    scripts = _python_environment("taskiq")
    options = ["--workers=1", f"--max-async-tasks={CONCURRENCY}", "--log-level=WARNING"]
    return Contestant(
        fill=[scripts / "python", "taskiq_jobs.py"],
        work=[scripts / "taskiq", "worker", "taskiq_jobs:broker", *options],
    )


def _python_environment(peer: str) -> Path:
    """Install a peer for the interpreter that runs Towline, and return its folder of scripts."""
    home = TOOLS / "peers" / peer
    uv: list[str | Path] = [script("uv"), "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "sync", "--python", home, PEERS / peer / "requirements.txt"], check=True)
    return home / "bin"
