"""What an application has defined: its jobs, its middleware and its hooks."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypedDict, runtime_checkable

from towline.define import templates
from towline.define.arguments import Codec
from towline.define.debounce import Debounce, Debouncing
from towline.define.gates import Gate
from towline.define.results import ResultCodec
from towline.define.templates import Key
from towline.define.unique import Uniqueness, UniqueUntil
from towline.model import units, wire
from towline.model.backoff import Backoff, as_function
from towline.model.claims import Claim
from towline.model.plans import DEFAULT_QUEUE, Route, call_options
from towline.model.records import Failure
from towline.model.units import Duration

if TYPE_CHECKING:
    from towline.execution.context import RunningJob

type Middleware = (
    Gate | Callable[[RunningJob], AbstractContextManager[Any] | AbstractAsyncContextManager[Any]]
)
Hook = Callable[[], object]
FailureHook = Callable[[Failure], object]

MAX_CARRIED_BYTES = 16 << 10


@runtime_checkable
class Carrier(Protocol):
    """Middleware that sends some text along from the producer, such as a trace's id."""

    def carry(self) -> Mapping[str, str]: ...


class Layer(NamedTuple):
    is_gate: bool
    enter: Callable[[RunningJob], Any]


class Options(TypedDict, total=False):
    """What `@app.job(...)` takes."""

    name: str | None
    queue: str
    priority: int
    fair_by: Key | None
    tries: int
    backoff: Backoff
    retry_on: type[BaseException] | tuple[type[BaseException], ...] | None
    retry_for: Duration | None
    timeout: Duration
    expires: Duration | None
    keep: Duration | None
    unique: Key | bool
    unique_for: Duration | None
    unique_until: UniqueUntil
    debounce: Debounce | None
    middleware: Sequence[Middleware]


class Definition:
    """A job's function and its settings, checked."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        queue: str = DEFAULT_QUEUE,
        priority: int = 0,
        fair_by: Key | None = None,
        tries: int = 1,
        backoff: Backoff = 0,
        retry_on: type[BaseException] | tuple[type[BaseException], ...] | None = None,
        retry_for: Duration | None = None,
        timeout: Duration = 600,
        expires: Duration | None = None,
        keep: Duration | None = None,
        unique: Key | bool = False,
        unique_for: Duration | None = None,
        unique_until: UniqueUntil = "finished",
        debounce: Debounce | None = None,
        middleware: Sequence[Middleware] = (),
    ) -> None:
        name = getattr(function, "__name__", type(function).__name__) if name is None else name
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"Job {name} is a generator, so its body would never run. Remove the yield.")
        self.function = function
        self.name = units.job_name(name)
        self.route = Route(fallback_queue=queue, fallback_priority=priority)
        self.is_async = inspect.iscoroutinefunction(function)
        self.wraps_async = inspect.iscoroutinefunction(inspect.unwrap(function))
        self.uses_loop = self.is_async or self.wraps_async
        self.codec = codec = Codec(name, function)
        self.tries = units.count("tries", tries)
        self.backoff = as_function(backoff)
        self.retry_on = _exception_types(retry_on)
        self.retry_for = None if retry_for is None else units.seconds("retry_for", retry_for, positive=True)
        self.timeout = units.seconds("timeout", timeout, positive=True)
        self.options = call_options(expires=expires, keep=keep)
        self.unique = None if unique is False else Uniqueness(unique, unique_for, unique_until, codec)
        self.debounce = None if debounce is None else Debouncing(debounce, codec)
        if not self.unique and (unique_for is not None or unique_until != "finished"):
            raise ValueError(f"Job {name} sets unique_for or unique_until without unique=. Give it a key.")
        if self.unique and self.debounce:
            raise ValueError(f"Job {name} sets unique, which keeps the first call, and debounce. Choose one.")
        if retry_on is not None and self.tries == 1:
            raise ValueError(f"Job {name} sets retry_on with tries=1, so nothing is retried. Raise tries.")
        self._fair_key = None if fair_by is None else templates.key_of("fair_by", fair_by, codec)
        self._carriers = _carriers(middleware)
        self._limits = [
            limit for each in middleware if isinstance(each, Gate) and (limit := each.limit_for_claim(codec))
        ]
        self.layers = [self._layer(each) for each in middleware]
        if self.debounce:
            self.layers.insert(0, Layer(True, self.debounce.check))
        if self.unique:
            self.layers.insert(0, Layer(True, self.unique.take))
            if self.unique.until_processing:
                self.layers.append(Layer(True, self.unique.free))
        self.has_gates = any(layer.is_gate for layer in self.layers)
        self.has_headers = bool(self._fair_key or self._limits or self._carriers or self.debounce)

    @functools.cached_property
    def results(self) -> ResultCodec:
        return ResultCodec(self.name, self.function)

    def keyed_headers(self, arguments: dict[str, Any]) -> wire.Headers:
        """Those that depend on a call's arguments."""
        headers: wire.Headers = {}
        if self._fair_key:
            headers["fair_key"] = "=" + self._fair_key(arguments)
        if self._limits:
            headers["limits"] = " ".join([limit(arguments) for limit in self._limits])
        if self.debounce:
            headers["debounce"] = self.debounce.header(arguments)
        return headers

    def carried_headers(self) -> wire.Headers:
        if not self._carriers or not (
            fields := {name: text for carrier in self._carriers for name, text in carrier.carry().items()}
        ):
            return {}
        if (size := len(carried := wire.to_json(fields))) > MAX_CARRIED_BYTES:
            raise ValueError(f"The middleware of {self.name} carries {size:,} bytes. Keep it under 16 KiB.")
        return {"carried": carried}

    def timeout_of(self, claim: Claim) -> float:
        return claim.headers.get("timeout", 0) / 1000 or self.timeout

    def _layer(self, middleware: Middleware) -> Layer:
        if isinstance(middleware, Gate):
            return Layer(True, middleware.for_job(self.codec))
        if not callable(middleware):
            raise TypeError(f"middleware={middleware!r} is not callable. Give a function of the running job.")
        return Layer(False, middleware)


def _carriers(middleware: Sequence[object]) -> list[Carrier]:
    return [each for each in middleware if isinstance(each, Carrier)]


def _exception_types(given: object) -> tuple[type[BaseException], ...]:
    kinds = tuple(given) if isinstance(given, tuple | list) else (BaseException if given is None else given,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
        raise TypeError(
            f"retry_on={given!r} is not allowed. Give exception classes, as in (ConnectionError,)."
        )
    return kinds


@dataclass(slots=True)
class Registry:
    jobs: dict[bytes, Definition] = field(default_factory=dict)  # by name, as it stands in an entry
    on_load: list[Hook] = field(default_factory=list)  # these define more jobs, for `load_app`
    on_unknown: list[Callable[[str], object]] = field(default_factory=list)  # these may define that name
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
