"""The run of a Batch: which group in Redis it is, and the status that follows from that group."""

from datetime import datetime
from typing import NamedTuple, Self

from towline import records
from towline.manifests import Batch
from towline.manifests.group import RUN_ANNOTATION, Failure, GroupStatus
from towline.manifests.resource import Condition
from towline_operator.desired.conditions import State, Verdict, conditions, failed, reconciling, shorten
from towline_operator.desired.seal import EDITED, seal

LONGEST_DETAIL = 1000

TO_RETRY = "raise spec.retryGeneration to run the failed and the skipped jobs again."
STARTING = reconciling("Starting", "Its jobs are being written to Redis.")
CANCELLED = failed("Cancelled", f"It was cancelled. To go on, set spec.cancel to false and {TO_RETRY}")


class Owner(NamedTuple):
    """Kept with a group in Redis, so that a sweep can tell whether its resource still exists."""

    installation: str
    kind: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        installation, _, resource = text.partition(" ")
        kind, _, name = resource.partition("/")
        return cls(installation, kind, name)

    def __str__(self) -> str:
        return f"{self.installation} {self.kind}/{self.name}"


def recorded_run(resource: Batch) -> str | None:
    """The run that was started for the resource, or for the one that it was restored from."""
    return resource.status.run or resource.metadata.annotations.get(RUN_ANNOTATION)


def run_id(resource: Batch) -> str:
    """A new run is named after the uid, so every attempt to start it finds the same group."""
    return recorded_run(resource) or resource.metadata.uid.replace("-", "")


def wants_retry(resource: Batch, acted_on: int | None) -> bool:
    return not resource.spec.cancel and resource.spec.retry_generation > (acted_on or 0)


def is_settled(resource: Batch) -> bool:
    """Its outcome is reported, and nobody has asked for another."""
    status = resource.status
    return status.holds("Finished") and not wants_retry(resource, status.retry_generation)


def observed_status(resource: Batch, group: records.GroupStatus, now: datetime) -> GroupStatus:
    return GroupStatus(
        observed_generation=resource.metadata.generation,
        conditions=_conditions(resource, _judge(group), now),
        run=group.id,
        **seal(resource),
        retry_generation=group.retry_generation,
        total_jobs=group.total,
        pending_jobs=group.pending,
        succeeded_jobs=group.succeeded,
        failed_jobs=group.failed,
        skipped_jobs=group.skipped,
        progress=group.progress,
        failures=[_failure(failure) for failure in group.failures],
    )


def blocked_status(resource: Batch, verdict: Verdict, now: datetime) -> GroupStatus:
    """The last counts stay. So does an outcome, which nothing that befalls Redis later can change."""
    if is_settled(resource):
        return unchanged_status(resource)
    status = _amended(resource, _conditions(resource, verdict, now))
    if verdict.final:
        return status.model_copy(update={"retry_generation": resource.spec.retry_generation})
    return status


def edited_status(resource: Batch, now: datetime) -> GroupStatus:
    """Not sealed, so that the edit can be undone."""
    return _amended(resource, _conditions(resource, EDITED, now)).model_copy(
        update={"spec_digest": resource.status.spec_digest, "sealed": False}
    )


def unchanged_status(resource: Batch) -> GroupStatus:
    current = {"observed_generation": resource.metadata.generation}
    return _amended(resource, [each.model_copy(update=current) for each in resource.status.conditions])


def _amended(resource: Batch, conditions: list[Condition]) -> GroupStatus:
    changes = {"observed_generation": resource.metadata.generation, "conditions": conditions}
    return resource.status.model_copy(update=changes | (seal(resource) if recorded_run(resource) else {}))


def _conditions(resource: Batch, verdict: Verdict, now: datetime) -> list[Condition]:
    complete = verdict.state is State.READY
    return conditions(
        resource,
        verdict,
        now,
        Complete=complete,
        Failed=verdict.final and not complete,
        Finished=verdict.final,
    )


def _judge(group: records.GroupStatus) -> Verdict:
    if group.complete:
        return Verdict(State.READY, "Complete", "Every job and callback succeeded.", final=True)
    if not group.finished:
        if group.cancelled:
            return reconciling("Cancelling", "It is cancelled, and waits for running jobs and callbacks.")
        return reconciling(
            "Running", f"It is running. If it makes no progress, see the Queue of {group.queue}."
        )
    if group.cancelled_by == "Cancelled":
        return CANCELLED
    first = next((f" The first failure, of {each.job}: {each.error}" for each in group.failures), "")
    if group.failed:
        return failed(
            "JobFailed", f"{group.failed} of {group.total} jobs failed. Fix the cause, then {TO_RETRY}{first}"
        )
    return failed(
        "CallbackFailed",
        f"A callback failed. Fix the cause, then raise spec.retryGeneration to run callbacks again.{first}",
    )


def _failure(failure: records.Failure) -> Failure:
    return Failure(
        id=failure.id,
        job=failure.job,
        arguments=shorten(failure.arguments, LONGEST_DETAIL),
        reason=failure.reason,
        error=shorten(failure.error, LONGEST_DETAIL),
        pod=failure.pod,
    )
