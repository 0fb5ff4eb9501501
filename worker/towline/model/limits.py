"""How a limit is written in a job's header. store/lua/limit/kinds.lua is the other half of this module.

It is a name, and for all but a plain lock a star, a letter and its numbers.
"""

from towline.model import units


def lock(name: str, *, waits: bool = True) -> str:
    return name if waits else f"{name}*t"


def unique(name: str, ttl: float | None) -> str:
    return f"{name}*u{units.milliseconds(ttl) if ttl else ''}"


def concurrency(name: str, capacity: int) -> str:
    return f"{name}*c{capacity}"


def rate(name: str, limit: int, per: float) -> str:
    return f"{name}*r{limit}/{units.milliseconds(per)}"
