"""Reads why jobs have failed, a chunk at a time, so that a caller need read again only what has changed."""

import functools
import json
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple, TypedDict

from towline.diagnostics.tracebacks import printable
from towline.model.records import from_milliseconds
from towline.store.scripts import Nothing, Script
from towline.store.section import DOCUMENTS_PER_CALL, Section


class Chunk(NamedTuple):
    queue: str
    id: str
    stamp: str  # changes whenever its jobs do


class Failed(NamedTuple):
    id: str
    job: str
    reason: str
    error: str
    time: int  # milliseconds

    @property
    def failed_at(self) -> datetime:
        return from_milliseconds(self.time)


class ListRequest(TypedDict):
    queues: Sequence[str]
    offset: int  # in the first queue


class ListReply(TypedDict):
    done: int  # queues
    offset: int


class ReadRequest(TypedDict):
    chunks: list[dict[str, str]]


LIST_CHUNKS = Script[ListRequest, ListReply]("queue.list_failed_chunks")
READ_CHUNKS = Script[ReadRequest, Nothing]("queue.read_failed_chunks")


class Causes(Section):
    async def chunks(self, queues: Sequence[str]) -> list[Chunk]:
        found, offset = list[Chunk](), 0
        while queues:
            request: ListRequest = {"queues": queues[:DOCUMENTS_PER_CALL], "offset": offset}
            reply, listed = await LIST_CHUNKS.call_with(self._transport, request)
            found += (Chunk(*each.decode().split()) for each in listed)
            queues, offset = queues[reply["done"] :], reply["offset"]
        return found

    async def read(self, chunks: Sequence[Chunk]) -> AsyncIterator[tuple[Chunk, Iterator[Failed]]]:
        while page := chunks[:DOCUMENTS_PER_CALL]:
            named = [{"queue": chunk.queue, "id": chunk.id} for chunk in page]
            _, found = await READ_CHUNKS.call_with(self._transport, {"chunks": named})
            for chunk, lines in zip(page, found, strict=False):
                yield chunk, _failed_jobs(lines)
            chunks = chunks[len(found) :]


def _failed_jobs(lines: list[bytes]) -> Iterator[Failed]:
    cause = b""
    for line in lines:
        time, job_id, job, differences, own_cause = line.split(b"\t", 4)
        cause = own_cause or cause
        yield Failed(job_id.decode(), *_described(job, cause, differences), int(time))


@functools.lru_cache(maxsize=256)
def _described(job: bytes, cause: bytes, differences: bytes) -> tuple[str, str, str]:
    fields = json.loads(cause) | json.loads(differences or b"{}")
    return printable(job, 200), fields["reason"], fields["error"]
