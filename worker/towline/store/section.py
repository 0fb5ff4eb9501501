"""What the store's sections share."""

import json
import logging
from typing import Any

from towline import wire
from towline.errors import QueueFull
from towline.store.transport import Transport

logger = logging.getLogger("towline")

Answer = dict[str, Any]


class Section:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def _ask(self, script: str, blob: bytes = b"", /, **request: Any) -> Answer:
        answer: Answer = json.loads(await self._transport.script(script, encode(request), blob))
        return answer

    async def _finish_chores(self, answer: Answer) -> None:
        while answer.get("chores_due"):
            answer = await self._ask("tidy")


def encode(request: dict[str, Any]) -> str:
    """Leaves out None, which Lua would read as a true value."""
    given = {name: value for name, value in request.items() if value is not None}
    return wire.to_json(given) if given else "{}"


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
