"""Workers as Redis knows them: their heartbeats, their claims and their end."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Literal, NotRequired, TypedDict

from towline.diagnostics.masking import mask_start
from towline.model import units, wire
from towline.model.records import Failure, HeldClaim, Trouble, WorkerInfo, WorkerStatus, known_fields
from towline.store.limits import shown
from towline.store.scripts import Nothing, Script
from towline.store.section import Section

SHOWN_ARGUMENTS = 500  # characters


class Blame(TypedDict):
    """Why a job that a dead worker held may be at fault."""

    cause: Literal[
        "Crash", "Timeout", "Freeze", "Stop"
    ]  # Freeze makes it run alone. Stop says only that it began
    stack: NotRequired[str]  # where it hung, as JSON
    died: NotRequired[str]  # how its process ended
    killed: NotRequired[bool]  # perhaps from outside, since nothing points to a job


@dataclass(frozen=True, slots=True)
class HeartbeatReply:
    # Each signal has a higher stamp than the last. It is Redis's time, unless that clock has stepped back.
    interrupt: float = 0
    restart: float = 0
    restart_age: float = math.inf  # seconds, by that clock
    maintenance_due: bool = False
    cancels: Mapping[str, str] = field(default_factory=dict)  # job id -> ask or force


class HeartbeatRequest(TypedDict):
    worker: str
    info: str  # WorkerInfo, as JSON
    queues: Sequence[str] | None
    running: Mapping[str, float] | None
    retry_after: int
    interval: int  # between its heartbeats
    joining: bool


class HeartbeatFields(TypedDict, total=False):
    lost: bool
    now: str
    interrupt: str
    restart: str
    cancels: dict[str, str]
    maintenance_due: bool


class RetireRequest(TypedDict):
    worker: str
    blamed: Mapping[str, Blame]


class RecordRequest(TypedDict):
    worker: str
    job: str
    failure: str
    traceback: str | None


class ProgressRequest(TypedDict):
    worker: str
    details: Mapping[str, str | bool]  # JSON by job id, where False removes one


class StoredWorker(TypedDict):
    info: str
    retry_after: int
    silent_for: int
    claims: int


class WorkersReply(TypedDict):
    workers: dict[str, StoredWorker]


class ClaimsRequest(TypedDict):
    worker: str
    most: int
    bytes: int  # of each one's name and arguments


class ClaimsReply(TypedDict):
    running: NotRequired[dict[str, float]]


HEARTBEAT = Script[HeartbeatRequest, HeartbeatFields]("worker.heartbeat")
RETIRE = Script[RetireRequest, Nothing]("worker.retire")
RECORD_FAILURE = Script[RecordRequest, Nothing]("worker.record_failure")
REPORT_PROGRESS = Script[ProgressRequest, Nothing]("worker.report_progress")
READ_WORKERS = Script[Nothing, WorkersReply]("worker.read_workers")
READ_CLAIMS = Script[ClaimsRequest, ClaimsReply]("worker.read_claims")


def heartbeat_interval(retry_after: float) -> float:
    return min(1.0, retry_after / 5)


class Workers(Section):
    async def heartbeat(
        self,
        worker: str,
        info: WorkerInfo,
        retry_after: float,
        *,
        joining: bool = False,
        running: Mapping[str, float] | None = None,
    ) -> HeartbeatReply | None:
        """None if the worker was taken for dead. `running` says for how many seconds its jobs have run."""
        request: HeartbeatRequest = {
            "worker": worker,
            "info": wire.to_json(asdict(info)),
            "queues": info.queues or None,
            "running": running or None,
            "retry_after": units.milliseconds(retry_after),
            "interval": units.milliseconds(heartbeat_interval(retry_after)),
            "joining": joining,
        }
        if "lost" in (reply := await HEARTBEAT.call(self._transport, request)):
            return None
        restart = float(reply.get("restart", 0))
        age = (int(reply["now"]) + 1 - restart) / 1000
        return HeartbeatReply(
            float(reply.get("interrupt", 0)), restart, age, reply["maintenance_due"], reply.get("cancels", {})
        )

    async def retire(self, worker: str, blamed: Mapping[str, Blame]) -> None:
        await RETIRE.call(self._transport, {"worker": worker, "blamed": blamed})

    async def record_failure(self, worker: str, failure: Failure, traceback: str | None) -> None:
        """From then on the job never runs again, even if it goes back."""
        text = traceback and wire.to_json(traceback)
        await RECORD_FAILURE.call(
            self._transport,
            {"worker": worker, "job": failure.id, "failure": failure.to_json(), "traceback": text},
        )

    async def report_progress(self, worker: str, details: Mapping[str, str | bool]) -> None:
        await REPORT_PROGRESS.call(self._transport, {"worker": worker, "details": details})

    async def statuses(self) -> list[WorkerStatus]:
        found = (await READ_WORKERS.call(self._transport, {}))["workers"]
        merged: dict[tuple[str, bool], WorkerStatus] = {}
        for worker in sorted(found, key=lambda worker: found[worker]["silent_for"]):
            status = _status(worker, found[worker])
            if first := merged.get((status.id, status.alive)):
                incarnations = *first.incarnations, worker
                status = replace(first, claims=first.claims + status.claims, incarnations=incarnations)
            merged[status.id, status.alive] = status
        return [merged[key] for key in sorted(merged)]

    async def running(self, worker: WorkerStatus, most: int = 100) -> list[HeldClaim]:
        """Some of the claims that it holds, the longest-running first."""
        held: list[HeldClaim] = []
        for incarnation in worker.incarnations:
            reply, entries = await READ_CLAIMS.call_with(
                self._transport, {"worker": incarnation, "most": most, "bytes": 6 * SHOWN_ARGUMENTS}
            )
            held += (_held(wire.Entry.parse(entry), reply.get("running", {})) for entry in entries)
        return sorted(held, key=lambda claim: (-(claim.running_for or 0), claim.id))[:most]


def _held(entry: wire.Entry, seconds: Mapping[str, float]) -> HeldClaim:
    job_id, job, queue, group, arguments = (
        each.decode(errors="replace")
        for each in (entry.id, entry.job, entry.queue, entry.group, entry.arguments)
    )
    headers = wire.read_headers(entry.headers)
    names = tuple(shown(limit.partition("*")[0]) for limit in headers.get("limits", "").split())
    return HeldClaim(
        job_id,
        job,
        queue,
        group or None,
        mask_start(arguments, SHOWN_ARGUMENTS),
        seconds.get(job_id),
        names,
        headers.get("tries", 0) + 1,
    )


def _status(worker: str, stored: StoredWorker) -> WorkerStatus:
    info = known_fields(WorkerInfo, json.loads(stored["info"]))
    info |= {"queues": tuple(info["queues"]), "trouble": info["trouble"] and Trouble(*info["trouble"][:2])}
    return WorkerStatus(
        id=info.get("instance") or worker,
        info=WorkerInfo(**info),
        claims=stored["claims"],
        silent_for=stored["silent_for"] / 1000,
        alive=stored["silent_for"] < stored["retry_after"],
        incarnations=(worker,),
    )
