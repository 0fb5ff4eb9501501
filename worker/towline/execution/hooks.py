"""Calls an application's hooks, and logs how attempts ended. Call these from outside the event loop."""

import asyncio
import inspect
import logging
from collections.abc import Callable

from towline.claims import Claim, Outcome
from towline.execution import policy
from towline.execution.loop import run_on
from towline.registry import Registry

logger = logging.getLogger("towline")

HOOKLESS_CRASHES = policy.LOST_CRASHES + 2  # by then it is the failure hooks that kill the worker


class Hooks:
    def __init__(self, registry: Registry, loop: asyncio.AbstractEventLoop) -> None:
        self._registry = registry
        self._loop = loop

    def startup(self) -> None:
        for hook in self._registry.on_startup:
            self._call(hook)

    def shutdown(self) -> None:
        for hook in self._registry.on_shutdown:
            self._call_and_log(hook)

    def report(self, claim: Claim, outcome: Outcome) -> None:
        facts = claim.facts
        if failure := outcome.failure:
            logger.error("The job failed: %s", outcome.traceback or failure.error, extra=facts)
            if claim.notes.get("crashes", 0) < HOOKLESS_CRASHES:
                for hook in self._registry.on_failure:
                    self._call_and_log(hook, failure)
        elif "tries" in outcome.notes:
            cause = policy.format_traceback(outcome.error) if outcome.error else "it timed out"
            logger.warning("The job is tried again in %g s: %s", outcome.delay, cause, extra=facts)
        elif "unknown_since" in outcome.notes and "unknown_since" not in claim.notes:
            logger.warning("No job has this name here, so it goes back for another worker.", extra=facts)

    def _call(self, hook: Callable[..., object], *arguments: object) -> None:
        result = hook(*arguments)
        if inspect.iscoroutine(result):
            run_on(self._loop, result)

    def _call_and_log(self, hook: Callable[..., object], *arguments: object) -> None:
        try:
            self._call(hook, *arguments)
        except (Exception, SystemExit) as error:
            logger.error("The hook %r raised: %s", hook, policy.format_traceback(error))
