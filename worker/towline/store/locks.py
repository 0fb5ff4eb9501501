"""What admits a job from its slot: locks and rate limits. Settling the claim frees its locks."""

from urllib.parse import unquote

from towline import units
from towline.masking import mask, mask_start
from towline.records import HeldLock
from towline.store.section import Section


class Locks(Section):
    async def take(
        self, worker: str, job_id: str, name: str, *, unique: bool = False, ceiling: float | None = None
    ) -> bool:
        """Holds it for this attempt, or if `unique` until the job ends, but for `ceiling` seconds at most."""
        answer = await self._ask(
            "lock",
            worker=worker,
            job=job_id,
            name=name,
            unique=unique,
            ceiling=ceiling and units.milliseconds(ceiling),
        )
        return bool(answer.get("taken"))

    async def free_unique(self, worker: str, job_id: str, name: str) -> None:
        await self._ask("lock", worker=worker, job=job_id, name=name, free=True)

    async def throttle(self, name: str, limit: int, per: float, *, has_turn: bool) -> float | None:
        """None if the job is admitted, or else the seconds until its turn."""
        answer = await self._ask(
            "throttle", name=name, limit=limit, per=units.milliseconds(per), has_turn=has_turn
        )
        return answer["wait"] / 1000 if "wait" in answer else None

    async def held(self, most: int = 200) -> tuple[int, list[HeldLock]]:
        """How many locks are held, and up to `most` of them."""
        answer = await self._ask("read_locks", most=most)
        return answer["count"], [
            HeldLock(_shown(name), lock["job"], lock["held_for"] / 1000, lock["waiters"])
            for name, lock in sorted(dict(answer["locks"]).items())
        ]


def _shown(name: str) -> str:
    start, was_cut, digest = map(unquote, name.partition("#"))
    return f"{mask_start(start, len(start))}#{digest}" if was_cut else mask(start)
