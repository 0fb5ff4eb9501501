"""One summary on a resource, and the conditions that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

from towline.manifests.resource import Condition, Resource

LONGEST_MESSAGE = 1000


class State(Enum):
    """Each is the type of a condition that kstatus reads, and so Flux and `helm --wait`."""

    READY = "Ready"
    RECONCILING = "Reconciling"
    STALLED = "Stalled"


@dataclass(frozen=True)
class Summary:
    state: State
    reason: str
    message: str
    final: bool = False  # The run has ended.


def ready(reason: str, message: str) -> Summary:
    return Summary(State.READY, reason, message)


def reconciling(reason: str, message: str) -> Summary:
    """Not there yet, but it may get there with nobody's help."""
    return Summary(State.RECONCILING, reason, message)


def stalled(reason: str, message: str) -> Summary:
    """Somebody has to act."""
    return Summary(State.STALLED, reason, message)


def failed(reason: str, message: str) -> Summary:
    return Summary(State.STALLED, reason, message, final=True)


def conditions(resource: Resource, summary: Summary, now: datetime, **more: bool) -> list[Condition]:
    """Every condition carries the summary's reason, so whichever one a tool shows says why."""
    answers: Mapping[str, bool] = {state.value: state is summary.state for state in State} | more

    def since(type: str, holds: bool) -> datetime:
        old = resource.status.condition(type)
        unchanged = old is not None and old.status == str(holds)
        return old.last_transition_time if old and unchanged else now.replace(microsecond=0)

    return [
        Condition(
            type=type,
            status="True" if holds else "False",
            reason=summary.reason,
            message=shorten(summary.message, LONGEST_MESSAGE),
            last_transition_time=since(type, holds),
            observed_generation=resource.metadata.generation,
        )
        for type, holds in answers.items()
    ]


def shorten(text: str, length: int) -> str:
    text = text.encode(errors="replace").decode()  # A job's error may hold half of a surrogate pair.
    return text if len(text) <= length else text[: length - 1] + "…"
