"""The two installations that take the faults: the chart's, and one behind Sentinel."""

import re
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import redis

from chaos.orders import QUEUE, SCHEDULES
from dev.chart import CHART, ManagedValkey, Operator, install
from dev.processes import wait_until
from dev.proxy import Proxy
from dev.resources import external_queue, schedule
from dev.servers import ApiServer, Sentinel, Valkey
from dev.team import Team
from towline.model.records import ScheduleStatus
from towline.store import Store, run_sync

LONGEST_WAIT = 120  # seconds, for anything that should come about by itself
MAX_MEMORY = "1gb"
REPLY_TIMEOUT = 2  # seconds: short enough that one silent connection does not cost a worker its claims


def chart_settings() -> dict[str, Any]:
    """The options with a fixed value among those that the chart starts Valkey with."""
    script = (CHART / "files/start-valkey.sh").read_text()
    options = dict(re.findall(r"^\s+--([\w-]+) ([^$\s]+)(?: \\)?$", script, re.MULTILINE))
    del options["aclfile"]
    return {name.replace("-", "_"): value for name, value in options.items()} | {"maxmemory": MAX_MEMORY}


class Topology(ABC):
    url: str
    namespace: str

    @abstractmethod
    def admin(self) -> redis.Redis:
        """A client of the primary, with every right."""

    @abstractmethod
    def route(self) -> tuple[str, Proxy | None]:
        """A URL for one more client, and the proxy that it leads through."""

    def store(self, timeout: float = LONGEST_WAIT) -> Store:
        return Store.open(self.url, self.namespace, blocking=True, timeout=timeout)

    def is_steady(self) -> bool:
        """Whether it is ready for the next fault."""
        return True

    def end_schedules(self) -> dict[str, ScheduleStatus]:
        """Stops all ticks, and returns the last status of each schedule."""
        return {}

    def uninstall(self) -> None:
        """Deletes the resources. Call it once the workers have stopped."""
        return


class Chart(Topology):
    """One Valkey that writes each change to disk, two operators, and a namespace with a limited user."""

    def __init__(self, folder: Path, running: ExitStack) -> None:
        self._running = running
        self.proxies: list[Proxy] = []
        self.valkey = running.enter_context(ManagedValkey(folder, **chart_settings()))
        api_server = running.enter_context(ApiServer(folder / "api-server"))
        kubeconfig = install(api_server)
        self.operators_proxy = self._new_proxy()
        self.operators = [
            running.enter_context(
                Operator(kubeconfig, folder, self.valkey, REDIS_URL=self.operators_proxy.url)
            )
            for _ in "ab"
        ]
        self._kubectl = api_server.kubectl.within("towline")
        self._team = Team(api_server, folder)
        self._team.apply(external_queue(QUEUE))
        self._team.kubectl("wait", "--for=condition=Ready", f"queue/{QUEUE}", f"--timeout={LONGEST_WAIT}s")
        self._secret_url: str = self._team.environment()["TOWLINE_URL"]
        self.url, self.namespace = self._url_at(self.valkey.port), self._team.namespace
        for name in SCHEDULES:
            run = {"job": "tick", "args": {"name": name}}
            self._team.apply(schedule(name, queue=QUEUE, run=run, catchUp="All", withoutOverlapping=False))

    def admin(self) -> redis.Redis:
        return redis.Redis("127.0.0.1", self.valkey.port, password=self.valkey.password)

    def route(self) -> tuple[str, Proxy]:
        proxy = self._new_proxy()
        return f"{self._url_at(proxy.port)}?socket_timeout={REPLY_TIMEOUT}", proxy

    def leader(self) -> Operator | None:
        """The operator that holds the Lease, or that held it last."""
        holder = self._kubectl.get("lease/towline")["spec"].get("holderIdentity")
        return next((each for each in self.operators if f"Leading as {holder}" in each.log.read_text()), None)

    def end_schedules(self) -> dict[str, ScheduleStatus]:
        ids = {name: self._team.get(f"schedule/{name}")["metadata"]["uid"] for name in SCHEDULES}
        for name in SCHEDULES:
            self._team.edit(f"schedule/{name}", suspend=True)
        for name in SCHEDULES:
            suspended = '--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=Suspended'
            self._team.kubectl("wait", suspended, f"schedule/{name}", f"--timeout={LONGEST_WAIT}s")
        statuses = run_sync(self.store().schedules.statuses(list(ids.values())))
        return {name: statuses[uid] for name, uid in ids.items()}

    def uninstall(self) -> None:
        store = self.store()

        def is_forgotten() -> bool:
            queue = run_sync(store.queues.statuses([QUEUE]))[QUEUE]
            return not (queue.max_pending or run_sync(store.schedules.owners()))

        self._team.kubectl("delete", "towline", "--all")
        with suppress(TimeoutError):  # Then their keys show as leaks.
            wait_until(is_forgotten, "the operator to clean up", timeout=LONGEST_WAIT)
        for operator in self.operators:
            operator.kill()

    def _new_proxy(self) -> Proxy:
        self.proxies.append(self._running.enter_context(Proxy(self.valkey.port)))
        return self.proxies[-1]

    def _url_at(self, port: int) -> str:
        return self._secret_url.replace(f"127.0.0.1:{self.operators_proxy.port}", f"127.0.0.1:{port}")


class Replicated(Topology):
    """A primary and a replica, with the chart's settings, and a Sentinel."""

    namespace = "chaos"

    def __init__(self, folder: Path, running: ExitStack) -> None:
        settings = {**chart_settings(), "repl_diskless_sync_delay": 0}
        self.primary = running.enter_context(Valkey(folder / "first", **settings))
        self.replica = running.enter_context(Valkey(folder / "second", **settings))
        with redis.from_url(self.replica.url) as replica:
            replica.replicaof("127.0.0.1", self.primary.port)
        wait_until(self.is_in_step, "the replica", timeout=LONGEST_WAIT)
        self.sentinel = running.enter_context(Sentinel(folder / "sentinel", self.primary))
        self.url = self.sentinel.url
        self.set_down_after(
            LONGEST_WAIT
        )  # A busy machine must not cause a failover that no fault accounts for.

    def admin(self) -> redis.Redis:
        return redis.Redis("127.0.0.1", self.primary.port)

    def route(self) -> tuple[str, None]:
        return self.url, None

    def is_steady(self) -> bool:
        return self.sentinel.can_fail_over()

    def set_down_after(self, seconds: int) -> None:
        self.tell_sentinel("SET", "down-after-milliseconds", 1000 * seconds)

    def tell_sentinel(self, command: str, *arguments: str | int) -> None:
        with redis.Redis("127.0.0.1", self.sentinel.port) as sentinel:
            sentinel.execute_command("SENTINEL", command, "jobs", *arguments)

    def is_in_step(self) -> bool:
        with suppress(redis.ConnectionError), redis.from_url(self.replica.url) as replica:
            return bool(replica.info("replication").get("master_link_status") == "up")
        return False
