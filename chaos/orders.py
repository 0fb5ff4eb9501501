"""An order is what one enqueue asks for, as plain data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

QUEUE = "chaos"
STRICT_QUEUE = "strict"  # one slot serves it, so its jobs start in the queue's own order
RETRY_AFTER = 5  # seconds
URGENT = 10  # the priority of a group that its producer waits for


@dataclass(frozen=True, slots=True)
class Jobs:
    """Jobs of one kind. Each has a token, by which the journals know it."""

    name: str
    kind: str  # the job's name in the application
    count: int = 1
    key: int | None = None  # of its lock or its limit
    delay: float = 0
    priority: int = 0
    inputs: tuple[str, ...] = ()  # the names of the siblings whose outputs it takes
    withdrawn: bool = False  # its producer may cancel, purge or replace it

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
    members: tuple[Order, ...]
    roles: tuple[str, ...] = ()  # which callbacks it has
    allow_failures: bool = False
    parallelism: int | None = None
    priority: int = 0
    withdrawn: bool = False  # its producer may cancel it

    @property
    def size(self) -> int:
        """Without callbacks, as in a group's status."""
        return sum(member.size for member in self.members)

    @property
    def callbacks(self) -> dict[str, Jobs]:
        return {role: Jobs(f"{self.name}.{role}", "callback") for role in self.roles}


Order = Jobs | Group


def order_from(fields: Mapping[str, Any]) -> Order:
    """Undoes `asdict` and JSON."""
    if "members" not in fields:
        return Jobs(**{**fields, "inputs": tuple(fields["inputs"])})
    members = tuple(map(order_from, fields["members"]))
    return Group(**{**fields, "members": members, "roles": tuple(fields["roles"])})


def work_of(name: str) -> str:
    """Each name and token begins with its kind of work."""
    return name.partition("-")[0]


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


def tokens_in(order: Order, *, callbacks: bool = True) -> Iterator[str]:
    return (token for jobs in jobs_in(order, callbacks=callbacks) for token in jobs.tokens)


def groups_in(order: Order) -> Iterator[Group]:
    if isinstance(order, Group):
        yield order
        for member in order.members:
            yield from groups_in(member)
