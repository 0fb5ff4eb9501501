"""What becomes of a job after an error: another try, a wait, or its final failure."""

import dataclasses
import time
import traceback

from towline.claims import SOLO_CRASHES, Claim, Outcome
from towline.context import Ended
from towline.errors import Fail, Release
from towline.logs import without_passwords
from towline.records import Failure
from towline.registry import Definition
from towline.wire import Notes

LOST_CRASHES = SOLO_CRASHES + 2
UNKNOWN_FOR = 600
LONGEST_UNKNOWN_WAIT = 15

_ERROR_LENGTH, _ARGUMENTS_LENGTH, _TRACEBACK_BYTES = 2000, 1000, 8192


def without_running(claim: Claim, job: Definition | None, pod: str) -> Outcome | None:
    """The outcome of a claim that must not run, if this is one."""
    verdict, crashes = claim.notes.get("verdict"), claim.notes.get("crashes", 0)
    if verdict == "Garbled":
        return fail(claim, pod, "Garbled", "The queue held this, which is not a job. Find what wrote it.")
    if crashes >= LOST_CRASHES:
        return fail(
            claim,
            pod,
            "WorkerLost",
            f"Its worker died {crashes} times, the last ones with no other job running. "
            "Look for a memory limit, a crash in native code or os._exit.",
        )
    if job is None:
        return _unknown(claim, pod)
    if verdict == "Timeout":
        error = f"It ran for over {job.timeout:g} s and was stopped. Make it shorter, or raise its timeout."
        return _spend_try(claim, job, pod, "Timeout", error, None, ran_for=job.timeout)
    if "locks" in claim.notes and not _notes_for_wait(claim, job, 0, 0):  # its wait had no known end
        return _waited_too_long(claim, job, pod)
    return None


def after_error(claim: Claim, job: Definition, pod: str, error: BaseException, ran_for: float) -> Outcome:
    if isinstance(error, Fail):
        return fail(claim, pod, "Failed", str(error), error)
    if isinstance(error, Release):
        return _wait(claim, job, pod, Outcome("deferred", error.delay), ran_for)
    if isinstance(error, Ended):
        waits = error.outcome.kind in ("deferred", "parked")
        return _wait(claim, job, pod, error.outcome, ran_for) if waits else error.outcome
    summary = "".join(traceback.format_exception_only(error)).strip()
    return _spend_try(claim, job, pod, "Exception", summary, error, ran_for)


def fail(claim: Claim, pod: str, reason: str, text: str, error: BaseException | None = None) -> Outcome:
    failure = Failure(
        id=claim.id.decode(),
        job=printable(claim.job[:200]),
        queue=claim.queue.decode(),
        arguments=printable(claim.arguments[: 8 * _ARGUMENTS_LENGTH])[:_ARGUMENTS_LENGTH],
        reason=reason,
        error=printable(text[: 2 * _ERROR_LENGTH])[:_ERROR_LENGTH],
        attempts=claim.notes.get("tries", 0) + 1,
        pod=pod,
    )
    trace = None if error is None else format_traceback(error)
    return Outcome("failed", failure=failure, traceback=trace, error=error)


def printable(text: str | bytes) -> str:
    """Valid Unicode, with no password in a URL."""
    data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    return without_passwords(data.decode(errors="backslashreplace"))


def format_traceback(error: BaseException) -> str:
    """Keeps the end, where the cause is."""
    text = printable("".join(traceback.format_exception(error))[-2 * _TRACEBACK_BYTES :])
    return text.encode()[-_TRACEBACK_BYTES:].decode(errors="ignore")


def _wait(claim: Claim, job: Definition, pod: str, outcome: Outcome, ran_for: float) -> Outcome:
    if notes := _notes_for_wait(claim, job, outcome.delay, ran_for):
        return dataclasses.replace(outcome, notes=outcome.notes | notes)
    return _waited_too_long(claim, job, pod)


def _waited_too_long(claim: Claim, job: Definition, pod: str) -> Outcome:
    return fail(claim, pod, "RetryForExceeded", f"It was still waiting after retry_for={job.retry_for:g} s.")


def _spend_try(
    claim: Claim,
    job: Definition,
    pod: str,
    reason: str,
    text: str,
    error: BaseException | None,
    ran_for: float,
) -> Outcome:
    tries = claim.notes.get("tries", 0) + 1
    wait = job.wait_after(tries)
    if tries < job.tries and (notes := _notes_for_wait(claim, job, wait, ran_for)):
        return Outcome("deferred", wait, notes | {"tries": tries}, error=error)
    return fail(claim, pod, reason, text, error)


def _notes_for_wait(claim: Claim, job: Definition, wait: float, ran_for: float) -> Notes | None:
    """None if the wait would end after `retry_for`, which counts from the start of the first attempt."""
    now = _redis_now(claim)
    tried_at = claim.notes.get("tried_at", now - round(ran_for * 1000))
    if job.retry_for is not None and (now - tried_at) / 1000 + wait > job.retry_for:
        return None
    return {"tried_at": tried_at}


def _unknown(claim: Claim, pod: str) -> Outcome:
    """A rollout may be under way, so another worker may know the name."""
    now = _redis_now(claim)
    since = claim.notes.get("unknown_since", now)
    waited = (now - since) / 1000
    if waited < UNKNOWN_FOR:
        return Outcome("deferred", min(1 + waited / 10, LONGEST_UNKNOWN_WAIT), {"unknown_since": since})
    return fail(
        claim,
        pod,
        "UnknownJob",
        f"No worker knew a job named {printable(claim.job[:200])!r} for 10 minutes. "
        "Check the name, and that the Queue's app and image define it.",
    )


def _redis_now(claim: Claim) -> int:
    return round(claim.delivery.redis_time_at(time.monotonic()))
