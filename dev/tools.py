"""Pinned builds of the programs that development needs, fetched from conda-forge on first use."""

import asyncio
import fcntl
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"

# Each program, with the package and the version that hold it.
PINS = {
    "etcd": ("etcd", "3.4.16"),
    "helm": ("kubernetes-helm", "4.2.0"),
    "kind": ("kubernetes-kind", "0.31.0"),
    "kube-apiserver": ("kubernetes-server", "1.34.3"),
    "kubectl": ("kubernetes-client", "1.34.3"),
    "mysqld": ("mysql-server", "9.6.0"),
    "node": ("nodejs", "26.10.0"),
    "postgres": ("postgresql", "18.6"),
    "prometheus": ("prometheus", "2.34.0"),
    "pyright": ("pyright", "1.1.408"),
    "redis-server": ("redis-server", "8.8.0"),
    "selene": ("selene", "0.29.0"),
    "valkey-server": ("valkey-server", "9.1.0"),
}


def program(name: str, version: str | None = None) -> Path:
    """Return the path of a pinned program, installing it if this checkout lacks it."""
    package, pinned = PINS[name]
    version = version or pinned
    prefix = TOOLS / f"{package}-{version}"
    installed = prefix / ".installed"
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Parallel test processes all ask at once.
        if not installed.exists():
            with ThreadPoolExecutor() as thread:  # The caller's thread may have a running event loop.
                thread.submit(asyncio.run, install(f"{package}=={version}", prefix)).result()
            installed.touch()
    return prefix / "bin" / name


def script(name: str) -> Path:
    """Return the path of a command in this virtual environment, which need not be on the PATH."""
    return Path(sys.executable).with_name(name)


async def install(spec: str, prefix: Path) -> None:
    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    print(program(sys.argv[1]))
