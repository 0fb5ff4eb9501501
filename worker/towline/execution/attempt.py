"""One attempt at a job. Each needs a context of its own, since it leaves `current()` set."""

import dataclasses
import inspect
import sys
import time
from collections import deque
from typing import Any

from towline.define.registry import Definition
from towline.diagnostics import tracebacks
from towline.diagnostics.logs import logger
from towline.errors import RedisUnavailable
from towline.execution import forks, inputs, policy, reporting
from towline.execution.context import RunningJob, WorkerContext, running_job
from towline.execution.loop import run_on
from towline.execution.progress import details_of
from towline.integrations import sentry, sqlalchemy
from towline.model.claims import HANDED_BACK, Claim, Outcome
from towline.model.endings import Ended, is_ctrl_c
from towline.store import run_sync

_PLAIN = frozenset({type(None), int, str, dict, list})


def attempt(
    claim: Claim, job: Definition | None, context: WorkerContext, started: float, scoped: bool = False
) -> Outcome | None:
    """For all but `async def` jobs. Returns None for a plain success, and raises only at Ctrl-C."""
    if "sentry_sdk" in sys.modules and not scoped:
        with sentry.scope_for(claim):
            return attempt(claim, job, context, started, scoped=True)
    running = _begin(claim, job, context)
    if not isinstance(running, RunningJob):
        return running
    assert job
    try:
        if "inputs" in claim.headers:
            run_sync(inputs.receive(running, job))
        if "sqlalchemy.orm" in sys.modules:
            run_sync(_within(sqlalchemy.Rollback(), job, running, 0))
        elif job.layers:
            run_sync(_through_layers(job, running, 0))
        elif (result := job.function(**running.arguments)) is not None or running.keeps_result:
            run_sync(_finish(result, job, running))
    except BaseException as error:
        return _after_error(running, job, error, started)
    finally:
        if running.keeps_result or context.progress.running:
            _report(running)
    return running.success()


async def aattempt(
    claim: Claim, job: Definition, context: WorkerContext, started: float, scoped: bool = False
) -> Outcome | None:
    if "sentry_sdk" in sys.modules and not scoped:
        with sentry.scope_for(claim):
            return await aattempt(claim, job, context, started, scoped=True)
    running = _begin(claim, job, context)
    if not isinstance(running, RunningJob):
        return running
    try:
        if "inputs" in claim.headers:
            await inputs.receive(running, job)
        if "sqlalchemy.orm" in sys.modules:
            await _within(sqlalchemy.Rollback(), job, running, 0)
        elif job.layers:
            await _through_layers(job, running, 0)
        elif (result := await job.function(**running.arguments)) is not None or running.keeps_result:
            await _finish(result, job, running)
    except BaseException as error:
        return _after_error(running, job, error, started)
    finally:
        if running.keeps_result or context.progress.running:
            _report(running)
    return running.success()


def _begin(claim: Claim, job: Definition | None, context: WorkerContext) -> RunningJob | Outcome:
    """The outcome, if the job must not run."""
    if (claim.headers or job is None or job.options) and (settled := _without_running(claim, job, context)):
        return reporting.report(claim, settled)
    assert job
    try:
        is_whole = "inputs" not in claim.headers
        arguments = job.codec.decode(claim.arguments, claim.headers.get("hints")) if is_whole else {}
    except BaseException as error:
        return reporting.report(claim, policy.fail(claim, context.pod, "InvalidArguments", error=error))
    running = RunningJob(claim, context, arguments, job.is_async)
    running_job.set(running)
    if claim.headers or job.options:
        running.keep = claim.headers.get("keep") or job.options.get("keep", 0)
        running.keeps_result = bool(running.keep) or "output" in claim.headers
        if running.keep:
            context.progress.note(claim, None)
    return running


def _report(running: RunningJob) -> None:
    """Leaves on the claim what its record and its output are to hold; see store/lua/job/records.lua."""
    claim, context = running.claim, running.context
    progress = context.progress.running.pop(claim, None)
    result, hints = running.result or (b"", None)
    returned = b"%b\t%b" % (hints.encode() if hints else b"", result)
    if running.keep:
        claim.report = b"%d\t%b\t%b" % (
            running.keep,
            details_of(claim, progress, context.pod_as_json),
            returned,
        )
    if "output" in claim.headers:
        claim.output = returned if result else b'\t{"result":null}'


def _after_error(running: RunningJob, job: Definition, error: BaseException, started: float) -> Outcome:
    claim, context = running.claim, running.context
    if forks.pid != context.pid:
        forks.exit_fork(error)
    if is_ctrl_c(error):
        raise error
    if claim in context.timed_out:
        return HANDED_BACK  # the watchdog decides how it ends
    outcome = policy.after_error(claim, job, context.pod, error, time.monotonic() - started)
    minds = "crashes" in claim.headers or "expires" in claim.headers or "expires" in job.options
    if minds and (running.reached_body or not job.layers):
        outcome = dataclasses.replace(outcome, survived=True)
    return reporting.report(claim, outcome)


def _without_running(claim: Claim, job: Definition | None, context: WorkerContext) -> Outcome | None:
    if job is None and _comes_to_know(claim, context):
        return HANDED_BACK
    try:
        return policy.without_running(claim, job, context.pod)
    except ValueError, TypeError, LookupError:  # a header does not hold what its name says
        return policy.garbled(claim, context.pod)


def _comes_to_know(claim: Claim, context: WorkerContext) -> bool:
    registry = context.client.registry
    for define in registry.on_unknown:
        try:
            define(claim.job.decode())
        except BaseException as error:
            logger.error("Looking for this job raised: %s", tracebacks.of_error(error), extra=claim.facts)
    return claim.job in registry.jobs


async def _through_layers(job: Definition, running: RunningJob, depth: int) -> None:
    for is_gate, layer in job.layers[depth:]:
        depth += 1
        if not is_gate:
            return await _within(layer(running), job, running, depth)
        try:
            await layer(running)
        except RedisUnavailable:
            raise Ended(HANDED_BACK) from None  # an outage spends no try
    running.reached_body = True
    result = job.function(**running.arguments)
    if (result := await result if job.is_async else result) is not None or running.keeps_result:
        await _finish(result, job, running)
    return None


async def _within(manager: Any, job: Definition, running: RunningJob, depth: int) -> None:
    if running.on_loop and hasattr(manager, "__aenter__"):
        async with manager:
            await _through_layers(job, running, depth)
    elif job.wraps_async and not running.on_loop and not hasattr(manager, "__enter__"):
        running.on_loop = True
        run_on(running.context.loop, _within(manager, job, running, depth))
    else:
        with manager:
            await _through_layers(job, running, depth)


async def _finish(result: Any, job: Definition, running: RunningJob) -> None:
    """A decorator may hide that the function is async or a generator. Its body has then yet to run."""
    while type(result) not in _PLAIN and (inspect.isawaitable(result) or inspect.isasyncgen(result)):
        body = _run_async(result)
        result = await body if running.on_loop else run_on(running.context.loop, body)
    if inspect.isgenerator(result):
        deque(result, maxlen=0)
        result = None
    if running.keeps_result:
        running.result = job.results.encode(result)


async def _run_async(body: Any) -> Any:
    if not inspect.isasyncgen(body):
        return await body
    async for _ in body:
        pass
    return None
