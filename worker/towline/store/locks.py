"""What admits a job from its slot: locks and rate limits. Settling the claim frees its locks."""

from typing import NotRequired
from urllib.parse import unquote

from typing_extensions import TypedDict

from towline.diagnostics.masking import mask, mask_start
from towline.model import units
from towline.model.records import HeldLock
from towline.store.scripts import Script
from towline.store.section import Section


class LockRequest(TypedDict):
    worker: str
    job: str
    name: str
    unique: NotRequired[bool]  # held until the job ends, and not just its attempt
    ttl: NotRequired[int | None]
    free: NotRequired[bool]


class LockReply(TypedDict):
    taken: bool


class ThrottleRequest(TypedDict):
    name: str
    limit: int
    per: int
    has_turn: bool  # it has waited for a turn that this script gave it


class ThrottleReply(TypedDict):
    admitted: bool
    wait: NotRequired[int]


class ReadRequest(TypedDict):
    most: int


class StoredLock(TypedDict):
    job: str
    held_for: int
    waiters: int


class ReadReply(TypedDict):
    count: int
    locks: dict[str, StoredLock]


LOCK = Script[LockRequest, LockReply]("limit.lock")
THROTTLE = Script[ThrottleRequest, ThrottleReply]("limit.throttle")
READ_LOCKS = Script[ReadRequest, ReadReply]("limit.read_locks")


class Locks(Section):
    async def take(
        self, worker: str, job_id: str, name: str, *, unique: bool = False, ttl: float | None = None
    ) -> bool:
        """Holds it for this attempt, or if `unique` until the job ends, but for `ttl` seconds at most."""
        request: LockRequest = {"worker": worker, "job": job_id, "name": name, "unique": unique}
        request["ttl"] = units.milliseconds(ttl) if ttl else None
        return (await LOCK.call(self._transport, request))["taken"]

    async def free_unique(self, worker: str, job_id: str, name: str) -> None:
        await LOCK.call(self._transport, {"worker": worker, "job": job_id, "name": name, "free": True})

    async def throttle(self, name: str, limit: int, per: float, *, has_turn: bool) -> float | None:
        """None if the job is admitted, or else the seconds until its turn."""
        reply = await THROTTLE.call(
            self._transport,
            {"name": name, "limit": limit, "per": units.milliseconds(per), "has_turn": has_turn},
        )
        return None if reply["admitted"] else reply["wait"] / 1000

    async def held(self, most: int = 200) -> tuple[int, list[HeldLock]]:
        """How many locks are held, and up to `most` of them."""
        reply = await READ_LOCKS.call(self._transport, {"most": most})
        return reply["count"], [
            HeldLock(_shown(name), lock["job"], lock["held_for"] / 1000, lock["waiters"])
            for name, lock in sorted(reply["locks"].items())
        ]


def _shown(name: str) -> str:
    start, was_cut, digest = map(unquote, name.partition("#"))
    return f"{mask_start(start, len(start))}#{digest}" if was_cut else mask(start)
