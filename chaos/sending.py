"""Turns an order into a plan, enqueues that, and writes the answer to the journal."""

import json
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import towline
from chaos.jobs import JOBS
from chaos.journal import ENQUEUES, Answer, Enqueue
from chaos.orders import QUEUE, Jobs, Order
from towline import Batch, Call, Chain, Plan, Range, Receipt


@dataclass
class Outcome:
    began: float
    answer: Answer = "acknowledged"
    id: str | None = None

    def take(self, enqueued: Any) -> None:
        """`enqueued` is a receipt or a group's handle."""
        self.id = enqueued.id
        if isinstance(enqueued, Receipt) and not enqueued.created:
            self.answer = "duplicate"

    def write(self, order: Order) -> None:
        ENQUEUES.enqueue(Enqueue(order, self.answer, self.began, time.monotonic(), self.id))


@contextmanager
def attempt() -> Iterator[Outcome]:
    """An error from Redis ends the block, and becomes the answer."""
    outcome = Outcome(time.monotonic())
    try:
        yield outcome
    except towline.OutcomeUnknown:
        outcome.answer = "unknown"
    except towline.RedisUnavailable, towline.RedisFull, towline.FormatMismatch:
        outcome.answer = "refused"
    except towline.RedisError:
        traceback.print_exc()
        outcome.answer = "error"


def enqueue(app: towline.App, order: Order, plan: Plan | list[Call] | None = None) -> Outcome:
    plan = plan_for(order) if plan is None else plan
    with attempt() as outcome:
        outcome.take(app.enqueue_many(plan)[0] if isinstance(plan, list) else app.enqueue(plan))
    outcome.write(order)
    return outcome


async def aenqueue(app: towline.App, order: Order) -> None:
    plan = plan_for(order)
    with attempt() as outcome:
        outcome.take(
            (await app.aenqueue_many(plan))[0] if isinstance(plan, list) else await app.aenqueue(plan)
        )
    outcome.write(order)


def insist[T](call: Callable[[], T]) -> T:
    """Repeats a call for as long as Redis is away or full."""
    while True:
        with suppress(towline.RedisUnavailable, towline.RedisFull):
            return call()
        time.sleep(0.1)


def plan_for(order: Order) -> Plan | list[Call]:
    return calls_for(order) if isinstance(order, Jobs) and order.count > 1 else members_for(order)[0]


def members_for(order: Order) -> Sequence[Plan]:
    if isinstance(order, Jobs):
        if order.kind == "ranged":
            return [Range(Call(order.kind, json.dumps({"name": order.name}).encode()), 0, order.count - 1)]
        return calls_for(order)
    members = [plan for member in order.members for plan in members_for(member)]
    callbacks = {role: calls_for(callback) for role, callback in order.callbacks.items()}
    if order.kind == "chain":
        return [Chain(*members, queue=QUEUE, catch=callbacks.get("catch"), **_given(priority=order.priority))]
    batch = Batch(
        members,
        queue=QUEUE,
        allow_failures=order.allow_failures,
        parallelism=order.parallelism,
        then=callbacks.get("then"),
        catch=callbacks.get("catch"),
        finally_=callbacks.get("finally"),
        **_given(priority=order.priority),
    )
    return [batch]


def calls_for(order: Jobs) -> list[Call]:
    job = JOBS[order.kind].using(**_given(delay=order.delay, priority=order.priority))
    key = {} if order.key is None else {"key": order.key}
    return [job.bind(order.name, index, **key) for index in range(order.count)]


def _given(**options: float) -> dict[str, Any]:
    """Leaves out the defaults, since release 0.1.0 does not know every option."""
    return {name: value for name, value in options.items() if value}
