"""`towline failed`."""

import functools
import json
from dataclasses import asdict
from typing import Annotated, Any

import cyclopts
from cyclopts import Parameter

from towline.cli import output
from towline.cli.exits import Exit, UsageError
from towline.cli.options import NO_REDIS_FLAGS, AsJson, Filter, Limit, RedisFlags
from towline.diagnostics import wording
from towline.diagnostics.masking import mask_value
from towline.model.records import FailedJob
lazy from towline.admin import retrying
lazy from towline.admin.overview import group_label
lazy from towline.admin.retrying import Retried
lazy from towline.cli import resources
lazy from towline.cli.connection import ask, cluster_of

failed = cyclopts.App(name="failed", help="List, show, retry and forget the jobs that failed for good.")

Ids = Annotated[tuple[str, ...], Parameter(help="Ids of failed jobs.", show_default=False)]
Every = Annotated[
    bool, Parameter(name="--all", help="Every failed job of the namespace.", show_default=False)
]

_NO_FILTER = Filter()


@failed.default
@failed.command(name="list")
def list_(
    *,
    which: Filter = _NO_FILTER,
    limit: Limit = 50,
    as_json: AsJson = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> None:
    """List failed jobs, the newest first.

    Parameters
    ----------
    limit
        The most to list.
    """
    jobs = ask(where, lambda store: retrying.newest(store, limit + 1, which.queue, which.job, which.batch))
    if as_json:
        output.print_json([_to_json(job) for job in jobs[:limit]])
    elif jobs:
        print(output.table(["id", "job", "queue", "age", "reason", "error"], map(_row, jobs[:limit])))
    else:
        output.remark("No failed job matches." if which else "No job has failed.")
    if len(jobs) > limit:
        output.remark(f"These are the newest {limit:,}. For more, raise --limit.")


@failed.command
def show(
    job_id: str,
    /,
    *,
    as_json: AsJson = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> None:
    """Show a failed job with its arguments and its traceback.

    Parameters
    ----------
    job_id
        Its id, as `failed list` and `wait` print it.
    """
    job, group = ask(where, lambda store: retrying.find(store, job_id))
    details = _to_json(job) | {"within": group}
    if as_json:
        output.print_json(details)
        return
    details |= {
        "arguments": json.dumps(details["arguments"], ensure_ascii=False),
        "failed_at": f"{job.failed_at:%F %T %Z}, {output.age(job.failed_at)} ago",
    }
    shown = (
        "id",
        "job",
        "arguments",
        "queue",
        "within",
        "failed_at",
        "attempts",
        "pod",
        "reason",
        "error",
        "traceback",
    )
    print(output.fields((name.replace("_", " "), details[name]) for name in shown))


@failed.command
def retry(
    ids: Ids = (),
    /,
    *,
    which: Filter = _NO_FILTER,
    every: Every = False,
    as_json: AsJson = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> Exit:
    """Run failed jobs again, with all of their tries.

    A job of a batch or a chain is retried through that: all of its failed and skipped jobs run again,
    and then its callbacks. Exits with 1 if one could not be retried.
    """
    _check_choice(ids, which, every)
    done = _retry(ids, which, where)
    groups = [
        {
            "id": each.id,
            "name": group_label(each),
            "failed": each.failed + each.failed_callbacks,
            "skipped": each.skipped,
        }
        for each in done.groups
    ]
    for group in done.complete:
        output.remark(f"{group_label(group)} is complete, so it has nothing to retry.")
    if as_json:
        output.print_json({"jobs": done.jobs, "groups": groups, "refused": done.refused})
    else:
        if done.jobs or not (done.groups or done.refused):
            output.say(f"Retried {wording.count(done.jobs, 'job')}.")
        for each in groups:
            output.say("Retried {name}, with {failed:,} failed and {skipped:,} skipped.".format_map(each))
    for refusal in done.refused:
        output.complain(refusal)
    return Exit.FAILED if done.refused else Exit.OK


@failed.command
def forget(
    ids: Ids = (),
    /,
    *,
    which: Filter = _NO_FILTER,
    every: Every = False,
    as_json: AsJson = False,
    where: RedisFlags = NO_REDIS_FLAGS,
) -> None:
    """Delete failed jobs for good.

    A batch or a chain keeps its counts, and its retry still runs them. To see first what would go,
    give `failed list` the same flags.
    """
    _check_choice(ids, which, every)
    count = ask(where, lambda store: retrying.forget(store, ids, which))
    if as_json:
        output.print_json({"jobs": count})
    else:
        output.say(f"Forgot {wording.count(count, 'job')}.")


def _retry(ids: tuple[str, ...], which: Filter, where: RedisFlags) -> Retried:
    if not (kubectl := cluster_of(where)):
        return ask(where, lambda store: retrying.retry(store, ids, which, lambda _: None))
    check = functools.partial(resources.check_not_cancelled, kubectl)
    done = ask(where, lambda store: retrying.retry(store, ids, which, check))
    resources.let_statuses_follow(kubectl, done.groups)
    return done


def _check_choice(ids: tuple[str, ...], which: Filter, every: bool) -> None:
    if not (ids or which or every):
        raise UsageError("Say which jobs: give their ids, --queue, --job or --batch, or else --all.")
    if ids and (which or every):
        raise UsageError("Give either ids, or --queue, --job, --batch and --all.")


def _row(job: FailedJob) -> list[output.Cell]:
    failure = job.failure
    error = failure.error.strip().partition("\n")[0]
    return [failure.id, failure.job, failure.queue, output.age(job.failed_at), failure.reason, error]


def _to_json(job: FailedJob) -> dict[str, Any]:
    try:
        arguments = mask_value(json.loads(job.arguments))
    except ValueError, RecursionError:  # the entry was garbled
        arguments = job.failure.arguments
    whole = {
        "arguments": arguments,
        "failed_at": job.failed_at,
        "group": job.group,
        "traceback": job.traceback,
    }
    return asdict(job.failure) | whole
