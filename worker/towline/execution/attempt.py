"""One attempt at a job, for `def` and `async def` alike. For a `def` job it never suspends."""

import inspect
import time
from typing import Any

from towline import context
from towline.claims import Claim, Outcome
from towline.context import RunningJob, Site
from towline.errors import Fail
from towline.execution import policy
from towline.registry import Definition


async def attempt(claim: Claim, job: Definition | None, site: Site, started: float) -> Outcome | None:
    """Returns None for success. Run it in a context of its own, as it leaves `current()` set."""
    if (claim.notes or job is None) and (settled := policy.without_running(claim, job, site.pod)):
        return settled
    assert job is not None
    try:
        arguments = job.codec.decode(claim.arguments)
    except BaseException as error:
        return policy.fail(claim, site.pod, "InvalidArguments", str(error), error)
    running = RunningJob(claim, site, arguments)
    context.running.set(running)
    try:
        if job.middleware:
            await _through_middleware(job, running, 0)
        elif job.is_async:
            await job.function(**arguments)
        elif (result := job.function(**arguments)) is not None:
            _refuse_coroutine(job, result)
    except BaseException as error:
        return policy.after_error(claim, job, site.pod, error, ran_for=time.monotonic() - started)
    return None


async def _through_middleware(job: Definition, running: RunningJob, depth: int) -> None:
    if depth == len(job.middleware):
        if job.is_async:
            await job.function(**running.arguments)
        else:
            _refuse_coroutine(job, job.function(**running.arguments))
        return
    layer: Any = job.middleware[depth](running)
    if job.is_async and hasattr(layer, "__aenter__"):
        async with layer:
            await _through_middleware(job, running, depth + 1)
    else:
        with layer:
            await _through_middleware(job, running, depth + 1)


def _refuse_coroutine(job: Definition, result: object) -> None:
    if inspect.iscoroutine(result):
        result.close()
        raise Fail(f"{job.name} returned a coroutine, which nothing would run. Make its wrapper `async def`.")
