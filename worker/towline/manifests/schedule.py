"""The Schedule resource."""

from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import Field

from towline.manifests.calls import JobName, Tally, WithArguments
from towline.manifests.resource import GROUP, Column, Model, QueueName, Resource, Rule, Status, ready
from towline.manifests.run_status import Failure
from towline.manifests.work import LARGEST, BatchWork, ChainWork, refuse_args
from towline.model import plans
from towline.model.clocks import Clock
from towline.model.cron import FieldNames
from towline.model.schedules import Timing
lazy from towline.store.ticks import check_size

RUN_NOW_ANNOTATION = f"{GROUP}/run-now"
IN_MANIFEST = FieldNames("spec.", "everySeconds", "timeZone")


class ScheduledWork(WithArguments):
    """What each tick runs: a job, a batch or a chain."""

    rules = (
        Rule(
            "[has(self.job), has(self.batch), has(self.chain)].exists_one(given, given)",
            lambda it: [it.job, it.batch, it.chain].count(None) == 2,
            ".job",
            "give exactly one of job, batch and chain",
        ),
    )

    job: JobName | None = None
    batch: BatchWork | None = None
    """A batch, in place of job."""
    chain: ChainWork | None = None
    """A chain, in place of job."""

    def to_plan(self, queue: str, name: str) -> plans.Call | plans.Group:
        if group := self.batch or self.chain:
            refuse_args(self, "batch" if self.batch else "chain")
            return group.to_plan(self.queue or queue, name, self.priority)
        assert self.job
        call = self._call(self.job, Tally())
        return replace(call, route=replace(call.route, queue=self.queue or queue))


class ScheduleSpec(Model):
    """What to run, and when."""

    rules = (
        Rule(
            "has(self.cron) != has(self.everySeconds)",
            lambda it: (it.cron is None) != (it.every_seconds is None),
            ".cron",
            "give either cron or everySeconds",
        ),
        Rule(
            "self.onOneServer || has(self.run.job) && self.catchUp != 'All'",
            lambda it: it.on_one_server or (it.run.job is not None and it.catch_up != "All"),
            ".onOneServer",
            "can be false only with run.job, and with catchUp Latest or None",
        ),
    )

    queue: QueueName
    """The queue of every job and callback that names none. A Queue must serve it."""
    run: ScheduledWork
    cron: str | None = Field(default=None, max_length=500)
    """Five cron fields, such as "0 6 * * *", or a name such as @daily."""
    every_seconds: int | None = Field(default=None, ge=1, le=LARGEST)
    """In place of cron: tick on every multiple of this many seconds since 1970."""
    time_zone: str = Field(default="UTC", max_length=100)
    """The IANA zone in which cron is read, such as Europe/Berlin."""
    on_one_server: bool = True
    """Each tick runs once. If false, it runs once on every live worker of the queue."""
    without_overlapping: bool = True
    """Skip a tick while the last run has not ended."""
    catch_up: Literal["Latest", "All", "None"] = "Latest"
    """Which of the ticks missed during downtime run: the latest, all in turn (1000 at most), or none."""
    starting_deadline_seconds: int | None = Field(default=None, ge=1, le=LARGEST)
    """Skip a tick that cannot be enqueued within this long."""
    suspend: bool = False
    """No tick runs while this is true. It then goes on from now, with no catching up."""

    @classmethod
    def work_fields(cls) -> list[str]:
        return ["queue", "run"]


class PastRun(Model):
    """A run that has ended."""

    scheduled_time: datetime
    """Its tick, or when it was asked for."""
    start_time: datetime | None = None
    """When a worker first took a job of it. It is absent if none did."""
    completion_time: datetime
    """When it ended, with its retries and callbacks."""
    outcome: str
    """Succeeded, Failed or Cancelled."""
    run: str
    """The id of its job, batch or chain."""


class ScheduleStatus(Status):
    """What the operator last saw of the schedule."""

    schedule: str | None = None
    """The times, for people."""
    last_schedule_time: datetime | None = None
    """The last tick that was enqueued."""
    next_schedule_time: datetime | None = None
    """The next tick."""
    next_run: str | None = None
    """The next tick, in the schedule's time zone."""
    active_runs: int | None = None
    """Runs that have been enqueued and have not ended."""
    waiting_runs: int | None = None
    """Runs that wait for the one before them."""
    last_outcome: str | None = None
    """How the last run that ended did: Succeeded, Failed or Cancelled."""
    last_run: str | None = None
    """That run's id. A batch or a chain that did not succeed is kept under it, and can be retried."""
    last_failure: Failure | None = None
    """That run's first failure."""
    last_success_time: datetime | None = None
    """When a run last ended well."""
    skips: dict[str, int] = Field(default={})
    """How many ticks did not run, by reason: Overlap, Missed, TooLate, QueueFull or NoWorkers."""
    history: list[PastRun] = Field(default=[])
    """The last ten runs that ended, the latest first. `towline schedules history` shows more."""


class Schedule(Resource):
    """A job, a batch or a chain that runs at set times, once for each tick."""

    plural = "schedules"
    short_name = "ts"
    columns = (
        Column("Status", ready("reason")),
        Column("Schedule", ".status.schedule"),
        Column("Last", ".status.lastScheduleTime", "date"),
        Column("Next", ".status.nextRun"),  # kubectl prints a date in the future as <invalid>
        Column("Outcome", ".status.lastOutcome"),
        Column("Active", ".status.activeRuns", "integer", wide=True),
        Column("Age", ".metadata.creationTimestamp", "date"),
        Column("Message", ready("message"), wide=True),
    )

    kind: Literal["Schedule"] = "Schedule"
    spec: ScheduleSpec
    status: ScheduleStatus = ScheduleStatus()

    def timing(self) -> Timing:
        spec = self.spec
        return Timing(
            cron=spec.cron,
            every=spec.every_seconds,
            time_zone=spec.time_zone,
            without_overlapping=spec.without_overlapping,
            catch_up=spec.catch_up,
            starting_deadline=spec.starting_deadline_seconds,
            on_one_server=spec.on_one_server,
            suspend=spec.suspend,
        )

    def clock(self) -> Clock:
        """Raises BadCron or BadTimeZone."""
        return self.timing().clock(IN_MANIFEST)

    def to_plan(self) -> plans.Call | plans.Group:
        """Raises ValueError for what a schema cannot check, such as arguments that are too large."""
        plan = self.spec.run.to_plan(self.spec.queue, self.metadata.name)
        check_size(plan, "spec.run")
        return plan
