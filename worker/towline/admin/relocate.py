"""Takes a namespace, with all of its jobs, to another Redis.

Each side refuses all other work meanwhile. The old one goes on refusing, so that a process which still has
its URL fails, and strands no job.
"""

import contextlib
import fnmatch
import itertools

from towline.diagnostics.wording import count
from towline.errors import RedisError, TowlineError
from towline.model import ids
from towline.store import Store, keys

LEFT, ARRIVING = "left", "arriving"
OLD_KEYS_KEPT_FOR = 7 * 86400_000

# With none of these, a namespace holds only what the operator and idle workers would write again.
_WORK = (
    "ready",
    "delayed",
    "turns",
    "line",
    "claims",
    "inbox",
    "failed",
    "unfinished",
    "moving",
    "schedule_definitions",
)


async def relocate(source: Store, target: Store) -> int:
    """Returns how many keys it has copied. After any error, it is safe to call again."""
    old, new, token = source.relocation, target.relocation, ids.new_id()
    found = await old.format()
    if not found:
        raise TowlineError(f"{source.address} has nothing of the namespace {source.namespace}. Check both.")
    if (
        found.startswith(LEFT)
        and (await new.format()).isdigit()
        and await new.identity() == await old.identity()
    ):
        await old.expire(await old.keys(), OLD_KEYS_KEPT_FOR)
        return 0
    if found.isdigit():
        await _refuse_running_jobs(source)
        await old.ensure_identity()
    elif not found.startswith(LEFT) or await old.is_expiring():
        raise TowlineError(
            f"This namespace is no longer on {source.address}. Relocate it from where it is now."
        )
    await old.keys()  # so that a user who may not is refused before anything has changed
    await new.keys()

    version = found.rpartition(" ")[2]
    await _swap(source, found, left := f"{LEFT} {token} {version}")
    try:
        count, last = await _copy(source, target, token)
    except BaseException:
        with contextlib.suppress(RedisError):
            await old.swap_format(left, version)
        raise
    await _swap(target, last, version)
    await old.expire(await old.keys(), OLD_KEYS_KEPT_FOR)
    return count


async def _refuse_running_jobs(source: Store) -> None:
    if running := sum(worker.claims for worker in await source.workers.statuses() if worker.alive):
        raise TowlineError(
            f"Workers hold {count(running, 'job')}, which would run again. "
            "Suspend the Queues, or run `towline pause`, and wait for those jobs to end."
        )


async def _copy(source: Store, target: Store, token: str) -> tuple[int, str]:
    """Returns the number of keys, and what the target's `format` then holds."""
    old, new = source.relocation, target.relocation
    found, steps = await new.format(), (f"{ARRIVING} {token} {step}" for step in itertools.count())
    if token in found:
        raise TowlineError(f"{source.address} and {target.address} are the same Redis. Name another.")
    await _swap(target, found, step := next(steps))
    leftovers = await new.keys()
    if not found.startswith((LEFT, ARRIVING)) and _hold_work(target, leftovers):
        await _swap(target, step, found)
        raise TowlineError(
            f"{target.address} already holds jobs or schedules of this namespace, and "
            "two sets cannot be merged. "
            "Let workers finish those on one of the two, and forget its failed jobs."
        )
    await new.expire(leftovers, 0)
    names = await old.keys()
    try:
        async for pieces in old.read(names):
            if not await new.write(pieces, step, step := next(steps)):
                raise _overtaken(target)
    except BaseException:
        with contextlib.suppress(RedisError):
            if token in (step := await new.format()):
                await new.expire(await new.keys(), 0)
                await new.swap_format(step, "")
        raise
    return len(names), step


def _hold_work(store: Store, names: list[bytes]) -> bool:
    patterns = [(keys.prefix(store.namespace) + keys.PATTERNS[name]).encode() for name in _WORK]
    return any(fnmatch.filter(names, pattern) for pattern in patterns)


async def _swap(store: Store, old: str, new: str) -> None:
    if not await store.relocation.swap_format(old, new):
        raise _overtaken(store)


def _overtaken(store: Store) -> TowlineError:
    return TowlineError(f"Something else has changed the namespace on {store.address}. Run this again.")
