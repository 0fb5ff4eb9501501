"""One attempt at a job, for `def` and `async def` alike. For a `def` job it never suspends."""

import inspect
import sys
import time
from collections import deque
from typing import Any

from towline import context
from towline.claims import HANDED_BACK, Claim, Outcome
from towline.context import Ended, RunningJob, Site
from towline.errors import RedisUnavailable, is_ctrl_c
from towline.execution import policy, reporting
from towline.execution.loop import run_on
from towline.integrations import sentry
from towline.registry import Definition


async def attempt(claim: Claim, job: Definition | None, site: Site, started: float) -> Outcome | None:
    """Returns None for a plain success, and raises only at Ctrl-C. Run it in a context of its own."""
    if "sentry_sdk" not in sys.modules:
        return await _attempt(claim, job, site, started)
    with sentry.scope_for(claim):
        return await _attempt(claim, job, site, started)


async def _attempt(claim: Claim, job: Definition | None, site: Site, started: float) -> Outcome | None:
    if (claim.notes or job is None) and (settled := _without_running(claim, job, site)):
        return reporting.report(claim, settled)
    assert job is not None
    try:
        arguments = job.codec.decode(claim.arguments, claim.notes.get("hints"))
    except BaseException as error:
        return reporting.report(claim, policy.fail(claim, site.pod, "InvalidArguments", error=error))
    running = RunningJob(claim, site, arguments, job.is_async)
    context.running.set(running)
    try:
        if job.layers:
            await _through_layers(job, running, 0)
        elif (
            result := await job.function(**arguments) if job.is_async else job.function(**arguments)
        ) is not None:
            await _finish(result, running)
    except BaseException as error:
        if is_ctrl_c(error):
            raise
        if claim.id in site.timed_out:
            return HANDED_BACK  # it is judged once its process is dead
        ran_for = time.monotonic() - started
        return reporting.report(claim, policy.after_error(claim, job, site.pod, error, ran_for))
    return running.success()


def _without_running(claim: Claim, job: Definition | None, site: Site) -> Outcome | None:
    try:
        return policy.without_running(claim, job, site.pod)
    except (ValueError, TypeError, LookupError):  # a note does not hold what its name says
        return policy.garbled(claim, site.pod)


async def _through_layers(job: Definition, running: RunningJob, depth: int) -> None:
    for is_gate, layer in job.layers[depth:]:
        depth += 1
        if not is_gate:
            return await _within(layer(running), job, running, depth)
        try:
            await layer(running)
        except RedisUnavailable:
            raise Ended(HANDED_BACK) from None  # an outage spends no try
    result = job.function(**running.arguments)
    if (result := await result if job.is_async else result) is not None:
        await _finish(result, running)
    return None


async def _within(manager: Any, job: Definition, running: RunningJob, depth: int) -> None:
    if running.on_loop and hasattr(manager, "__aenter__"):
        async with manager:
            await _through_layers(job, running, depth)
    elif job.wraps_async and not running.on_loop and not hasattr(manager, "__enter__"):
        running.on_loop = True
        run_on(running.site.loop, _within(manager, job, running, depth))
    else:
        with manager:
            await _through_layers(job, running, depth)


async def _finish(result: Any, running: RunningJob) -> None:
    """A decorator may hide that the function is async or a generator. Its body has then yet to run."""
    if inspect.isawaitable(result) or inspect.isasyncgen(result):
        if running.on_loop:
            await _finish(await _run_async(result), running)
        else:
            await _finish(run_on(running.site.loop, _run_async(result)), running)
    elif inspect.isgenerator(result):
        deque(result, maxlen=0)


async def _run_async(body: Any) -> Any:
    if not inspect.isasyncgen(body):
        return await body
    async for _ in body:
        pass
    return None
