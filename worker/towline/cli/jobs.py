"""`towline jobs` and `towline purge`."""

import json
import sys
from typing import Annotated

import cyclopts
from cyclopts import Parameter

from towline.cli import output
from towline.cli.exits import Exit, UsageError
from towline.cli.options import NO_REDIS_FLAGS, AsJson, Limit, RedisFlags, not_empty
from towline.diagnostics import wording
from towline.model.records import JobState, JobStatus
lazy from towline.admin import jobs as admin
lazy from towline.admin import overview, queues
lazy from towline.cli.connection import ask
lazy from towline.diagnostics.masking import mask_start
lazy from towline.store import Store

jobs = cyclopts.App(name="jobs", help="List, show, cancel and hurry jobs, in any state.")

Id = Annotated[str, Parameter(help="The job's id.")]
Queue = Annotated[
    str | None, Parameter(metavar="NAME", help="Only those of this queue.", validator=not_empty)
]
Name = Annotated[
    str | None, Parameter(metavar="NAME", help="Only those with this name.", validator=not_empty)
]
State = Annotated[JobState | None, Parameter(help="Only those in this state.")]


@jobs.default
@jobs.command(name="list")
def list_(
    *,
    queue: Queue = None,
    state: State = None,
    job: Name = None,
    text: str | None = None,
    limit: Limit = 50,
    as_json: AsJson = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> None:
    """List jobs: the running ones, then those that wait, then those that have ended.

    Parameters
    ----------
    text
        Only those whose arguments hold this text.
    limit
        The most to list.
    """
    found = ask(where, lambda store: admin.first(admin.search(store, queue, state, job, text), limit + 1))
    if as_json:
        output.print_json([admin.to_json(each) for each in found[:limit]])
    elif found:
        print(
            output.table(
                ["id", "job", "queue", "state", "attempt", "age", "arguments"], map(_row, found[:limit])
            )
        )
    else:
        output.remark("No job matches.")
    if len(found) > limit:
        output.remark(f"These are the first {limit:,}. For more, raise --limit.")


@jobs.command
def show(job_id: Id, /, *, as_json: AsJson = False, where: RedisFlags = NO_REDIS_FLAGS) -> None:
    """Show where a job is, with its progress, its result or its failure."""
    details = ask(where, lambda store: admin.details(store, job_id))
    if as_json:
        output.print_json(details)
        return
    failure, progress = details.pop("failure"), details.pop("progress")
    details["error"] = failure and f"{failure['reason']}: {failure['error']}"
    details["progress"] = progress and wording.progress(**progress)
    for name in ("arguments", "result"):
        details[name] = None if details[name] is None else json.dumps(details[name], ensure_ascii=False)
    for name in ("enqueued_at", "due_at", "started_at", "ended_at"):
        details[name] = details[name] and f"{details[name]:%F %T %Z}"
    print(output.fields((name.replace("_", " "), value or None) for name, value in details.items()))


@jobs.command
def cancel(job_id: Id, /, *, force: bool = False, where: RedisFlags = NO_REDIS_FLAGS) -> Exit:
    """Cancel a job. Exits with 1 if it had ended.

    Parameters
    ----------
    force
        Stop a running job at once, as a timeout does, and not at its next checkpoint.
    """
    state = ask(where, lambda store: store.steering.cancel(job_id, force=force))
    if state is None:
        output.complain("The job has already ended. `towline jobs show` says how.")
        return Exit.FAILED
    when = "within a second or two" if force else "at its next checkpoint. To stop it now, add --force"
    output.say(f"The job is running, and stops {when}." if state == "running" else "Cancelled the job.")
    return Exit.OK


@jobs.command(name="run-now")
def run_now(job_id: Id, /, *, where: RedisFlags = NO_REDIS_FLAGS) -> Exit:
    """End a job's delay. Exits with 1 if it was not delayed."""
    if not ask(where, lambda store: store.steering.run_now(job_id)):
        output.complain("The job is not delayed. `towline jobs show` says where it is.")
        return Exit.FAILED
    output.say("The job is now waiting for a worker.")
    return Exit.OK


def purge(
    queue: str,
    /,
    *,
    job: Name = None,
    state: State = None,
    yes: Annotated[bool, Parameter(alias="-y")] = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> Exit:
    """Cancel the jobs of a queue that have not started. It shows how many, and asks.

    Parameters
    ----------
    queue
        The queue, as `status` lists it.
    yes
        Do not ask.
    """

    async def run(store: Store) -> Exit:
        await overview.check_known(store, [queue])
        if not yes:
            count = wording.count(await queues.count_purgeable(store, queue, state, job), "job")
            if not sys.stdin.isatty():
                raise UsageError(f"This would cancel {count} in {queue}. To do it, add --yes.")
            if input(f"Cancel {count} in {queue}? [y/N] ").strip().lower() not in ("y", "yes"):
                output.remark("Nothing was cancelled.")
                return Exit.FAILED
        output.say(f"Cancelled {wording.count(await queues.purge(store, queue, state, job), 'job')}.")
        return Exit.OK

    return ask(where, run)


def _row(status: JobStatus) -> list[output.Cell]:
    age = output.age(status.ended_at or status.started_at or status.enqueued_at)
    return [
        status.id,
        status.job,
        status.queue,
        status.state,
        status.attempt,
        age,
        mask_start(status.arguments or "", 500),
    ]
