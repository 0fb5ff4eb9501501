"""Lists jobs of any state, for Python, the command line and the dashboard alike."""

import contextlib
import json
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from towline.diagnostics.masking import mask_start, mask_value
from towline.errors import NotFound
from towline.model import units
from towline.model.records import JobState, JobStatus
from towline.store import Ending, Store, statuses
from towline.store.jobs import LISTED_BYTES, SEARCHED

STATES: tuple[JobState, ...] = get_args(JobState)
MOST_RUNNING = 1000  # of each worker
LONGEST_POLL = 0.5


def check_state(state: str | None, allowed: Sequence[JobState] = STATES) -> list[JobState]:
    """The states that it stands for: itself, or all for None."""
    if chosen := [each for each in allowed if state in (None, each)]:
        return chosen
    raise ValueError(f"state={state!r} is not allowed here. Give one of: {', '.join(allowed)}.")


async def search(
    store: Store,
    queue: str | None = None,
    state: str | None = None,
    job: str | None = None,
    text: str | None = None,
) -> AsyncIterator[JobStatus]:
    """Running jobs, then waiting ones, then ended ones. `text` is looked for in the arguments."""
    states = check_state(state)
    named = None if queue is None else [units.key_name("queue", queue)]

    def matches(status: JobStatus) -> bool:
        is_named = queue in (None, status.queue) and job in (None, status.job)
        return is_named and status.state in states and (not text or text in (status.arguments or ""))

    if "running" in states:
        for status in filter(matches, await _running(store)):
            yield status
    if searched := [each for each in states if each in SEARCHED]:
        queues = named or await store.jobs.queues()
        async for status in store.jobs.waiting(queues, searched, {"job": job, "text": text or None}):
            yield status
    for name in (named or await _with_failures(store)) if "failed" in states else ():
        async for failed in store.failed.each(name, job=job, text=text or None):
            if matches(status := statuses.of_failed(failed)):
                yield status
    if "succeeded" in states or "cancelled" in states:
        async for status in store.jobs.recent(named):
            if matches(status):
                yield status


async def first(found: AsyncIterator[JobStatus], most: int) -> list[JobStatus]:
    taken: list[JobStatus] = []
    while len(taken) < most and (status := await anext(found, None)):
        taken.append(status)
    return taken


async def page(
    store: Store,
    queue: str | None,
    state: str | None,
    job: str | None,
    text: str | None,
    offset: int,
    most: int,
) -> tuple[list[dict[str, Any]], bool]:
    """Some of what `search` finds, as JSON, and whether there is more."""
    found = await first(search(store, queue, state, job, text), offset + most + 1)
    return [to_json(_as_listed(each)) for each in found[offset : offset + most]], len(found) > offset + most


async def exists(store: Store, job_id: str) -> bool:
    with contextlib.suppress(NotFound):
        return bool(await store.jobs.find(job_id))
    return False


async def details(store: Store, job_id: str, wait: float = 0) -> dict[str, Any]:
    """Its status as JSON, with its result or its traceback. It waits up to `wait` seconds for its end."""
    status, result, _ = await _ending(store, job_id, wait)
    traceback = None
    if status.state == "failed":
        with contextlib.suppress(NotFound):
            traceback = (await store.failed.find(job_id)).traceback
    return to_json(status) | {
        "result": mask_value(json.loads(result)["result"]) if result else None,
        "traceback": traceback,
    }


def to_json(status: JobStatus) -> dict[str, Any]:
    """For people to read, so passwords are masked."""
    try:
        arguments = None if status.arguments is None else mask_value(json.loads(status.arguments))
    except ValueError, RecursionError:  # it was cut, or is garbled
        arguments = mask_start(status.arguments or "", 1000)
    progress = (
        status.progress and status.progress._replace(message=mask_value(status.progress.message))._asdict()
    )
    return asdict(replace(status, progress=None)) | {"arguments": arguments, "progress": progress}


def _as_listed(status: JobStatus) -> JobStatus:
    is_long = status.arguments and len(status.arguments) > LISTED_BYTES
    return replace(status, arguments=(status.arguments or "")[:LISTED_BYTES]) if is_long else status


async def _ending(store: Store, job_id: str, wait: float) -> Ending:
    began = time.monotonic()
    while True:
        asked_at, ending = time.monotonic(), await store.jobs.find(job_id)
        now = time.monotonic()
        if ending.status.has_ended or now - began >= wait:
            return ending
        # A job without `keep` takes a search, which must not keep Redis busy.
        pause = max(min((now - began) / 4, LONGEST_POLL), 10 * (now - asked_at))
        await store.sleep(min(pause, began + wait - now))


async def _with_failures(store: Store) -> list[str]:
    return [name for name, queue in (await store.queues.statuses()).items() if queue.failed]


async def _running(store: Store) -> list[JobStatus]:
    now = datetime.now(UTC)
    return [
        JobStatus(
            claim.id,
            claim.job,
            claim.queue,
            "running",
            claim.attempt,
            claim.arguments,
            group=claim.group,
            worker=worker.info.pod,
            started_at=None if claim.running_for is None else now - timedelta(seconds=claim.running_for),
        )
        for worker in await store.workers.statuses()
        if worker.claims
        for claim in await store.workers.running(worker, MOST_RUNNING)
    ]
