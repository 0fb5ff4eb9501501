"""Calls a script with a typed request, for a typed reply."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

import pydantic_core

from towline.diagnostics import memory
from towline.diagnostics.logs import logger
from towline.errors import RedisError, RedisFull
from towline.model import units
from towline.model.records import MemoryStatus
from towline.store import linker
from towline.store.connection.links import Command
from towline.store.connection.transport import Transport

_decode = json.JSONDecoder().raw_decode


class Nothing(TypedDict):
    pass


class StoredMemory(TypedDict):
    bytes: dict[str, int]
    used: NotRequired[int]
    limit: NotRequired[int]


class Script[Request: Mapping[str, Any], Reply]:
    """A file of lua/, as in "queue.enqueue". A field of a request that is None is left out."""

    def __init__(self, name: str) -> None:
        self.name = name

    async def call(self, transport: Transport, request: Request, blob: bytes = b"") -> Reply:
        return (await self.call_with(transport, request, blob))[0]

    async def call_with(
        self,
        transport: Transport,
        request: Request,
        blob: bytes = b"",
        *,
        before: Sequence[Command] = (),
        extra_seconds: float = 0,
        asked_at: float | None = None,
    ) -> tuple[Reply, list[Any]]:
        """The reply and its attachments. The commands `before` go in the same round trip."""
        linked = linker.link(self.name, transport.address.in_memory)
        try:
            encoded = pydantic_core.to_json(given(request))
        except pydantic_core.PydanticSerializationError:
            for name, value in request.items():
                units.check_unicode(name, value)
            raise
        raw = await transport.script(linked, encoded, blob, before, extra_seconds, asked_at)
        text, attachments, error = (raw, [], None) if type(raw) is bytes else raw
        if error:
            cause = linked.locate(error.decode(errors="replace"))
            logger.error(
                "A script failed, and went on with the rest: %s. Run `towline check --repair`.", cause
            )
        if text == b'{"outdated":true}':
            raise RedisError(
                f"Redis at {transport.address} has seen a later call from this connection, and nothing was "
                "written. Check that no two processes share one."
            )
        reply = _decode(text.decode(errors="replace"))[0]
        if "no_memory" in reply:
            advice = memory.advice(memory_status(reply["no_memory"]))
            raise RedisFull(f"This namespace has filled its share of Redis, so nothing was written. {advice}")
        return reply, attachments


def memory_status(stored: StoredMemory) -> MemoryStatus:
    return MemoryStatus(**stored["bytes"], used=stored.get("used"), limit=stored.get("limit"))


def given(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out None, which Lua would read as a true value."""
    return {name: value for name, value in fields.items() if value is not None}
