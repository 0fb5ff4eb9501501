"""What a project that uses django.tasks expects, by Django's documentation."""

import asyncio
import subprocess
import sys
from datetime import timedelta

import django
import pytest
from django.tasks import default_task_backend
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist, TaskResultMismatch
from django.utils import timezone
from elsewhere import now
from shop.tasks import Declined, add, decline, whoami

import towline.django


def finished(result):
    try:
        towline.django.app.find_job(result.id).result(60)
    except towline.JobFailed:
        assert result.task is decline
    result.refresh()
    return result


django.setup()
low, high = now.using(priority=-100).enqueue(), now.using(priority=100).enqueue()
summed, failed, asked = add.enqueue(1, b=2), decline.enqueue(), asyncio.run(whoami.aenqueue())
waiting = add.get_result(summed.id)
assert (waiting.status, waiting.args, waiting.kwargs, waiting.attempts) == ("READY", [1], {"b": 2}, 0)
with pytest.raises(ValueError, match="not finished"):
    _ = waiting.return_value

worker_argv = [
    "-m",
    "towline",
    "worker",
    "towline.django:app",
    "--queue=default",
    "--queue=mail",
    "--concurrency=1",
]
with subprocess.Popen([sys.executable, *worker_argv]) as worker:
    try:
        assert finished(high).return_value < finished(low).return_value
        assert (finished(summed).status, summed.return_value, summed.attempts) == (
            "SUCCESSFUL",
            [3, "sum"],
            1,
        )
        assert summed.started_at <= summed.finished_at > summed.enqueued_at
        assert finished(asked).return_value == [asked.id, 1]
        assert asyncio.run(whoami.aget_result(asked.id)).task.priority == 5
        (error,) = finished(failed).errors
        assert (failed.status, error.exception_class, "no funds" in error.traceback) == (
            "FAILED",
            Declined,
            True,
        )
        moment = timezone.now() + timedelta(seconds=0.5)
        assert finished(now.using(run_after=moment).enqueue()).return_value >= moment.timestamp()
    finally:
        worker.terminate()

for mistake, act in (
    (TaskResultDoesNotExist, lambda: default_task_backend.get_result("unknown")),
    (TaskResultMismatch, lambda: add.get_result(failed.id)),
    (InvalidTask, lambda: add.using(queue_name="other")),
    (TypeError, lambda: add.enqueue(timezone.now())),
):
    with pytest.raises(mistake):
        act()
