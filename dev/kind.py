"""A throwaway kind cluster that holds the images of the end-to-end tests. It needs Docker."""

import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dev.kubectl import Kubectl
from dev.tools import ROOT, program

IMAGES = {"towline:dev": ROOT, "csv-import:dev": ROOT / "examples/csv_import"}


@contextmanager
def kind_cluster(kubeconfig: Path) -> Iterator[Kubectl]:
    kind = program("kind")
    name = f"--name=towline-{secrets.token_hex(3)}"
    for tag, context in IMAGES.items():
        subprocess.run(["docker", "build", "--tag", tag, context], check=True)
    try:
        subprocess.run([kind, "create", "cluster", name, "--kubeconfig", kubeconfig, "--wait=2m"], check=True)
        subprocess.run([kind, "load", "docker-image", name, *IMAGES], check=True)
        yield Kubectl(kubeconfig)
    finally:
        subprocess.run([kind, "delete", "cluster", name, "--kubeconfig", kubeconfig], check=True)
