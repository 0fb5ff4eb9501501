"""Draws an overview, once or again and again."""

import contextlib
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from datetime import UTC, datetime

lazy from rich.live import Live
lazy from rich.text import Text

from towline.admin import overview
from towline.admin.overview import Overview
from towline.cli import output
from towline.cli.connection import connect
from towline.cli.exits import ClusterError
from towline.cli.options import RedisFlags
from towline.cli.output import Cell, age
from towline.diagnostics.wording import duration
from towline.errors import RedisUnavailable
from towline.model.clocks import read_zone
from towline.model.records import GroupStatus, QueueStatus, WorkerStatus
from towline.model.schedules import ScheduleInfo
from towline.store import run_sync

REFRESH_SECONDS = 1


def render(seen: Overview) -> str:
    warnings = "\n".join(output.indented(f"! {each.reason}: {each.message}") for each in seen.warnings)
    parts = [part for part in (warnings, *_sections(seen)) if part]
    return "\n\n".join(parts) or f"The namespace {seen.namespace} has no jobs and no workers."


def watch(where: RedisFlags, limit: int, as_json: bool) -> None:
    with contextlib.ExitStack() as cleanup:
        screen = None
        for seen in cleanup.enter_context(contextlib.closing(_overviews(where, limit))):
            if as_json:
                output.print_json(
                    seen.to_json() if isinstance(seen, Overview) else {"error": seen}, one_line=True
                )
                continue
            body = render(seen) if isinstance(seen, Overview) else output.indented(seen)
            text = f"{time.strftime('%X')}\n\n{body}"
            if sys.stdout.isatty():
                screen = screen or cleanup.enter_context(
                    Live(screen=True, auto_refresh=False, redirect_stdout=False)
                )
                screen.update(Text(text, no_wrap=True, overflow="ellipsis"), refresh=True)
            else:
                print(text, end="\n\n", flush=True)


def _overviews(where: RedisFlags, limit: int) -> Generator[Overview | str]:
    """Once it has worked, an outage is only shown. It connects anew, as a port-forward ends with its pod."""
    has_worked = False
    while True:
        try:
            with connect(where) as store:
                while True:
                    yield run_sync(overview.take(store, limit))
                    has_worked = True
                    time.sleep(REFRESH_SECONDS)
        except (RedisUnavailable, ClusterError) as error:
            if not has_worked:
                raise
            yield f"{error} Trying again."
        time.sleep(REFRESH_SECONDS)


def _sections(seen: Overview) -> Iterator[str]:
    yield _section(
        "queue waiting oldest delayed locked running failed workers state",
        [_queue_row(queue, seen.workers) for queue in seen.queues],
    )
    yield _section("worker jobs state queues", [_worker_row(worker) for worker in seen.workers])
    yield _section(
        "running id for worker arguments",
        [(job.job, job.id, duration(job.running_for), pod, job.arguments) for job, pod in seen.running],
        total=sum(worker.claims for worker in seen.workers),
    )
    yield _section(
        "holder for waiters lock",
        [(lock.job_id, duration(lock.held_for), lock.waiters, lock.name) for lock in seen.locks],
        total=seen.lock_count,
    )
    yield _section(
        "key queue waiting for", [(each.key, each.queue, each.waiting, each.waits_for) for each in seen.keys]
    )
    yield groups_table(seen.groups)
    yield schedules_table(seen.schedules, seen.schedule_count)


def schedules_table(schedules: Sequence[ScheduleInfo], total: int = 0) -> str:
    headings = "schedule kind next last outcome success active skips"
    return _section(headings, [_schedule_row(each) for each in schedules], total)


def local_time(schedule: ScheduleInfo, moment: datetime) -> str:
    """In the schedule's zone, and without a space, so that the columns stay apart."""
    zone = read_zone(schedule.timing.time_zone) if schedule.timing else UTC
    return moment.astimezone(zone).isoformat(timespec="seconds")


def groups_table(groups: Sequence[GroupStatus]) -> str:
    return _section("group id progress total pending failed age state", [_group_row(each) for each in groups])


def _section(headings: str, rows: Sequence[Sequence[Cell]], total: int = 0) -> str:
    more = f"\n... and {total - len(rows):,} more" if total > len(rows) else ""
    return output.table(headings.split(), rows) + more if rows else ""


def _queue_row(queue: QueueStatus, workers: Sequence[WorkerStatus]) -> Sequence[Cell]:
    state = ",".join(
        word for word, holds in (("Paused", queue.paused), ("Suspended", queue.suspended)) if holds
    )
    counts = queue.delayed, queue.parked, queue.running, queue.failed, overview.serving(queue.name, workers)
    return queue.name, queue.runnable, duration(queue.oldest_age), *counts, state or "Active"


def _worker_row(worker: WorkerStatus) -> Sequence[Cell]:
    info = worker.info
    state = "Silent" if not worker.alive else "Ready" if info.taking_jobs else "NotTakingJobs"
    return info.pod, f"{worker.claims}/{info.concurrency}", state, ",".join(info.queues) or "*"


def _schedule_row(schedule: ScheduleInfo) -> Sequence[Cell]:
    status, is_suspended = schedule.status, schedule.timing and schedule.timing.suspend
    next_tick = local_time(schedule, schedule.next_tick) if schedule.next_tick else None
    return (
        schedule.name,
        schedule.kind,
        "Suspended" if is_suspended else next_tick,
        age(status.last_tick),
        status.outcome,
        age(status.succeeded_at),
        status.active,
        ",".join(f"{reason}={count}" for reason, count in sorted(status.skips.items())),
    )


def _group_row(group: GroupStatus) -> Sequence[Cell]:
    name = f"{group.kind}/{group.name}" if group.name else group.kind
    return (
        name,
        group.id,
        f"{group.progress}%",
        group.total,
        group.pending,
        group.failed,
        age(group.started_at),
        group.state,
    )
