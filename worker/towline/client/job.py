"""A job as its application sees it: a function that can also be bound and enqueued."""

import copy
import dataclasses
import functools
import json
from collections.abc import Coroutine
from datetime import datetime
from typing import Any, Self, overload

from towline.client.connection import Client
from towline.client.handle import JobHandle
from towline.client.sending import Sending, senders_of, through
from towline.define.registry import Definition
from towline.model import units, wire
from towline.model.plans import Call, Needs, Output, Range, call_options, take_inputs
from towline.model.units import Duration
from towline.store import Store, run_sync

_MAY_BE_INPUTS = frozenset({Output, list, tuple})


class Job[**P, R]:
    """A function with `@app.job`. Calling it runs the function here, with no queue."""

    def __init__(self, definition: Definition, client: Client) -> None:
        functools.update_wrapper(self, definition.function)
        self.name = definition.name
        self._definition = definition
        self._route = definition.route
        self._options = definition.options
        self._client = client
        self._senders = senders_of(layer.enter for layer in definition.layers)

    def __repr__(self) -> str:
        return f"<Job {self.name}>"

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs the function here and now, as if it were not a job."""
        result: R = self._definition.function(*args, **kwargs)
        return result

    @overload
    def bind[T](self: Job[P, Coroutine[Any, Any, T]], /, *args: P.args, **kwargs: P.kwargs) -> Call[T]: ...
    @overload
    def bind(self, /, *args: P.args, **kwargs: P.kwargs) -> Call[R]: ...
    def bind(self, /, *args: P.args, **kwargs: P.kwargs) -> Call:
        """Checks the arguments and returns the call as a value, for a batch, a chain or `enqueue_many`."""
        job = self._definition
        values = job.codec.by_name(args, kwargs)
        if not _MAY_BE_INPUTS.isdisjoint(map(type, values.values())) and (needs := take_inputs(values)):
            return self._bind_with(needs, values)
        arguments = job.codec.check(values)
        lock = job.unique.lock_for(arguments) if job.unique else None
        encoded, hints = job.codec.encode(arguments)
        if not (hints or job.has_headers or self._options):
            return Call(self.name, encoded, self._route, lock)
        return Call(self.name, encoded, self._route, lock, self._headers(job.keyed_headers(arguments), hints))

    @overload
    def bind_range[T](
        self: Job[P, Coroutine[Any, Any, T]], first: int, last: int, size: int = 1, /, **kwargs: object
    ) -> Range[T]: ...
    @overload
    def bind_range(self, first: int, last: int, size: int = 1, /, **kwargs: object) -> Range[R]: ...
    def bind_range(self, first: int, last: int, size: int = 1, /, **kwargs: object) -> Range:
        """A batch's members for each `size` numbers, ends included. Each gets its own `first` and `last`."""
        needs = take_inputs(kwargs)
        codec = self._definition.codec.without(*needs.inputs) if needs else self._definition.codec
        arguments = codec.check(dict(first=first, last=last, **kwargs))
        encoded, hints = codec.encode(arguments)
        shared = json.loads(encoded)
        del shared["first"], shared["last"]
        # Keys that differ from member to member are left to the workers.
        keyed, other = (self._keyed(arguments | {"first": end, "last": end}, needs) for end in (first, last))
        headers = self._headers(keyed if keyed == other else {}, hints)
        call = Call(self.name, wire.encode_arguments(self.name, shared), self._route, None, headers, needs)
        return Range(call, first, last, size)

    @overload
    def enqueue[T](
        self: Job[P, Coroutine[Any, Any, T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> JobHandle[T]: ...
    @overload
    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> JobHandle[R]: ...
    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> JobHandle:
        """Checks the arguments, and returns once Redis has the job. Raises QueueFull or a RedisError."""
        if self._senders:
            return run_sync(self._send(self._client.blocking, args, kwargs))
        return run_sync(enqueue_call(self._client, self._client.blocking, self.bind(*args, **kwargs)))

    @overload
    async def aenqueue[T](
        self: Job[P, Coroutine[Any, Any, T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> JobHandle[T]: ...
    @overload
    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> JobHandle[R]: ...
    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> JobHandle:
        if self._senders:
            return await self._send(self._client.asyncio, args, kwargs)
        return await enqueue_call(self._client, self._client.asyncio, self.bind(*args, **kwargs))

    def using(
        self,
        *,
        queue: str | None = None,
        delay: Duration | None = None,
        at: datetime | None = None,
        priority: int | None = None,
        expires: Duration | None = None,
        timeout: Duration | None = None,
        keep: Duration | None = None,
    ) -> Self:
        """The same job, with other options for the calls that are made from it."""
        route = self._route if queue is None else dataclasses.replace(self._route, queue=queue)
        if priority is not None:
            route = dataclasses.replace(route, priority=priority)
        if delay is not None or at is not None:
            route = dataclasses.replace(route, delay=units.seconds("delay", delay or 0), at=at)
        if self._definition.debounce and (route.delay or route.at):
            raise ValueError(
                f"Job {self.name} is debounced, which decides when it runs. Leave out delay and at."
            )
        routed = copy.copy(self)
        routed._route, routed._options = (
            route,
            self._options | call_options(timeout=timeout, expires=expires, keep=keep),
        )
        return routed

    async def _send(self, store: Store, args: Any, kwargs: Any) -> JobHandle:
        queues, jobs = {self._route.queue_within(None)}, {self.name}
        sending = Sending(store.address, is_batch=False, binds=True, count=1, queues=queues, jobs=jobs)
        with through(self._senders, sending):
            handle = await enqueue_call(self._client, store, self.bind(*args, **kwargs))
            sending.id = handle.id
        return handle

    def _bind_with(self, needs: Needs, values: dict[str, Any]) -> Call:
        codec = self._definition.codec.without(*needs.inputs)
        arguments = codec.check(values)
        encoded, hints = codec.encode(arguments)
        return Call(
            self.name, encoded, self._route, None, self._headers(self._keyed(arguments, needs), hints), needs
        )

    def _keyed(self, arguments: dict[str, Any], needs: Needs | None) -> wire.Headers:
        if not needs:
            return self._definition.keyed_headers(arguments)
        try:
            return self._definition.keyed_headers({**arguments, **needs.inputs})
        except Exception:  # a key is made from an input, so it is left to the worker
            return {}

    def _headers(self, keyed: wire.Headers, hints: str | None) -> wire.Headers | None:
        headers = keyed | self._options | self._definition.carried_headers()
        return headers | {"hints": hints} if hints else headers or None


async def enqueue_call(client: Client, store: Store, call: Call) -> JobHandle:
    job_id, created = await store.intake.enqueue_one(call, client.limit)
    return JobHandle(client, job_id, created, call.route.queue_within(None))
