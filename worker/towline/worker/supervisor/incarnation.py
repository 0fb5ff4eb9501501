"""One job process, from its start until it is dead. Its claims belong to this incarnation alone."""

import dataclasses
import math
import time

from towline.diagnostics.logs import logger
from towline.errors import TowlineError
from towline.execution.heartbeat import Heartbeat, pod_name
from towline.model import ids, wire
from towline.model.records import Trouble, WorkerInfo
from towline.store import Blame, HeartbeatReply, Store
from towline.worker.channel import Message
from towline.worker.settings import Settings
from towline.worker.supervisor.metrics import Metrics
from towline.worker.supervisor.process import ChildProcess
from towline.worker.table import SlotTable

SCAN_INTERVAL = 0.05
NEIGHBOUR_GRACE = 30  # for the other jobs, after a timeout
EXIT_GRACE = 5  # to settle and run the shutdown hooks


class AppFailed(TowlineError):
    """The application did not load."""


class Incarnation:
    def __init__(self, settings: Settings, table: SlotTable, instance: str, metrics: Metrics) -> None:
        self.worker = ids.new_id()
        self._stacks: dict[str, str] = {}  # where its timed-out jobs hung
        self.store: Store | None = None  # known once the application has said where its Redis is
        self.over = False
        self._settings = settings
        self._table = table
        self._metrics = metrics
        self._info = WorkerInfo(
            pod_name(),
            settings.queues,
            settings.concurrency,
            settings.pool,
            settings.revision,
            instance=instance,
            relays=settings.database is not None,
        )
        self._heartbeat: Heartbeat | None = None
        self._born_at = time.monotonic()
        self._last_restart: float | None = None  # the stamp of the last one from before this incarnation
        self._reply = self._obeyed = HeartbeatReply()
        self._kill_at = math.inf
        self._overdue: dict[str, float] = {}
        self._timed_out: set[str] = set()
        self._crashed = False
        self._child = ChildProcess(table)
        self._child.channel.send(
            "configure",
            worker=self.worker,
            instance=instance,
            log_format=settings.log_format,
            log_level=settings.log_level,
            app=settings.app,
            commands={name: dataclasses.asdict(command) for name, command in settings.commands.items()},
            queues=settings.queues,
            concurrency=settings.concurrency,
            window_strategy=settings.window_strategy,
        )

    @property
    def started(self) -> bool:
        return self._heartbeat is not None

    @property
    def stopping(self) -> bool:
        return self._kill_at < math.inf

    def start(self) -> None:
        """Lets a loaded child claim. Raises RedisError, and may then be called again."""
        assert self.store
        self._table.reset(self.worker)
        self._table.tick(time.monotonic())
        self._heartbeat = Heartbeat(
            self.store,
            self.worker,
            self._info,
            self._settings.retry_after,
            self._note_reply,
            self._table.longest_running,
        ).start()
        self._child.channel.send("start")
        logger.info("Taking jobs from %s, %d at once.", ", ".join(self._info.queues), self._info.concurrency)

    def stop(self, grace: float) -> None:
        if not self.stopping:
            self._child.channel.send("stop")
            self._say(dataclasses.replace(self._info, taking_jobs=False))
        self._kill_at = min(self._kill_at, time.monotonic() + grace)

    def drain(self) -> None:
        self.stop(max(self._settings.drain_seconds, 1))  # time to settle what has ended

    def report(self, trouble: Trouble | None) -> None:
        if trouble != self._info.trouble:
            self._say(dataclasses.replace(self._info, trouble=trouble))

    def watch(self) -> None:
        """Waits a moment for the child, and checks on it."""
        if message := self._child.next_message(SCAN_INTERVAL):
            self._hear(message)
        elif self._child.exit_code is not None:
            self._note_exit(self._child.exit_code)
        if self.over:
            return
        if self._heartbeat and self._heartbeat.lost:
            self._note_lost()
        elif time.monotonic() >= self._kill_at:
            self.over = True
        elif self.started:
            self._obey_signals()
            self._enforce_timeouts()

    def end(self) -> dict[str, Blame]:
        """Kills what is left, and says which jobs are to blame."""
        self._child.kill()
        if self._heartbeat:
            self._heartbeat.stop()
        crashed = {job: Blame(cause="Crash") for job in (self._table.running() if self._crashed else ())}
        return crashed | {
            job: Blame(cause="Timeout", stack=self._stacks.get(job, "[]")) for job in self._timed_out
        }

    def _say(self, info: WorkerInfo) -> None:
        self._info = info
        if self._heartbeat:
            self._heartbeat.update(info)

    def _hear(self, message: Message) -> None:
        if message["kind"] == "ready":
            self.store = Store.open(message["url"], message["namespace"], ca=message["ca"], blocking=True)
        elif message["kind"] == "tallies":
            self._metrics.add(message["tallies"])
        elif message["kind"] == "hung":
            self._stacks[message["job"]] = wire.to_json(message["stack"])
        elif message["kind"] == "done":
            self.stop(EXIT_GRACE)  # a thread that a job left behind may keep it from exiting
        elif message["kind"] == "lost":
            self._note_lost()
        else:
            raise AppFailed(f"{self._settings.app or 'The worker'} did not load: {message['error']}")

    def _note_reply(self, reply: HeartbeatReply) -> None:
        if self._last_restart is None:
            # One that came while the application loaded may be for code newer than what was loaded.
            while_loading = 0 <= reply.restart_age < time.monotonic() - self._born_at
            self._last_restart = 0 if while_loading else reply.restart
        self._reply = reply

    def _obey_signals(self) -> None:
        reply = self._reply
        if reply.interrupt != self._obeyed.interrupt:
            self._child.channel.send("interrupt", stamp=reply.interrupt)
        if reply.restart > (self._last_restart or 0) and not self.stopping:
            logger.info("Restarting. Running jobs have %g s to finish.", self._settings.drain_seconds)
            self.drain()
        self._obeyed = reply

    def _note_lost(self) -> None:
        logger.error("Redis took this worker for dead, or has forgotten its claims. Stopping its jobs here.")
        self.over = True

    def _note_exit(self, code: int) -> None:
        cause = f"signal {-code}" if code < 0 else f"exit code {code}"
        if not (self.store or self.stopping):
            raise AppFailed(
                f"{self._settings.app or 'The worker'} did not load: its process ended with {cause}."
            )
        self.over = True
        running = self._table.running() if self.started else {}
        self._crashed = bool(running.keys() - self._timed_out) or not self.stopping
        if self._crashed:
            self._metrics.crashes += 1
            logger.error(
                "The job process ended with %s. Jobs in it: %s.", cause, ", ".join(running) or "none"
            )

    def _enforce_timeouts(self) -> None:
        running, now = self._table.running(), time.monotonic()
        overdue = {job: deadline for job, deadline in running.items() if deadline < now}
        # A row may be read while it is written, so believe only what two scans agree on.
        confirmed = {job for job, _ in overdue.items() & self._overdue.items()} - self._timed_out
        self._overdue = overdue
        if confirmed:
            logger.error("Timed out: %s. The job process restarts after the others.", ", ".join(confirmed))
            self._timed_out |= confirmed
            self._metrics.timeouts += len(confirmed)
            self._child.channel.send("time_out", jobs=list(confirmed))
            self.stop(NEIGHBOUR_GRACE)
        if self._timed_out and not running.keys() - self._timed_out:
            self.stop(EXIT_GRACE)
