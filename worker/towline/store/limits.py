"""Locks, limits of N and rate limits, for a job that did not get them with its claim."""

from collections import Counter
from typing import NotRequired, TypedDict
from urllib.parse import unquote

from towline.diagnostics import wording
from towline.diagnostics.masking import mask, mask_start
from towline.model.records import BusyKey, HeldLock
from towline.store.scripts import Script
from towline.store.section import Section


class AcquireRequest(TypedDict):
    worker: str
    job: str
    limit: str  # as model/limits.py writes it
    free: NotRequired[bool]


class AcquireReply(TypedDict):
    taken: bool


class ReadRequest(TypedDict):
    most: int
    queue: NotRequired[str]


class StoredLock(TypedDict):
    job: str
    held_for: int
    waiters: int


class LocksReply(TypedDict):
    count: int
    locks: dict[str, StoredLock]


class StoredLine(TypedDict, total=False):
    waiting: int
    letter: str
    running: int
    capacity: int
    per: int
    opens_in: int


class KeysReply(TypedDict):
    lines: dict[str, StoredLine]
    fair_keys: dict[str, int]  # by a text that ends with the key


ACQUIRE = Script[AcquireRequest, AcquireReply]("limit.acquire")
READ_LOCKS = Script[ReadRequest, LocksReply]("limit.read_locks")
READ_KEYS = Script[ReadRequest, KeysReply]("limit.read_keys")


class Limits(Section):
    async def take(self, worker: str, job_id: str, limit: str) -> bool:
        """Settling the claim gives it back."""
        return (await ACQUIRE.call(self._transport, {"worker": worker, "job": job_id, "limit": limit}))[
            "taken"
        ]

    async def free_unique(self, worker: str, job_id: str, name: str) -> None:
        await ACQUIRE.call(self._transport, {"worker": worker, "job": job_id, "limit": name, "free": True})

    async def locks(self, most: int = 200) -> tuple[int, list[HeldLock]]:
        """How many locks are held, and up to `most` of them."""
        reply = await READ_LOCKS.call(self._transport, {"most": most})
        return reply["count"], [
            HeldLock(shown(name), lock["job"], lock["held_for"] / 1000, lock["waiters"])
            for name, lock in sorted(reply["locks"].items())
        ]

    async def busiest(self, queue: str, most: int = 20) -> list[BusyKey]:
        reply = await READ_KEYS.call(self._transport, {"queue": queue, "most": most})
        by_key = Counter[str]()
        for field, count in reply["fair_keys"].items():
            by_key[field.partition("\t=")[2]] += count
        found = [BusyKey(queue, shown(key), count, "its turn") for key, count in by_key.most_common(most)]
        found += (
            BusyKey(queue, shown(name), line["waiting"], _wait(line)) for name, line in reply["lines"].items()
        )
        return sorted(found, key=lambda each: (-each.waiting, each.key))[:most]


def shown(name: str) -> str:
    start, was_cut, digest = map(unquote, name.partition("#"))
    return f"{mask_start(start, len(start))}#{digest}" if was_cut else mask(start)


def _wait(line: StoredLine) -> str:
    if line.get("opens_in") == 0:
        return "a worker"
    if line.get("letter") == "c":
        return f"a place: {line['running']:,} of {line['capacity']:,} are taken"
    if line.get("letter") == "r":
        return f"the rate of {line['capacity']:,} in {wording.duration(line['per'] / 1000)}"
    return "the lock"
