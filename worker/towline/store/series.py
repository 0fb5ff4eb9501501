"""Counts of attempts over the last hour and day, so that a chart needs no Prometheus.

A series is a row of buckets, each a hash with a TTL. Workers add to the newest one. Every value is a sum, so
buckets and workers merge by addition.
"""

import json
import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, NotRequired, TypedDict

from towline.model.parts import parts
from towline.model.records import from_milliseconds
from towline.store.scripts import Nothing, Script
from towline.store.section import Section

Span = Literal["hour", "day"]

MINUTE = 60_000
NAMES_PER_CALL = 100
ALL_QUEUES = ""


class Name(NamedTuple):
    queue: str
    job: str


class Counts(NamedTuple):
    """Attempts, by how they ended. Only a sample of the jobs has its wait measured."""

    succeeded: int = 0
    failed: int = 0
    retried: int = 0
    run_seconds: float = 0
    wait_seconds: float = 0
    waits: int = 0  # how many jobs `wait_seconds` stands for

    def plus(self, other: Counts) -> Counts:
        return Counts(*map(operator.add, self, other, strict=True))

    @property
    def attempts(self) -> int:
        return self.succeeded + self.failed + self.retried

    @property
    def mean_run(self) -> float | None:
        return self.run_seconds / self.attempts if self.attempts else None

    @property
    def mean_wait(self) -> float | None:
        return self.wait_seconds / self.waits if self.waits else None


class Shape(TypedDict):
    name: str
    step: int  # the length of a bucket, in milliseconds
    buckets: int
    most: int  # fields in a bucket. Later ones are left out


class AddRequest(TypedDict):
    series: list[Shape]
    counts: Mapping[str, Mapping[str, Sequence[float]]]  # by the name of a series, and then by field


class ReadRequest(TypedDict):
    series: Shape
    field: NotRequired[str]  # or else all of them


class ReadReply(TypedDict):
    now: int


class Buckets(NamedTuple):
    """The oldest first. The last one is still being filled."""

    start: datetime
    step: float  # seconds
    now: datetime
    counts: list[Counts]


ADD = Script[AddRequest, Nothing]("series.add")
READ = Script[ReadRequest, ReadReply]("series.read")

# A chart needs many buckets and reads one field of each. A ranking reads every field, so it has few.
BY_QUEUE: dict[Span, Shape] = {
    "hour": {"name": "queues", "step": MINUTE, "buckets": 60, "most": 1001},
    "day": {"name": "queues", "step": 20 * MINUTE, "buckets": 72, "most": 1001},
}
BY_NAME: dict[Span, Shape] = {
    "hour": {"name": "names", "step": 10 * MINUTE, "buckets": 6, "most": 500},
    "day": {"name": "names", "step": 120 * MINUTE, "buckets": 12, "most": 500},
}


class Series(Section):
    async def add(self, counts: Mapping[Name, Counts]) -> None:
        for part in parts(list(counts.items()), most=NAMES_PER_CALL):
            by_queue = defaultdict[str, Counts](Counts)
            for name, each in part:
                for queue in ALL_QUEUES, name.queue:
                    by_queue[queue] = by_queue[queue].plus(each)
            by_name = {" ".join(name): each for name, each in part}
            request: AddRequest = {
                "series": [*BY_QUEUE.values(), *BY_NAME.values()],
                "counts": {"queues": by_queue, "names": by_name},
            }
            await ADD.call(self._transport, request)

    async def of_queue(self, span: Span, queue: str = ALL_QUEUES) -> Buckets:
        shape = BY_QUEUE[span]
        reply, values = await READ.call_with(self._transport, {"series": shape, "field": queue})
        step, now = shape["step"], reply["now"]
        start = from_milliseconds((now // step - shape["buckets"] + 1) * step)
        return Buckets(start, step / 1000, from_milliseconds(now), list(map(_counts, values)))

    async def by_name(self, span: Span) -> dict[Name, Counts]:
        totals = defaultdict[Name, Counts](Counts)
        for fields in (await READ.call_with(self._transport, {"series": BY_NAME[span]}))[1]:
            for field, value in zip(fields[::2], fields[1::2], strict=True):
                name = Name(*field.decode().split(" ", 1))
                totals[name] = totals[name].plus(_counts(value))
        return dict(totals)


def _counts(value: bytes) -> Counts:
    return Counts(*json.loads(value)[: len(Counts._fields)])  # a newer release may count more
