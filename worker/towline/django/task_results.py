"""Django's TaskResult, from what Towline knows of a job."""

import asyncio
import json
from traceback import format_exception
from typing import Any

from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.utils import timezone
from django.utils.json import normalize_json

from towline.execution.context import RunningJob
from towline.model import ids
from towline.model.endings import Ended, Release, TimedOut
from towline.model.records import Failure, JobStatus, from_milliseconds

_STATUSES = {
    "running": TaskResultStatus.RUNNING,
    "succeeded": TaskResultStatus.SUCCESSFUL,
    **dict.fromkeys(("failed", "skipped", "cancelled"), TaskResultStatus.FAILED),
}
_NOT_RAISED = "towline.errors.JobFailed"  # for a job that ended with no exception of its own


def enqueued(task: Task[..., Any], job_id: str, args: Any, kwargs: Any) -> TaskResult[..., Any]:
    made = ids.time_of(job_id)
    return TaskResult(
        task=task,
        id=job_id,
        status=TaskResultStatus.READY,
        enqueued_at=from_milliseconds(made) if made else None,
        started_at=None,
        finished_at=None,
        last_attempted_at=None,
        args=args,
        kwargs=kwargs,
        backend=task.backend,
        errors=[],
        worker_ids=[],
    )


def started(task: Task[..., Any], job: RunningJob, args: Any, kwargs: Any) -> TaskResult[..., Any]:
    result, now = enqueued(task, job.id, args, kwargs), timezone.now()
    _set(result, status=TaskResultStatus.RUNNING, started_at=now, last_attempted_at=now)
    result.worker_ids.extend([job.context.pod] * job.attempt)
    return result


def succeed(result: TaskResult[..., Any], value: object) -> Any:
    value = normalize_json(value)
    _set(result, status=TaskResultStatus.SUCCESSFUL, finished_at=timezone.now(), _return_value=value)
    return value


def fail(result: TaskResult[..., Any], error: BaseException) -> None:
    """A job that only goes back has not finished."""
    if isinstance(error, TimedOut | asyncio.CancelledError) or not isinstance(error, Ended | Release):
        path = f"{type(error).__module__}.{type(error).__qualname__}"
        result.errors.append(TaskError(exception_class_path=path, traceback="".join(format_exception(error))))
        _set(result, status=TaskResultStatus.FAILED, finished_at=timezone.now())


def of_status(
    task: Task[..., Any], job: JobStatus, value: object, traceback: str | None
) -> TaskResult[..., Any]:
    arguments = json.loads(job.arguments or "{}")
    result = enqueued(task, job.id, arguments.get("args", []), arguments.get("kwargs", {}))
    status = _STATUSES.get(job.state, TaskResultStatus.READY)
    _set(result, status=status, started_at=job.started_at, last_attempted_at=job.started_at)
    _set(result, finished_at=job.ended_at, _return_value=value)
    result.worker_ids.extend([job.worker or ""] * (job.attempt - (job.worker is None)))
    if status == TaskResultStatus.FAILED:
        text = traceback or (job.failure.error if job.failure else f"The job was {job.state}.")
        result.errors.append(TaskError(exception_class_path=_class_of(job.failure), traceback=text))
    return result


def _class_of(failure: Failure | None) -> str:
    """An error's text starts with its class, as Python prints it."""
    if failure is None or failure.reason not in ("Exception", "Timeout"):
        return _NOT_RAISED
    name = (
        "TimeoutError" if failure.reason == "Timeout" else failure.error.partition(":")[0].partition("\n")[0]
    )
    return name if "." in name else f"builtins.{name}"


def _set(result: TaskResult[..., Any], **fields: object) -> None:
    for name, value in fields.items():
        object.__setattr__(result, name, value)  # it is frozen, and Django's own backends do the same
