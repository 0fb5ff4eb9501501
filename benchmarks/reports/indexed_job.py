"""A Batch on a running pool against Kubernetes' own way to work through a list: a pod for each item."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from rich.console import Console

from benchmarks import tables
from benchmarks.contestants import PROGRAMS
from dev.chart import helm_release
from dev.kubectl import Kubectl
from dev.tools import ROOT

TITLE = "From `kubectl apply` to `Complete`"

ITEMS = 200
QUICK_ITEMS = 16
AT_ONCE = 8
ROUNDS = 3
TARGET = 50
IMAGE = "towline:dev"
CRDS = ROOT / "crds"

Manifest = dict[str, Any]


def run(console: Console, quick: bool) -> None:
    if not (kubeconfig := os.environ.get("E2E_KUBECONFIG")):
        console.print("Left out: it needs a cluster, and E2E_KUBECONFIG names none.\n")
        return
    cluster = Kubectl(Path(kubeconfig))
    if cluster("get", "--ignore-not-found", "--filename", CRDS):
        console.print("Left out: this cluster has Towline's CRDs, and the run ends by deleting them.\n")
        return

    items, rounds = (QUICK_ITEMS, 1) if quick else (ITEMS, ROUNDS)
    with running_pool(cluster) as kubectl:
        ours = [seconds_to_complete(kubectl, batch(f"round-{number}", items)) for number in range(rounds)]
        theirs = seconds_to_complete(kubectl, indexed_job(items))

    ratio = theirs / median(ours)
    table = tables.markdown_table([""], ["Items", "Seconds", "This run", "Target", "Verdict"])
    judged = tables.verdict(ratio, TARGET, more_is_better=True, unit="x")
    table.add_row("Towline", str(items), tables.median_and_range(ours), f"{tables.number(ratio)}x", *judged)
    table.add_row("Indexed Job", str(items), tables.number(theirs))
    console.print(table)


def seconds_to_complete(kubectl: Kubectl, manifest: Manifest) -> float:
    started = time.monotonic()
    name = kubectl.apply(manifest, "--output=name").strip()
    kubectl("wait", "--for=condition=Complete", name, "--timeout=10m")
    return time.monotonic() - started


@contextmanager
def running_pool(cluster: Kubectl) -> Iterator[Kubectl]:
    """Install the chart and one worker in a new namespace, and leave nothing of them behind."""
    kubectl = cluster.within(f"towline-bench-{secrets.token_hex(2)}")
    with ExitStack() as cleanup:
        kubectl("create", "namespace", kubectl.namespace)
        cleanup.callback(kubectl, "delete", "namespace", kubectl.namespace, "--wait=false")
        cleanup.callback(kubectl, "delete", "--ignore-not-found", "--filename", CRDS)
        cleanup.callback(kubectl.helm, "uninstall", "towline", "--ignore-not-found")
        helm_release(kubectl, "install", "--wait", "--timeout=3m")
        kubectl("create", "configmap", "code", "--from-file", PROGRAMS / "pool_jobs.py")
        kubectl.apply(queue())
        seconds_to_complete(kubectl, batch("warm-up", AT_ONCE))
        yield kubectl


def queue() -> Manifest:
    worker = {"name": "worker", "image": IMAGE, "volumeMounts": [{"name": "code", "mountPath": "/app"}]}
    pod = {"containers": [worker], "volumes": [{"name": "code", "configMap": {"name": "code"}}]}
    return resource("Queue", "pool", app="pool_jobs:app", concurrency=AT_ONCE, template={"spec": pod})


def batch(name: str, items: int) -> Manifest:
    jobs = [{"job": "noop", "range": {"first": 1, "last": items, "size": 1}}]
    return resource("Batch", name, queue="pool", jobs=jobs)


def indexed_job(items: int) -> Manifest:
    container = {"name": "item", "image": IMAGE, "command": ["python", "-c", "pass"]}
    return resource(
        "Job",
        "indexed",
        api="batch/v1",
        completionMode="Indexed",
        completions=items,
        parallelism=AT_ONCE,
        template={"spec": {"restartPolicy": "Never", "containers": [container]}},
    )


def resource(kind: str, name: str, *, api: str = "towline.dev/v1alpha1", **spec: object) -> Manifest:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, "spec": spec}
