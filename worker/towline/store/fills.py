"""Writes a layout into its group, in parts. New groups that are enqueued at one moment share a call."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, NotRequired, TypedDict

from towline.errors import RedisError
from towline.model.parts import MOST_BYTES, MOST_ITEMS
from towline.store.layout import ChunkFields, Layout, Part
from towline.store.scripts import Script
from towline.store.section import Permit, Refusal, Section, broken_off


class Fill(NamedTuple):
    group: str
    token: str  # names this fill: the group's own id for its first, and another for each `add`
    layout: Layout
    limit: int | None = None
    create: bool = False
    permit: Permit | None = None  # for a row of the SQL table

    @property
    def is_resumed(self) -> bool:
        """Whether someone goes on with it if it breaks off: a SQL row's, or a resource's."""
        return bool(self.permit) or (self.token == self.group and not self.create)


class PartFields(TypedDict):
    group: str
    token: str
    create: bool
    offset: int
    chunks: list[ChunkFields]
    first_line: int  # of the blob
    last_line: int
    next_offset: NotRequired[int]  # unless it is the last part
    listed: NotRequired[Mapping[str, int]]  # on the first part: how many jobs the whole lists for each queue
    limit: NotRequired[int]
    permit: NotRequired[Permit]


class FillRequest(TypedDict):
    parts: list[PartFields]


class PartResult(TypedDict):
    outcome: Literal["whole", "partial", "full", "finished", "missing", "late"]
    offset: NotRequired[int]  # to go on from
    full: NotRequired[Refusal]
    maintenance_due: NotRequired[bool]  # only on the last of a call


class FillReply(TypedDict):
    results: list[PartResult]


FILL = Script[FillRequest, FillReply]("group.fill")


class Fills(Section):
    async def write(self, fill: Fill) -> PartResult:
        """Returns the first result that is not partial."""
        result: PartResult = {"outcome": "partial", "offset": 0}
        while result["outcome"] == "partial":
            part = fill.layout.part_at(result["offset"])
            try:
                result = await self._send(fill, part)
            except RedisError as error:
                if part.offset == 0 or fill.is_resumed:
                    raise
                state = (
                    f"{fill.group} is partly written, and fails as Abandoned unless its last part arrived."
                )
                raise broken_off(state, error) from None
        if result["outcome"] == "whole" and "maintenance_due" in result:
            with contextlib.suppress(RedisError):  # it is enqueued, and workers would do this later
                await self._maintain(is_due=True)
        return result

    async def _send(self, fill: Fill, part: Part) -> PartResult:
        if part.offset or part.next_offset or fill.permit or not fill.create:
            return (await self._send_some([(fill, part)]))[0]
        combiner = await self._transport.pool.combiner(FILL.name)
        return await combiner.submit((fill, part), self._send_some, self._transport.timeout)

    async def _send_some(
        self, waiting: Sequence[tuple[Fill, Part]], asked_at: float | None = None
    ) -> list[PartResult]:
        """The first of them, as many as fit one call."""
        parts, lines, weight, size = list[PartFields](), list[bytes](), 0, 0
        for fill, part in waiting:
            weight, size = weight + part.weight, size + part.size
            if parts and (weight > MOST_ITEMS or size > MOST_BYTES):
                break
            first_line = len(lines) + 1
            for chunk in part.chunks:
                lines += chunk.lines
            parts.append(_fields(fill, part, first_line, len(lines)))
        reply, _ = await FILL.call_with(
            self._transport, {"parts": parts}, b"\n".join(lines), asked_at=asked_at
        )
        return reply["results"]


def _fields(fill: Fill, part: Part, first_line: int, last_line: int) -> PartFields:
    fields: PartFields = {
        "group": fill.group,
        "token": fill.token,
        "create": fill.create and part.offset == 0,
        "offset": part.offset,
        "chunks": [chunk.fields for chunk in part.chunks],
        "first_line": first_line,
        "last_line": last_line,
    }
    if part.next_offset:
        fields["next_offset"] = part.next_offset
    if part.offset == 0:
        fields["listed"] = fill.layout.listed
    if fill.limit:
        fields["limit"] = fill.limit
    if fill.permit:
        fields["permit"] = fill.permit
    return fields
