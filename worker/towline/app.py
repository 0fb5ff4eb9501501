"""The application: where jobs are defined and enqueued. Each call that does I/O has an `a` twin."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, Unpack, overload

from towline.admin import overview, ticking
from towline.admin.app_schedules import AppSchedules
from towline.admin.check import Report, check
from towline.admin.failed import FailedJobs
from towline.admin.overview import Overview
from towline.admin.queues import QueueHandle
from towline.client.connection import Client
from towline.client.groups import BatchHandle, ChainHandle
from towline.client.handle import JobHandle
from towline.client.job import Job, enqueue_call
from towline.client.sending import Sending, senders_of, through
from towline.define.registry import Definition, FailureHook, Hook, Middleware, Options
from towline.execution.drain import Drainer
from towline.model import units
from towline.model.plans import DEFAULT_QUEUE, Batch, Call, Chain, Plan
from towline.model.records import GroupStatus, QueueStatus, WorkerStatus, from_milliseconds
from towline.outbox import Outbox
from towline.store import Store, run_sync

Enqueued = JobHandle | BatchHandle | ChainHandle


class App:
    """An application's jobs, and its way to Redis. It connects on first use.

    - `url`: a Redis, or `memory://` for tests. The default is TOWLINE_URL.
    - `namespace`: keeps tenants' jobs apart. The default is TOWLINE_NAMESPACE, or `default`.
    - `middleware`: wraps every job.
    - `max_pending`: a limit of this producer's own on each queue, below that of its Queue.

    It has `failed`, `outbox` and `schedules`, which are a FailedJobs, an Outbox and an AppSchedules.
    """

    def __init__(
        self,
        url: str | None = None,
        namespace: str | None = None,
        *,
        middleware: Sequence[Middleware] = (),
        max_pending: int | None = None,
    ) -> None:
        self.client = Client(url, namespace, max_pending)
        self.registry = self.client.registry
        self.failed = FailedJobs(self.client)
        self.outbox = Outbox(self.client)
        self.schedules = AppSchedules(self.client)
        self._middleware = tuple(middleware)
        self.client.senders = senders_of(self._middleware)
        self._drainer = Drainer(self.registry, self.client)

    @overload
    def job[**P, R](self, function: Callable[P, R], /) -> Job[P, R]: ...
    @overload
    def job[**P, R](self, /, **options: Unpack[Options]) -> Callable[[Callable[P, R]], Job[P, R]]: ...
    def job(self, function: Callable[..., Any] | None = None, /, **options: Unpack[Options]) -> Any:
        """Makes a function a job. It may run more than once after a fault, so keep it idempotent.

        - `name`: what manifests and Redis call it. The default is the function's, and no two jobs share one.
        - `queue`: where it goes unless a call or its batch names another. The default is `default`.
        - `tries`: how many attempts may end in an exception or a timeout. The default is 1.
        - `backoff`: the wait between tries, as a duration, a list of them, an Exponential or a function.
        - `retry_on`: the exceptions that are tried again. The default is all.
        - `retry_for`: a bound on all retries and waits, from the start of the first attempt.
        - `timeout`: how long one attempt may take. The default is 600 seconds.
        - `expires`: it fails if its first attempt has not begun this long after it was due.
        - `priority`: from -100 to 100, and higher goes first. The default is 0.
        - `fair_by`: a key. Jobs with different keys take turns.
        - `debounce`: a Debounce, which merges a burst of calls into the last.
        - `unique`: a key, or True for all arguments. While one job has it, no other is enqueued.
        - `unique_for`: how long that lock counts at most.
        - `unique_until`: "processing" frees the lock just before the job starts. The default is "finished".
        - `keep`: how long its status and its result are kept after it ends.
        - `middleware`: wraps each attempt.
        """
        if unknown := options.keys() - Options.__annotations__.keys():
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"@app.job has no option {min(unknown)!r}. It takes: {known}.")
        options["middleware"] = (*self._middleware, *options.get("middleware", ()))

        def define[**P, R](function: Callable[P, R]) -> Job[P, R]:
            if not callable(function):
                raise TypeError(f"@app.job got {function!r}, not a function. Give options by name.")
            definition = Definition(function, **options)
            self.registry.add(definition)
            return Job(definition, self.client)

        return define if function is None else define(function)

    def on_startup[H: Hook](self, hook: H) -> H:
        """Runs once in each process that runs jobs, before it claims any."""
        self.registry.on_startup.append(hook)
        return hook

    def on_shutdown[H: Hook](self, hook: H) -> H:
        """Runs when a process that runs jobs stops cleanly."""
        self.registry.on_shutdown.append(hook)
        return hook

    def on_failure[H: FailureHook](self, hook: H) -> H:
        """Sees every final failure, timeouts and lost workers included."""
        self.registry.on_failure.append(hook)
        return hook

    @overload
    def enqueue[R](self, plan: Call[R]) -> JobHandle[R]: ...
    @overload
    def enqueue(self, plan: Batch) -> BatchHandle: ...
    @overload
    def enqueue(self, plan: Chain) -> ChainHandle: ...
    @overload
    def enqueue(self, plan: Plan) -> Enqueued: ...
    def enqueue(self, plan: Plan) -> Enqueued:
        """Enqueues a call, a batch or a chain, and returns a handle on it."""
        enqueue = self._send if self.client.senders else self._enqueue
        return run_sync(enqueue(self.client.blocking, plan))

    @overload
    async def aenqueue[R](self, plan: Call[R]) -> JobHandle[R]: ...
    @overload
    async def aenqueue(self, plan: Batch) -> BatchHandle: ...
    @overload
    async def aenqueue(self, plan: Chain) -> ChainHandle: ...
    @overload
    async def aenqueue(self, plan: Plan) -> Enqueued: ...
    async def aenqueue(self, plan: Plan) -> Enqueued:
        enqueue = self._send if self.client.senders else self._enqueue
        return await enqueue(self.client.asyncio, plan)

    def enqueue_many[R](self, calls: Iterable[Call[R]]) -> list[JobHandle[R]]:
        """Enqueues independent jobs, a thousand to a round trip."""
        return run_sync(self._enqueue_many(self.client.blocking, calls))

    async def aenqueue_many[R](self, calls: Iterable[Call[R]]) -> list[JobHandle[R]]:
        return await self._enqueue_many(self.client.asyncio, calls)

    def enqueue_once(self, call: Call, *, name: str, scheduled_at: datetime) -> bool:
        """Enqueues only for the first caller with this name and time, in any process, and tells it so."""
        return run_sync(self._enqueue_once(self.client.blocking, call, name, scheduled_at))

    async def aenqueue_once(self, call: Call, *, name: str, scheduled_at: datetime) -> bool:
        return await self._enqueue_once(self.client.asyncio, call, name, scheduled_at)

    def find_job(self, job_id: str) -> JobHandle:
        """Does no I/O: the handle's methods raise NotFound if there is no such job."""
        return JobHandle(self.client, job_id)

    def queue(self, name: str = DEFAULT_QUEUE) -> QueueHandle:
        """A handle on one queue. It does no I/O."""
        return QueueHandle(self.client, name)

    def status(self, limit: int = 20) -> Overview:
        """What `towline status` shows. `limit` bounds each of its lists but the queues and the workers."""
        return run_sync(overview.take(self.client.blocking, limit))

    async def astatus(self, limit: int = 20) -> Overview:
        return await overview.take(self.client.asyncio, limit)

    def workers(self) -> list[WorkerStatus]:
        """The namespace's workers, as their last heartbeats describe them."""
        return run_sync(self.client.blocking.workers.statuses())

    async def aworkers(self) -> list[WorkerStatus]:
        return await self.client.asyncio.workers.statuses()

    def groups(self, *, finished: bool = False, limit: int = 100) -> list[GroupStatus]:
        """The outermost batches and chains that are under way, or else those that finished last."""
        return run_sync(overview.groups(self.client.blocking, finished, limit))

    async def agroups(self, *, finished: bool = False, limit: int = 100) -> list[GroupStatus]:
        return await overview.groups(self.client.asyncio, finished, limit)

    def restart(self, *queues: str) -> None:
        """Has every worker, or those of the named queues, load the application afresh."""
        run_sync(self.client.blocking.signals.send("restart", queues))

    async def arestart(self, *queues: str) -> None:
        await self.client.asyncio.signals.send("restart", queues)

    def check(self, *, repair: bool = False) -> Report:
        """What `towline check` does."""
        return run_sync(check(self.client.blocking, repair=repair))

    async def acheck(self, *, repair: bool = False) -> Report:
        return await check(self.client.asyncio, repair=repair)

    def find_batch(self, batch_id: str) -> BatchHandle:
        """Does no I/O: the handle's methods raise NotFound if there is no such batch."""
        return BatchHandle(self.client, batch_id)

    def find_chain(self, chain_id: str) -> ChainHandle:
        """Does no I/O: the handle's methods raise NotFound if there is no such chain."""
        return ChainHandle(self.client, chain_id)

    def interrupt(self) -> None:
        """Asks every running job to stop at its next checkpoint. Workers hear of it within a second."""
        self.client.hear_interrupt(run_sync(self.client.blocking.signals.send("interrupt")))

    async def ainterrupt(self) -> None:
        self.client.hear_interrupt(await self.client.asyncio.signals.send("interrupt"))

    def interrupted_since(self, moment: datetime) -> bool:
        """Whether there was an interrupt at or after `moment`, by Redis's clock."""
        return run_sync(_interrupted_since(self.client.blocking, moment))

    async def ainterrupted_since(self, moment: datetime) -> bool:
        return await _interrupted_since(self.client.asyncio, moment)

    def drain(self, *queues: str, raise_errors: bool = False) -> int:
        """Runs every due job here, in order, those that they enqueue too. Returns how many ran."""
        run_sync(_tick_in_memory(self.client.blocking))
        return self._drainer.drain(queues, raise_errors)

    async def adrain(self, *queues: str, raise_errors: bool = False) -> int:
        await _tick_in_memory(self.client.asyncio)
        return await self._drainer.adrain(queues, raise_errors)

    def has_due_jobs(self, *queues: str) -> bool:
        """Whether a job of these queues, or of any, could run now."""
        return any(queue.runnable for queue in run_sync(_statuses(self.client.blocking, queues)))

    async def ahas_due_jobs(self, *queues: str) -> bool:
        return any(queue.runnable for queue in await _statuses(self.client.asyncio, queues))

    def pending_count(self, *queues: str) -> int:
        """How many jobs wait in the queues, now or for later."""
        return sum(queue.pending for queue in run_sync(_statuses(self.client.blocking, queues)))

    async def apending_count(self, *queues: str) -> int:
        return sum(queue.pending for queue in await _statuses(self.client.asyncio, queues))

    def close(self) -> None:
        """Runs the shutdown hooks if `drain` ran the startup ones, and closes idle connections."""
        self._drainer.close()
        if self.client.opened:
            run_sync(self.client.blocking.close())

    async def aclose(self) -> None:
        await self._drainer.aclose()
        if self.client.opened:
            await self.client.asyncio.close()
            await self.client.blocking.close()

    async def _send(self, store: Store, plan: Plan) -> Enqueued:
        sending = Sending(store.address, is_batch=not isinstance(plan, Call))
        sending.note(plan)
        with through(self.client.senders, sending):
            handle = await self._enqueue(store, plan)
            sending.id = handle.id
        return handle

    async def _enqueue(self, store: Store, plan: Plan) -> Enqueued:
        if isinstance(plan, Batch):
            return self.find_batch(await store.groups.submit(plan, self.client.limit))
        if isinstance(plan, Chain):
            return self.find_chain(await store.groups.submit(plan, self.client.limit))
        return await enqueue_call(self.client, store, _as_call(plan))

    async def _enqueue_many(self, store: Store, calls: Iterable[Call]) -> list[JobHandle]:
        senders, sending, calls = self.client.senders, Sending(store.address), map(_as_call, calls)
        with through(senders, sending):
            accepted = await store.intake.enqueue(
                map(sending.note, calls) if senders else calls, self.client.limit
            )
        return [JobHandle(self.client, job_id, created) for job_id, created in accepted]

    async def _enqueue_once(self, store: Store, call: Call, name: str, scheduled_at: datetime) -> bool:
        sending = Sending(store.address, is_batch=False)
        sending.note(_as_call(call))
        with through(self.client.senders, sending):
            return await store.intake.enqueue_once(call, name, scheduled_at, self.client.limit)


async def _tick_in_memory(store: Store) -> None:
    """No operator can reach memory://, so a drain enqueues the ticks that are due."""
    if store.address.in_memory:
        await ticking.tick_all(store)


async def _interrupted_since(store: Store, moment: datetime) -> bool:
    units.instant("moment", moment)
    at = await store.signals.last("interrupt")
    return at is not None and from_milliseconds(at) >= moment


async def _statuses(store: Store, queues: Sequence[str]) -> Iterable[QueueStatus]:
    return (await store.queues.statuses(queues or None)).values()


def _as_call(plan: object) -> Call:
    if not isinstance(plan, Call):
        raise TypeError(f"{plan!r:.80} is not a call. Make one with job.bind(...).")
    return plan
