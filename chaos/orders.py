"""The workload, as plain data. An order is what one enqueue asks for, and follows from a seed and a name."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

QUEUE = "chaos"
RETRY_AFTER = 5  # seconds
SCHEDULES = ("first", "second")
LOCK_KEYS = 3


@dataclass(frozen=True, slots=True)
class Jobs:
    """Jobs of one kind. Each has a token, by which the journals know it."""

    name: str
    kind: str  # the job's name in jobs.py
    count: int = 1
    key: int | None = None  # of its lock
    delay: float = 0

    @property
    def size(self) -> int:
        return self.count

    @property
    def tokens(self) -> list[str]:
        return [token_of(self.name, index) for index in range(self.count)]

    @property
    def attempts(self) -> int:
        return 2 if self.kind in ("retried", "overrunning", "stuck") else 1


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    kind: Literal["batch", "chain"]
    members: tuple["Order", ...]
    roles: tuple[str, ...] = ()  # which callbacks it has
    allow_failures: bool = False
    parallelism: int | None = None

    @property
    def size(self) -> int:
        """Without callbacks, as in a group's status."""
        return sum(member.size for member in self.members)

    @property
    def callbacks(self) -> dict[str, Jobs]:
        return {role: Jobs(f"{self.name}.{role}", "callback") for role in self.roles}


Order = Jobs | Group


def token_of(name: str, index: int) -> str:
    return f"{name}.{index}"


def jobs_in(order: Order, *, callbacks: bool = False) -> Iterator[Jobs]:
    if isinstance(order, Jobs):
        yield order
        return
    for member in order.members:
        yield from jobs_in(member, callbacks=callbacks)
    if callbacks:
        yield from order.callbacks.values()


def tokens_in(order: Order) -> Iterator[str]:
    """Those of callbacks too."""
    return (token for jobs in jobs_in(order, callbacks=True) for token in jobs.tokens)


def groups_in(order: Order) -> Iterator[Group]:
    if isinstance(order, Group):
        yield order
        for member in order.members:
            yield from groups_in(member)


def order_for(seed: int, name: str) -> Order:
    dice = random.Random(f"{seed} {name}")
    weights, makers = zip(*_MENU, strict=True)
    order: Order = dice.choices(makers, weights)[0](name, dice)
    return order


def _batch(name: str, dice: random.Random, depth: int = 1) -> Group:
    members = tuple(_member(f"{name}.{index}", dice, depth, most=15) for index in range(dice.randint(0, 4)))
    allow_failures, parallelism = dice.random() < 0.5, dice.choice((None, None, 3))
    return Group(name, "batch", members, ("then", "catch", "finally"), allow_failures, parallelism)


def _chain(name: str, dice: random.Random, depth: int = 1) -> Group:
    steps = tuple(_member(f"{name}.{index}", dice, depth, most=1) for index in range(dice.randint(1, 4)))
    return Group(name, "chain", steps, ("catch",))


def _member(name: str, dice: random.Random, depth: int, most: int) -> Order:
    if depth < 3 and dice.random() < 0.3:
        return dice.choice((_batch, _chain))(name, dice, depth + 1)
    kind = dice.choices(
        ("plain", "awaited", "napping", "retried", "failing", "locked", "unique"), (6, 6, 2, 1, 1, 1, 1)
    )[0]
    if kind in ("locked", "unique"):
        return Jobs(name, kind, key=dice.randrange(LOCK_KEYS))
    return Jobs(name, kind, dice.randint(1, most) if kind in ("plain", "awaited") else 1)


def _backfill(name: str, _: random.Random) -> Group:
    """Too large for one call, and for the 1,000 members that a queue lets in at a time."""
    members = Jobs(f"{name}.0", "plain", 1200), Jobs(f"{name}.1", "ranged", 1200)
    return Group(name, "batch", members, ("then",))


_MENU: tuple[tuple[float, Callable[[str, random.Random], Order]], ...] = (
    (10, lambda name, dice: Jobs(name, dice.choice(("plain", "awaited")))),
    (20, lambda name, dice: Jobs(name, dice.choice(("plain", "awaited")), dice.randint(2, 400))),
    (10, lambda name, dice: Jobs(name, "napping", dice.randint(1, 6))),
    (0.1, lambda name, dice: Jobs(name, "slow")),
    (10, lambda name, dice: Jobs(name, "delayed", dice.randint(1, 60), delay=dice.uniform(0.1, 3))),
    (15, lambda name, dice: Jobs(name, "unique", key=dice.randrange(LOCK_KEYS))),
    (8, lambda name, dice: Jobs(name, "locked", dice.randint(1, 5), key=dice.randrange(LOCK_KEYS))),
    (3, lambda name, dice: Jobs(name, "retried", dice.randint(1, 3))),
    (8, lambda name, dice: Jobs(name, "kept")),
    (4, lambda name, dice: Jobs(name, "cancelled", delay=dice.choice((0, 0.002, 0.5)))),
    (1, lambda name, dice: Jobs(name, "purged", dice.randint(2, 200), delay=dice.choice((0, 0.5)))),
    (2, lambda name, dice: Jobs(name, "overrunning")),
    (0.5, lambda name, dice: Jobs(name, "stuck")),
    (1, lambda name, dice: Jobs(name, "failing")),
    (8, _batch),
    (8, _chain),
    (0.3, _backfill),
    (0.3, lambda name, dice: Jobs(name, "plain", 2500)),  # in several calls
)
