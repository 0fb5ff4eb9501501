"""Work that can be enqueued, as immutable values: a call, a batch or a chain."""

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, NoReturn, Self, TypeVar, cast, overload

from towline.model import units, wire
from towline.model.units import Duration
from towline.model.wire import Headers

DEFAULT_QUEUE = "default"
MAX_DEPTH = 8
MAX_CALLBACKS = 100
MAX_LISTED = 10_000_000  # members written out one by one, nested ones too
MAX_FAILURES = 100_000
MAX_BOUND = 2**52  # Lua counts in doubles


class Plan:
    """The base of calls, batches and chains."""

    __slots__ = ()

    needs: Needs | None

    def after(self, *others: Plan | Iterable[Plan]) -> Self:
        """The same member, which starts only once the others have succeeded. Put this one in the batch."""
        needs, awaited = self.needs or Needs(), list[Plan]()
        for each in others:
            awaited += (each,) if isinstance(each, Plan) else _as_plans(each)
        return self.with_needs(Needs(needs.inputs, (*needs.after, Output(awaited)), self.origin))

    @property
    def origin(self) -> Plan:
        """What identifies it in a plan. Two calls with equal arguments are still two jobs."""
        return (self.needs and self.needs.origin) or self

    def with_needs(self, needs: Needs) -> Self:
        raise NotImplementedError


class Output:
    """Stands for what some members of a plan will return: one job's value, or a list with each job's."""

    __slots__ = ("is_list", "members", "name")

    def __init__(self, members: Sequence[Plan], is_list: bool = False, name: str | None = None) -> None:
        self.members = members
        self.is_list = is_list
        self.name = name  # of their entry in a manifest

    def __repr__(self) -> str:
        return "<an output>"

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("An output has no value until its job has run. Pass it whole, as an argument.")

    __str__ = __format__ = __bool__ = __iter__ = __getitem__ = _refuse


class Needs(NamedTuple):
    """What a member depends on."""

    inputs: Mapping[str, Output] = MappingProxyType({})  # by parameter
    after: tuple[Output, ...] = ()
    origin: Plan | None = None  # the member that `after` has copied


@dataclass(frozen=True, slots=True)
class Route:
    """Where and when a call goes."""

    queue: str | None = None  # named on the call itself, so it beats a group's
    fallback_queue: str = DEFAULT_QUEUE  # the job's own
    delay: float = 0
    at: datetime | None = None
    priority: int | None = None  # these two go as the queues do
    fallback_priority: int = 0

    def __post_init__(self) -> None:
        units.key_name("queue", self.fallback_queue if self.queue is None else self.queue)
        units.priority(self.fallback_priority if self.priority is None else self.priority)
        if self.at is None:
            return
        units.instant("at", self.at)
        if self.delay:
            raise ValueError(f"delay={self.delay!r} and at={self.at!r} are both set. Give only one.")

    def queue_within(self, group_queue: str | None) -> str:
        return self.queue or group_queue or self.fallback_queue

    def priority_within(self, group_priority: int | None) -> int:
        if self.priority is not None:
            return self.priority
        return self.fallback_priority if group_priority is None else group_priority


class UniqueLock(NamedTuple):
    name: str
    ttl: float | None  # seconds


@dataclass(frozen=True, slots=True)
class Call[R = Any](Plan):
    """One job with its arguments. Make one with `job.bind(...)`."""

    job: str
    arguments: bytes = b"{}"  # a JSON object on one line
    route: Route = field(default_factory=Route)
    unique: UniqueLock | None = None  # taken at enqueue, unless the call is part of a group
    headers: Headers | None = field(default=None, hash=False)
    needs: Needs | None = field(default=None, hash=False, repr=False)

    @property
    def output(self) -> R:
        """What it will return, as an argument for another job of the same batch or chain."""
        return cast(R, Output([self]))

    def with_needs(self, needs: Needs) -> Self:
        return type(self)(self.job, self.arguments, self.route, self.unique, self.headers, needs)


def call_options(
    *,
    timeout: Duration | None = None,
    expires: Duration | None = None,
    fair_key: str | None = None,
    keep: Duration | None = None,
) -> Headers:
    """The headers with which one call overrides its job's settings."""
    headers: Headers = {}
    if timeout is not None:
        headers["timeout"] = units.milliseconds(units.seconds("timeout", timeout, positive=True))
    if expires is not None:
        headers["expires"] = units.milliseconds(units.seconds("expires", expires, positive=True))
    if keep is not None:
        headers["keep"] = units.milliseconds(units.seconds("keep", keep, positive=True))
    if fair_key is not None:
        headers["fair_key"] = "=" + wire.key_part(fair_key)
    return headers


def call(
    job: str,
    arguments: Mapping[str, Any] | None = None,
    /,
    *,
    queue: str | None = None,
    delay: Duration = 0,
    at: datetime | None = None,
    priority: int | None = None,
    fair_key: str | None = None,
    expires: Duration | None = None,
    timeout: Duration | None = None,
    keep: Duration | None = None,
) -> Call:
    """A call of a job by its name, for a process that does not import it. The worker checks the arguments."""
    if not isinstance(arguments, Mapping | None):
        raise TypeError(f"arguments={arguments!r:.80} have no names. Give a dict.")
    route = Route(queue, DEFAULT_QUEUE, units.seconds("delay", delay), at, priority)
    options = call_options(timeout=timeout, expires=expires, fair_key=fair_key, keep=keep)
    values = dict(arguments or {})
    needs = take_inputs(values)
    return Call(units.job_name(job), wire.encode_arguments(job, values), route, None, options or None, needs)


def take_inputs(arguments: dict[str, Any]) -> Needs | None:
    """Takes the outputs out of the arguments. A list of single outputs is the same as `outputs`."""
    inputs = {}
    for name, value in arguments.items():
        if type(value) is Output:
            inputs[name] = value
        elif type(value) in (list, tuple) and value and all(_is_single(each) for each in value):
            inputs[name] = Output([each.members[0] for each in value], is_list=True)
    for name in inputs:
        del arguments[name]
    return Needs(inputs) if inputs else None


def _is_single(value: object) -> bool:
    return type(value) is Output and not value.is_list


# Type checkers would infer that it is invariant, from the list that is its output.
R_co = TypeVar("R_co", covariant=True, default=Any)


@dataclass(frozen=True, slots=True)
class Range(Plan, Generic[R_co]):
    """A batch's members for each `size` numbers from `first` to `last`, both included.

    Each member gets the call's arguments plus its own `first` and `last`. Redis keeps only a cursor.
    """

    call: Call[R_co]
    first: int
    last: int
    size: int = 1

    def __post_init__(self) -> None:
        units.count("size", self.size)
        if not -MAX_BOUND <= self.first <= self.last <= MAX_BOUND:
            raise ValueError(
                f"first={self.first} and last={self.last} are no range. "
                "Give first <= last, both within 2**52 of zero."
            )
        units.count("the range's number of jobs", self.length)

    @property
    def length(self) -> int:
        return (self.last - self.first) // self.size + 1

    @property
    def output(self) -> list[R_co]:
        """What its jobs will return, in order."""
        return outputs(self)

    @property
    def needs(self) -> Needs | None:  # type: ignore[override]
        return self.call.needs

    def with_needs(self, needs: Needs) -> Self:
        return replace(self, call=self.call.with_needs(needs))


Callbacks = Call | Iterable[Call] | None


class Group(Plan):
    """What batches and chains share: members, a default queue and priority, and callbacks."""

    kind: str
    parallelism: int | None = None
    allow_failures = False
    max_failures = MAX_FAILURES
    needs: Needs | None = None
    entries: Sequence[Output] = ()  # those that its manifest names

    def __init__(
        self,
        members: Iterable[Plan],
        name: str | None,
        queue: str | None,
        priority: int | None,
        deadline: Duration | None,
        callbacks: dict[str, Callbacks],
    ) -> None:
        if name is not None and not (isinstance(name, str) and name.isprintable() and len(name) <= 512):
            raise ValueError(f"name={name!r:.60} is not allowed. Give up to 512 printable characters.")
        self.name = name
        self.queue = None if queue is None else units.key_name("queue", queue)
        self.priority = None if priority is None else units.priority(priority)
        self.deadline = None if deadline is None else units.seconds("deadline", deadline, positive=True)
        self.callbacks = {role: _callbacks(role, calls) for role, calls in callbacks.items()}
        self.members, listed = _check_members(members)
        self.listed: int = listed
        self.has_needs = any(map(has_needs, itertools.chain(self.members, *self.callbacks.values())))
        self.height: int = 1 + height_of(self.members)
        if self.height > MAX_DEPTH:
            raise ValueError(
                f"This {self.kind} nests {self.height} deep, over the limit of {MAX_DEPTH}. "
                "Flatten it, or enqueue the inner part from a job."
            )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} name={self.name!r} members={len(self.members)}>"

    @property
    def output(self) -> list[Any]:
        """What its jobs will return, in order, those of nested groups too."""
        return outputs(self)

    def with_needs(self, needs: Needs) -> Self:
        group = copy.copy(self)
        group.needs = needs
        return group


class Batch(Group):
    """Jobs that run in parallel, with callbacks on how they ended.

    - `jobs`: up to 10,000,000 calls, ranges, chains and other batches.
    - `name`: a label for people.
    - `queue`, `priority`: for members and callbacks whose call names none. They beat the job's own.
    - `parallelism`: how many members may be under way at once. A nested group counts as one.
    - `allow_failures`: go on after a failure. Otherwise the first one cancels the batch.
    - `max_failures`: with `allow_failures`, cancel once more than this many have failed.
    - `deadline`: cancel, and run `catch`, if its jobs have not ended this long after it started.
    - `then`, `catch`, `finally_`: each a call or up to 100, for when all has succeeded, for the first
      failure, and for last.
    """

    kind = "batch"

    def __init__(
        self,
        jobs: Iterable[Plan] = (),
        *,
        name: str | None = None,
        queue: str | None = None,
        priority: int | None = None,
        parallelism: int | None = None,
        allow_failures: bool = False,
        max_failures: int = MAX_FAILURES,
        deadline: Duration | None = None,
        then: Callbacks = None,
        catch: Callbacks = None,
        finally_: Callbacks = None,
    ) -> None:
        self.parallelism = None if parallelism is None else units.count("parallelism", parallelism)
        self.allow_failures = bool(allow_failures)
        self.max_failures = units.count("max_failures", max_failures, least=0)
        super().__init__(
            jobs, name, queue, priority, deadline, {"then": then, "catch": catch, "finally": finally_}
        )


class Chain(Group):
    """Steps that run one after another, each only if the one before succeeded.

    A step is a call, a range, a batch or another chain. The options mean what those of a Batch do.
    """

    kind = "chain"
    parallelism = 1

    def __init__(
        self,
        *steps: Plan,
        name: str | None = None,
        queue: str | None = None,
        priority: int | None = None,
        deadline: Duration | None = None,
        catch: Callbacks = None,
    ) -> None:
        if not steps:
            raise ValueError("A chain needs at least one step, such as Chain(charge.bind(9)).")
        super().__init__(steps, name, queue, priority, deadline, {"catch": catch})


@overload
def outputs[R](members: Range[R] | Iterable[Call[R] | Range[R]], /) -> list[R]: ...
@overload
def outputs(members: Plan | Iterable[Plan], /) -> list[Any]: ...
def outputs(members: Plan | Iterable[Plan], /) -> list[Any]:
    """What these will return, as one argument: a list, in order, with an item for each job."""
    return cast(list[Any], Output([members] if isinstance(members, Plan) else _as_plans(members), True))


def has_needs(plan: Plan) -> bool:
    return plan.needs is not None or (type(plan) is not Call and isinstance(plan, Group) and plan.has_needs)


def _as_plans(given: Iterable[Plan]) -> tuple[Plan, ...]:
    if isinstance(given, Output | str) or not isinstance(given, Iterable):
        raise TypeError(f"{given!r:.80} is not a call. Give what job.bind(...) has made, or a list of those.")
    return as_members(given)


def as_members(plans: Iterable[Plan]) -> tuple[Plan, ...]:
    return _check_members(plans)[0]


def _check_members(plans: Iterable[Plan]) -> tuple[tuple[Plan, ...], int]:
    """The members, and how many they list with their nested ones."""
    members = tuple(itertools.islice(plans, MAX_LISTED + 1))
    for index, member in enumerate(members):
        if not isinstance(member, Plan):
            raise TypeError(f"Member {index} is {member!r:.80}, not a plan. Make one with job.bind(...).")
    listed = len(members) + sum(member.listed for member in members if isinstance(member, Group))
    if listed > MAX_LISTED:
        raise ValueError(f"This lists over {MAX_LISTED:,} members. Use job.bind_range, which counts as one.")
    return members, listed


def height_of(members: Iterable[Plan]) -> int:
    return max((member.height for member in members if isinstance(member, Group)), default=0)


def check_depth(members: Iterable[Plan], depth: int) -> None:
    """For members that join a group which is `depth` deep."""
    if (deepest := depth + height_of(members)) > MAX_DEPTH:
        raise ValueError(f"These members would nest {deepest} deep, over {MAX_DEPTH}. Flatten them.")


def calls_of(plan: Plan, queue: str | None = None) -> Iterator[tuple[Call | Range, str]]:
    """Every call and range in the plan, callbacks too, each with the queue that it goes to."""
    if isinstance(plan, Group):
        for part in itertools.chain(plan.members, *plan.callbacks.values()):
            yield from calls_of(part, plan.queue or queue)
    elif isinstance(plan, Call | Range):
        yield plan, (plan.call if isinstance(plan, Range) else plan).route.queue_within(queue)


def queues_of(plan: Plan) -> set[str]:
    return {queue for _, queue in calls_of(plan)}


def _callbacks(role: str, given: Callbacks) -> tuple[Call, ...]:
    listed = () if given is None else given if isinstance(given, Iterable) else (given,)
    calls = tuple(itertools.islice(listed, MAX_CALLBACKS + 1))
    for call in calls:
        if not isinstance(call, Call):
            raise TypeError(f"{role}={call!r:.80} is not a call. Make one with job.bind(...).")
    if len(calls) > MAX_CALLBACKS:
        raise ValueError(f"{role} has over {MAX_CALLBACKS} calls. Enqueue a batch from one.")
    return calls
