"""What the store's sections share."""

import json
import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, TypedDict, TypeVar

from towline import wire
from towline.errors import OutcomeUnknown, PermitExpired, QueueFull, RedisError
from towline.logs import logger
from towline.records import from_milliseconds
from towline.store.transport import Transport

T = TypeVar("T")

Answer = dict[str, Any]

DOCUMENTS_PER_CALL = 200


class Permit(TypedDict):
    """Leave to move rows of a SQL table until a deadline, in Redis's milliseconds."""

    source: str
    deadline: int


class Section:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def _ask(self, script: str, blob: bytes = b"", /, **request: Any) -> Answer:
        return decode(await self._transport.script(script, encode(request), blob))

    async def _index(self, name: str, enough: float = math.inf) -> dict[str, str]:
        found: dict[str, str] = {}
        cursor = b"0"
        while True:
            request = encode({"index": name, "cursor": cursor.decode()})
            cursor, page = await self._transport.script("read_index", request)
            found.update(zip(map(bytes.decode, page[::2]), map(bytes.decode, page[1::2]), strict=True))
            if cursor == b"0" or len(found) >= enough:
                return found

    async def _finish_chores(self, answer: Answer) -> None:
        while answer.get("chores_due"):
            answer = await self._ask("tidy")


def given(fields: dict[str, Any]) -> dict[str, Any]:
    """Leaves out None, which Lua would read as a true value."""
    return {name: value for name, value in fields.items() if value is not None}


def encode(request: dict[str, Any]) -> str:
    fields = given(request)
    return wire.to_json(fields) if fields else "{}"


def decode(text: bytes) -> Answer:
    return {} if text == b"{}" else dict(json.loads(text.decode()))


def pages(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + DOCUMENTS_PER_CALL] for start in range(0, len(items), DOCUMENTS_PER_CALL))


def check_in_time(answer: Answer) -> Answer:
    if "late" in answer:
        raise PermitExpired("The move took too long, and was refused. Take a new permit and claim again.")
    return answer


def queue_full(refusal: Answer, already_enqueued: int = 0) -> QueueFull:
    state = (
        f"Queue {refusal['queue']!r} holds {refusal['held']:,} jobs, and its limit is {refusal['limit']:,}"
    )
    if refusal["first"]:
        logger.warning("%s. Jobs that do not fit are refused.", state)
    written = (
        f"Only the first {already_enqueued:,} were enqueued" if already_enqueued else "Nothing was enqueued"
    )
    return QueueFull(
        f"{state}, so {refusal['wanted']:,} more do not fit. {written}. "
        "Add workers, or raise the Queue's maxPending or the App's max_pending."
    )


def broken_off(state: str, error: RedisError) -> OutcomeUnknown:
    """For an error after the first of several calls, since any other would promise that nothing runs."""
    return OutcomeUnknown(f"{state} The call for the next part failed: {error}")


def time_in(fields: Answer, name: str) -> datetime | None:
    return from_milliseconds(fields[name]) if name in fields else None
