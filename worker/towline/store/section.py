"""What the store's sections share."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TypedDict

from towline.diagnostics.logs import logger
from towline.errors import OutcomeUnknown, PermitExpired, QueueFull, RedisError
from towline.model.parts import parts
from towline.model.records import from_milliseconds
from towline.store import keys
from towline.store.connection.transport import Transport
from towline.store.scripts import Nothing, Script

DOCUMENTS_PER_CALL = 200


class Permit(TypedDict):
    """Allows moving rows of a SQL table until a deadline, in Redis's milliseconds."""

    source: str
    deadline: int


class Refusal(TypedDict):
    queue: str
    limit: int
    held: int
    wanted: int
    first: bool  # since the queue was last half empty


class IndexRequest(TypedDict):
    key: str
    cursor: str


class IndexPage(TypedDict):
    cursor: str
    fields: dict[str, str]


class MaintenanceReply(TypedDict):
    done: int
    maintenance_due: bool


READ_INDEX = Script[IndexRequest, IndexPage]("core.read_index")
MAINTAIN = Script[Nothing, MaintenanceReply]("core.maintain")


class Section:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def _key(self, name: str, *subjects: str) -> str:
        return keys.key(self._transport.namespace, name, *subjects)

    async def _index(self, name: str, enough: float = math.inf) -> dict[str, str]:
        found, cursor = dict[str, str](), "0"
        while True:
            page = await READ_INDEX.call(self._transport, {"key": self._key(name), "cursor": cursor})
            found |= page["fields"]
            cursor = page["cursor"]
            if cursor == "0" or len(found) >= enough:
                return found

    async def _maintain(self, is_due: bool) -> None:
        while is_due:
            is_due = (await MAINTAIN.call(self._transport, {}))["maintenance_due"]

    async def _payloads(self, job_ids: Sequence[bytes]) -> list[bytes]:
        """Empty for one that is gone."""
        start = self._key("payload", "").encode()
        found = await self._transport.command(
            "MGET", *(start + job_id for job_id in job_ids), extra_seconds=2
        )
        return [payload or b"" for payload in found]


class Maintenance(Section):
    async def step(self) -> MaintenanceReply:
        return await MAINTAIN.call(self._transport, {})


def pages[T](items: Sequence[T]) -> Iterator[list[T]]:
    return parts(items, most=DOCUMENTS_PER_CALL)


def permit_expired() -> PermitExpired:
    return PermitExpired("The move took too long, and was refused. Take a new permit and the rows again.")


def queue_full(refusal: Refusal, already_enqueued: int = 0) -> QueueFull:
    state = (
        f"Queue {refusal['queue']!r} holds {refusal['held']:,} jobs, and its limit is {refusal['limit']:,}"
    )
    if refusal["first"]:
        logger.warning("%s. Jobs that do not fit are refused.", state)
        refusal["first"] = False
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


def time_of(milliseconds: float | None) -> datetime | None:
    return None if milliseconds is None else from_milliseconds(milliseconds)


def seconds_of(milliseconds: float | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000
