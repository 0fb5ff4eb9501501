"""Gives each attempt a Sentry scope of its own, and sends final failures. It needs no set-up."""

import contextlib
import linecache
from collections.abc import Iterator
from typing import Any

lazy import sentry_sdk

from towline.diagnostics.masking import mask_value
from towline.model.claims import Claim, Outcome, Stack
from towline.model.records import Failure


@contextlib.contextmanager
def scope_for(claim: Claim) -> Iterator[None]:
    """So that one job's user, tags and breadcrumbs do not show on the next job's events."""
    with contextlib.ExitStack() as scopes:
        with contextlib.suppress(Exception):  # the SDK may be half imported, or older than 2.0
            scope = scopes.enter_context(sentry_sdk.isolation_scope())
            scope.clear_breadcrumbs()
            scope.set_new_propagation_context()
            scope.set_transaction_name(str(claim.facts["job_name"]), source="task")
            scope.set_tags({f"towline.{name}": value for name, value in claim.facts.items()})
        yield


def capture(failure: Failure, outcome: Outcome) -> None:
    with contextlib.suppress(Exception):
        scope = sentry_sdk.get_isolation_scope()
        scope.add_event_processor(_without_passwords)
        scope.set_tag("towline.reason", failure.reason)
        if outcome.error is None:
            sentry_sdk.capture_event(_event_without_error(failure, outcome.stack))
        else:
            sentry_sdk.capture_exception(outcome.error)


def _event_without_error(failure: Failure, stack: Stack) -> Any:
    exception: dict[str, Any] = {"type": failure.reason, "value": failure.error}
    if stack:
        exception["stacktrace"] = {"frames": [_frame(*frame) for frame in stack]}
    return {
        "level": "error",
        "exception": {"values": [exception]},
        "fingerprint": [failure.reason, failure.job],
    }


def _frame(file: str, line: int, function: str) -> dict[str, object]:
    source = linecache.getline(file, line).rstrip()
    return {"abs_path": file, "filename": file, "lineno": line, "function": function, "context_line": source}


def _without_passwords(event: Any, _hint: object) -> Any:
    if event.get("logger") == "towline":
        return None  # the log line about this same failure
    for exception in event.get("exception", {}).get("values", ()):
        exception["value"] = mask_value(exception.get("value"))
        for frame in exception.get("stacktrace", {}).get("frames", ()):
            is_ours = str(frame.get("module")).startswith("towline.")
            frame["vars"] = {} if is_ours else mask_value(frame.get("vars", {}))
    return event
