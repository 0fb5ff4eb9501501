"""What an application has defined: its jobs, its middleware and its hooks."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

from towline.define.arguments import Codec
from towline.define.gates import Gate
from towline.define.templates import Key
from towline.define.unique import Uniqueness, UniqueUntil
from towline.model import units, wire
from towline.model.claims import Claim
from towline.model.records import Failure
from towline.model.units import Duration

if TYPE_CHECKING:
    from towline.execution.context import RunningJob

Middleware = Gate | Callable[["RunningJob"], AbstractContextManager[Any] | AbstractAsyncContextManager[Any]]
Hook = Callable[[], object]
FailureHook = Callable[[Failure], object]

MAX_CARRIED_BYTES = 16 << 10


@runtime_checkable
class Carrier(Protocol):
    """Middleware that sends some text along from the producer, such as a trace's id."""

    def carry(self) -> Mapping[str, str]: ...


class Layer(NamedTuple):
    is_gate: bool
    enter: Callable[["RunningJob"], Any]


class Definition:
    """A job's function and its settings, checked."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str,
        queue: str,
        tries: int,
        backoff: Duration | Sequence[Duration],
        timeout: Duration,
        retry_for: Duration | None,
        unique: Key | bool,
        unique_for: Duration | None,
        unique_until: UniqueUntil,
        middleware: Sequence[Middleware],
    ) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"Job {name} is a generator, so its body would never run. Remove the yield.")
        self.function = function
        self.name = units.job_name(name)
        self.queue = units.key_name("queue", queue)
        self.is_async = inspect.iscoroutinefunction(function)
        self.wraps_async = inspect.iscoroutinefunction(inspect.unwrap(function))
        self.uses_loop = self.is_async or self.wraps_async
        self.codec = Codec(name, function)
        self.tries = units.count("tries", tries)
        waits = backoff if isinstance(backoff, Sequence) else [backoff]
        self.backoff = tuple(units.seconds("backoff", wait) for wait in waits) or (0.0,)
        self.timeout = units.seconds("timeout", timeout, positive=True)
        self.retry_for = None if retry_for is None else units.seconds("retry_for", retry_for, positive=True)
        self.unique = None if unique is False else Uniqueness(unique, unique_for, unique_until, self.codec)
        if not self.unique and (unique_for is not None or unique_until != "finished"):
            raise ValueError(f"Job {name} sets unique_for or unique_until without unique=. Give it a key.")
        self.carriers = _carriers(middleware)
        self.layers = [self._layer(each) for each in middleware]
        if self.unique:
            self.layers.insert(0, Layer(True, self.unique.take))
            if self.unique.until_processing:
                self.layers.append(Layer(True, self.unique.free))
        self.has_gates = any(layer.is_gate for layer in self.layers)

    def headers(self, options: wire.Headers, hints: str | None) -> wire.Headers | None:
        """For one call, whose `options` come from `using`."""
        headers = options | {"hints": hints} if hints else options.copy()
        if fields := {name: text for carrier in self.carriers for name, text in carrier.carry().items()}:
            headers["carried"] = wire.to_json(fields)
            if (size := len(headers["carried"])) > MAX_CARRIED_BYTES:
                raise ValueError(
                    f"The middleware of {self.name} carries {size:,} bytes. Keep it under 16 KiB."
                )
        return headers or None

    def timeout_of(self, claim: Claim) -> float:
        return claim.headers.get("timeout", 0) / 1000 or self.timeout

    def wait_after(self, tries: int) -> float:
        return self.backoff[min(tries, len(self.backoff)) - 1]

    def _layer(self, middleware: Middleware) -> Layer:
        if isinstance(middleware, Gate):
            return Layer(True, middleware.for_job(self.codec))
        if not callable(middleware):
            raise TypeError(f"middleware={middleware!r} is not callable. Give a function of the running job.")
        return Layer(False, middleware)


def _carriers(middleware: Sequence[object]) -> list[Carrier]:
    return [each for each in middleware if isinstance(each, Carrier)]


@dataclass(slots=True)
class Registry:
    jobs: dict[bytes, Definition] = field(default_factory=dict)  # by name, as it stands in an entry
    on_load: list[Hook] = field(default_factory=list)  # these define more jobs, for `load_app`
    on_startup: list[Hook] = field(default_factory=list)
    on_shutdown: list[Hook] = field(default_factory=list)
    on_failure: list[FailureHook] = field(default_factory=list)

    def add(self, job: Definition) -> None:
        if other := self.jobs.get(job.name.encode()):
            raise ValueError(
                f"Two jobs are named {job.name!r}, in {other.function.__module__} and "
                f"{job.function.__module__}. Give one of them name=."
            )
        self.jobs[job.name.encode()] = job
