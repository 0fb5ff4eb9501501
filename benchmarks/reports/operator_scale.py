"""What the operator needs for 500 and for 5,000 resources.

One operator process with the chart's RBAC runs against a real API server and Valkey on this machine. No
pod runs. The resources are spread over ten namespaces at both sizes, so each namespace grows tenfold too. A
fifth are autoscaled Queues with their Deployments, two fifths are Batches, of which half wait for a worker
and half are complete, and two fifths are Schedules that are not due.

At each size, once every status is written:
- Restart is the time from starting the process until it has reconciled every resource once. Reconciling is
  the part of that after it has listed them and taken the Lease.
- Memory is the greatest resident size of the process that first reconciled them, or of the restarted one.
- Writes and CPU are taken over ten quiet seconds. The API server counts the writes, leaving out Leases and
  counting those that change nothing.
- Wake is the time from a job being due on a pool at zero until its Deployment has a replica. Half of the jobs
  are new, and half were delayed.
"""

import asyncio
import random
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from rich.console import Console

from benchmarks import tables
from dev.chart import ManagedValkey, Operator, api_writes, install
from dev.processes import wait_until
from dev.servers import ApiServer
from towline.model.plans import Call, Route
from towline.store import Store
from towline_operator.cluster import BATCHES, DEPLOYMENTS, QUEUES, SCHEDULES
from towline_operator.desired.secret import with_credentials
from towline_operator.kube import Json, Kind, Kube

TITLE = "The operator with many resources"

SIZES, QUICK_SIZES = (500, 5000), (100, 1000)
NAMESPACES = [f"team-{number}" for number in range(10)]
QUIET_SECONDS, QUICK_QUIET_SECONDS = 10, 2
MOST_GROWTH, MOST_MEBIBYTES, MOST_WAKE_SECONDS = 12, 250, 1

Resource = tuple[Kind, Json]


@dataclass(frozen=True)
class Testbed:
    """A real API server and Valkey, with no operator yet."""

    folder: Path
    api_server: ApiServer
    valkey: ManagedValkey
    kubeconfig: Path

    def operator(self) -> Operator:
        return Operator(self.kubeconfig, self.folder, self.valkey)

    def store(self, namespace: str, *, blocking: bool = False) -> Store:
        url = with_credentials(self.valkey.url, "default", self.valkey.password)
        return Store.open(url, namespace, blocking=blocking)

    def create(self, resources: Iterable[Resource]) -> None:
        async def create_all() -> None:
            async with aclosing(await Kube.connect(str(self.api_server.kubeconfig))) as kube:
                await asyncio.gather(*(kube.create(kind, body) for kind, body in resources))

        asyncio.run(create_all())

    def writes(self) -> int:
        writes = api_writes(self.api_server.kubectl)
        return writes.total() - writes["leases"]


@contextmanager
def local_testbed() -> Iterator[Testbed]:
    with TemporaryDirectory(prefix="towline-bench-") as temporary:
        folder = Path(temporary)
        with (
            ApiServer(folder) as api_server,
            ManagedValkey(folder, appendonly="yes", appendfsync="always") as valkey,
        ):
            yield Testbed(folder, api_server, valkey, install(api_server))


def resource(kind: Kind, namespace: str, name: str, **spec: object) -> Resource:
    return kind, {"metadata": {"namespace": namespace, "name": name}, "spec": spec}


@dataclass(frozen=True)
class Figures:
    restart: float
    reconciling: float
    mebibytes: float
    writes: int
    cpu_percent: float
    wakes: list[float]


def run(console: Console, quick: bool) -> None:
    sizes, figures = QUICK_SIZES if quick else SIZES, []
    with local_testbed() as testbed, testbed.operator() as operator:
        for namespace in NAMESPACES:
            testbed.api_server.kubectl("create", "namespace", namespace)
        for start, size in zip((0, *sizes), sizes, strict=False):
            testbed.create(resources(range(start // 5, size // 5)))
            await_statuses(testbed, size)
            figures.append(measure(testbed, operator, QUICK_QUIET_SECONDS if quick else QUIET_SECONDS))

    headings = "Resources", "Restart, s", "Reconciling, s", "Memory, MiB", "Idle CPU, %", "Writes", "Wake, s"
    table = tables.markdown_table([], headings)
    for size, it in zip(sizes, figures, strict=True):
        numbers = map(tables.number, (it.restart, it.reconciling, it.mebibytes, it.cpu_percent, it.writes))
        table.add_row(f"{size:,}", *numbers, tables.median_and_range(it.wakes))
    console.print(table)

    small, large = figures
    table = tables.markdown_table([""], ["This run", "Target", "Verdict"])
    for name, value, bound, unit in (
        ("Growth of the restart", large.restart / small.restart, MOST_GROWTH, "x"),
        ("Growth of reconciling alone", large.reconciling / small.reconciling, MOST_GROWTH, "x"),
        ("Memory", large.mebibytes, MOST_MEBIBYTES, " MiB"),
        ("Writes while nothing changes", small.writes + large.writes, 0, ""),
        ("Slowest wake", max(small.wakes + large.wakes), MOST_WAKE_SECONDS, " s"),
    ):
        table.add_row(
            name, tables.number(value) + unit, *tables.verdict(value, bound, more_is_better=False, unit=unit)
        )
    console.print(table)


def resources(numbers: range) -> Iterator[Resource]:
    """Five for each number. The work goes to each namespace's first pool, and the others sleep."""
    template = {"spec": {"containers": [{"name": "worker", "image": "shop:1"}]}}
    job = {"job": "import_rows", "args": {"path": "customers.csv"}}
    autoscale = {"maxWorkers": 5, "idleSeconds": 3600}
    for number in numbers:
        index, place = divmod(number, len(NAMESPACES))
        namespace = NAMESPACES[place]
        yield resource(
            QUEUES, namespace, f"pool-{index}", app="shop:app", template=template, autoscale=autoscale
        )
        yield resource(BATCHES, namespace, f"waiting-{index}", queue="pool-0", jobs=[job] * 10)
        yield resource(BATCHES, namespace, f"complete-{index}", queue="pool-0", jobs=[])
        for name in ("report", "tidy"):
            yield resource(
                SCHEDULES, namespace, f"{name}-{index}", queue="pool-0", cron="0 0 29 2 *", run=job
            )


def await_statuses(testbed: Testbed, size: int) -> None:
    def is_quiet() -> bool:
        before = testbed.writes()
        time.sleep(2)
        return testbed.writes() == before

    wait_until(is_quiet, "the operator to stop writing", timeout=900)
    table = testbed.api_server.kubectl("get", "queues,batches,schedules", "--all-namespaces", "--no-headers")
    settled = len(re.findall(r"\b(ScaledToZero|WorkersStarting|Running|Complete|Scheduled)\b", table))
    if settled != size:
        raise RuntimeError(f"Only {settled} of {size} resources have the status that they should.")


def measure(testbed: Testbed, operator: Operator, quiet_seconds: float) -> Figures:
    def caught_up() -> list[str]:
        return re.findall(r"Caught up with every resource in ([\d.]+) s", operator.log.read_text())

    first_peak, earlier = peak_mebibytes(operator), len(caught_up())
    operator.stop()
    started = time.monotonic()
    operator.start()
    (reconciling,) = operator.wait_until(lambda: caught_up()[earlier:], "it to catch up", timeout=300)
    restart = time.monotonic() - started

    time.sleep(2)  # The first poll of each namespace wakes its resources once more.
    process, before = psutil.Process(operator.pid), testbed.writes()
    cpu_percent = process.cpu_percent(quiet_seconds)
    writes = testbed.writes() - before
    wakes = asyncio.run(time_wakes(testbed))
    return Figures(
        restart, float(reconciling), max(first_peak, peak_mebibytes(operator)), writes, cpu_percent, wakes
    )


def peak_mebibytes(operator: Operator) -> float:
    status = Path(f"/proc/{operator.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) / 1024


async def time_wakes(testbed: Testbed) -> list[float]:
    async with aclosing(await Kube.connect(str(testbed.api_server.kubeconfig))) as kube:

        async def time_wake(namespace: str, delay: float) -> float:
            pools = [it async for page in kube.pages(DEPLOYMENTS, namespace) for it in page.items]
            name = next(it["metadata"]["name"] for it in pools if not it["spec"]["replicas"])
            await asyncio.sleep(random.random() * 0.3)  # Or each trial would keep step with the operator.
            due = time.monotonic() + delay
            route = Route(name.removesuffix("-workers"), delay=delay or None)
            await testbed.store(namespace).intake.enqueue([Call("noop", route=route)])
            await asyncio.sleep(delay)
            while not (await kube.get(DEPLOYMENTS, namespace, name) or {})["spec"]["replicas"]:
                await asyncio.sleep(0.02)
            return time.monotonic() - due

        return [await time_wake(namespace, number % 2 * 0.5) for number, namespace in enumerate(NAMESPACES)]
