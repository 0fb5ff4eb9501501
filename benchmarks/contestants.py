"""How each queue is installed, filled and worked. Peers live in environments of their own."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from chaos.sabotage import Sabotage, copy_product
from dev.tools import TOOLS, program, script

PROGRAMS = Path(__file__).parent / "programs"
PEERS = Path(__file__).parent / "peers"
CONCURRENCY = "{slots}"  # the trial fills it in


@dataclass(frozen=True)
class Contestant:
    produce: Sequence[str | Path]
    """Takes one more word: the command to run, such as `fill`."""
    work: Sequence[str | Path] = ()
    env: Mapping[str, str] = field(default_factory=dict)


def towline() -> Contestant:
    return _towline("towline_jobs")


@cache
def towline_uncounted() -> Contestant:
    """A worker has no switch for its metrics, so this is a copy without the line that counts each job."""
    folder = TOOLS / "peers/towline-uncounted"
    shutil.rmtree(folder, ignore_errors=True)
    counting = "self.tallies.series[claim.queue, claim.job].successes.append(ran_for)"
    copy_product([Sabotage("", "worker/child/slots.py", counting, "pass", works=())], folder)
    return replace(towline(), env={**towline().env, "PYTHONPATH": str(folder)})


def towline_napping() -> Contestant:
    return _towline("towline_naps")


def towline_troubled() -> Contestant:
    return _towline("towline_troubles")


def towline_mixed() -> Contestant:
    return _towline("towline_mixed")


def bare_mixed() -> Contestant:
    return Contestant([sys.executable, "bare_mixed.py"], [sys.executable, "bare_mixed.py", "work"])


@cache
def bullmq(file: str = "bullmq_jobs.js") -> Contestant:
    node = program("node")
    home = shutil.copytree(PEERS / "bullmq", TOOLS / "peers/bullmq", dirs_exist_ok=True)
    path = f"{node.parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["npm", "ci", "--silent"], cwd=home, env={**os.environ, "PATH": path}, check=True)
    produce: list[str | Path] = [node, file]
    return Contestant(produce, [*produce, "work", CONCURRENCY], {"NODE_PATH": str(home / "node_modules")})


def bullmq_mixed() -> Contestant:
    return bullmq("bullmq_mixed.js")


@cache
def bullmq_python() -> Contestant:
    produce: list[str | Path] = [python_environment("bullmq-python") / "python", "bullmq_python_jobs.py"]
    return Contestant(produce, [*produce, "work", CONCURRENCY])


@cache
def celery(module: str = "celery_jobs", pool: str = "solo", concurrency: str = "1") -> Contestant:
    scripts = python_environment("celery")
    options = [
        f"--pool={pool}",
        f"--concurrency={concurrency}",
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    ]
    return Contestant(
        produce=[scripts / "python", f"{module}.py"],
        work=[scripts / "celery", f"--app={module}", "worker", *options],
    )


def celery_mixed() -> Contestant:
    return celery("celery_mixed", "gevent", CONCURRENCY)


@cache
def dramatiq() -> Contestant:
    return Contestant(produce=[python_environment("dramatiq") / "python", "dramatiq_jobs.py"])


@cache
def taskiq(module: str = "taskiq_jobs") -> Contestant:
    scripts = python_environment("taskiq")
    options = ["--workers=1", f"--max-async-tasks={CONCURRENCY}", "--log-level=WARNING"]
    return Contestant(
        produce=[scripts / "python", f"{module}.py"],
        work=[scripts / "taskiq", "worker", f"{module}:broker", *options],
    )


def taskiq_mixed() -> Contestant:
    return taskiq("taskiq_mixed")


def _towline(module: str) -> Contestant:
    return Contestant(
        produce=[sys.executable, f"{module}.py"],
        work=[script("towline"), "worker", f"{module}:app", "--concurrency", CONCURRENCY],
    )


def python_environment(peer: str) -> Path:
    """Install a peer for the interpreter that runs Towline, and return its folder of scripts."""
    home = TOOLS / "peers" / peer
    uv: list[str | Path] = [script("uv"), "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "sync", "--python", home, PEERS / peer / "requirements.txt"], check=True)
    return home / "bin"
