"""One attempt at a job, for `def` and `async def` alike. For a `def` job it never suspends."""

import inspect
import time
from typing import Any

from towline import context
from towline.claims import HANDED_BACK, Claim, Outcome
from towline.context import Ended, RunningJob, Site
from towline.errors import Fail, RedisUnavailable
from towline.execution import policy
from towline.registry import Definition


async def attempt(claim: Claim, job: Definition | None, site: Site, started: float) -> Outcome | None:
    """Returns None for a plain success. Run it in a context of its own, as it leaves `current()` set."""
    if (claim.notes or job is None) and (settled := policy.without_running(claim, job, site.pod)):
        return settled
    assert job is not None
    try:
        arguments = job.codec.decode(claim.arguments)
    except BaseException as error:
        return policy.fail(claim, site.pod, "InvalidArguments", str(error), error)
    running = RunningJob(claim, site, arguments, job.is_async, started)
    context.running.set(running)
    try:
        if job.layers:
            await _through_layers(job, running, 0)
        elif job.is_async:
            await job.function(**arguments)
        elif (result := job.function(**arguments)) is not None:
            _refuse_coroutine(job, result)
    except BaseException as error:
        return policy.after_error(claim, job, site.pod, error, ran_for=time.monotonic() - started)
    return running.success()


async def _through_layers(job: Definition, running: RunningJob, depth: int) -> None:
    for is_gate, layer in job.layers[depth:]:
        depth += 1
        if is_gate:
            try:
                await layer(running)
            except RedisUnavailable:
                raise Ended(HANDED_BACK) from None  # an outage spends no try
            continue
        manager: Any = layer(running)
        if job.is_async and hasattr(manager, "__aenter__"):
            async with manager:
                await _through_layers(job, running, depth)
        else:
            with manager:
                await _through_layers(job, running, depth)
        return
    if job.is_async:
        await job.function(**running.arguments)
    else:
        _refuse_coroutine(job, job.function(**running.arguments))


def _refuse_coroutine(job: Definition, result: object) -> None:
    if inspect.iscoroutine(result):
        result.close()
        raise Fail(f"{job.name} returned a coroutine, which nothing would run. Make its wrapper `async def`.")
