"""Tells the log, and Sentry if it is in use, how an attempt ended."""

import sys

from towline.diagnostics.logs import logger
from towline.integrations import sentry
from towline.model.claims import Claim, Outcome


def report(claim: Claim, outcome: Outcome) -> Outcome:
    """Call it in the attempt's own context, where the application's logging filters expect to run."""
    facts = claim.facts
    if "failed" in claim.headers:
        return outcome  # it was reported when it failed, and is back only for its hooks
    if failure := outcome.failure:
        if "sentry_sdk" in sys.modules:
            sentry.capture(failure, outcome)
        logger.error("The job failed: %s", outcome.traceback or failure.error, extra=facts)
    elif "tries" in outcome.headers:
        logger.warning("The job is tried again in %g s: %s", outcome.delay, outcome.traceback, extra=facts)
    elif "unknown_since" in outcome.headers and "unknown_since" not in claim.headers:
        logger.warning("No job has this name here, so it goes back for another worker.", extra=facts)
    elif outcome.too_new:
        logger.warning(
            "This job needs a newer release of towline, so it waits for a newer worker.", extra=facts
        )
    elif outcome.traceback:
        logger.warning("The job is released for %g s: %s", outcome.delay, outcome.traceback, extra=facts)
    return outcome
