"""Reads the outputs of a group's members, and how the entries of its graph stand."""

import itertools
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import TypedDict

from towline.model.outlines import StoredEntry
from towline.model.parts import MOST_BYTES, MOST_ITEMS
from towline.model.records import EntryState, GraphEntry
from towline.store.scripts import Script
from towline.store.section import Section


class OutlineRequest(TypedDict):
    group: str


class OutlineReply(TypedDict):
    starts: int
    is_finished: bool
    is_cancelled: bool


READ_OUTLINE = Script[OutlineRequest, OutlineReply]("group.read_outline")


class Graphs(Section):
    async def outputs(
        self, root: str, names: Iterable[str], largest: int
    ) -> AsyncIterator[list[bytes | None]]:
        """In pages whose size suits the `largest`. None stands for one that is not there."""
        names, size = iter(names), min(MOST_ITEMS, MOST_BYTES // max(1, largest))
        while page := list(itertools.islice(names, size)):
            yield await self._transport.command("HMGET", self._key("outputs", root), *page, extra_seconds=2)

    async def listed(self, root: str, name: str) -> Iterator[str] | None:
        """The names of the outputs in a list."""
        text = await self._transport.command("HGET", self._key("outputs", root), name, extra_seconds=2)
        return None if text is None else itertools.chain.from_iterable(map(_names, text.decode().split()))

    async def entries(self, group_id: str) -> list[GraphEntry]:
        """Empty for a group that has no graph, or too large a one, or is nested."""
        group, found = await READ_OUTLINE.call_with(self._transport, {"group": group_id})
        stored: list[StoredEntry] = list(map(json.loads, found[::2]))
        nodes = [json.loads(node or b'{"left":0}') for node in found[1::2]]  # gone once all has succeeded
        return [
            GraphEntry(
                entry["name"],
                entry["is_named"],
                _state(node, group, any(nodes[each]["left"] for each in entry["after"])),
                entry["jobs"],
                entry["successes"] - node["left"] if node["left"] else entry["jobs"],
                tuple(entry["after"]),
            )
            for entry, node in zip(stored, nodes, strict=True)
        ]


def _names(item: str) -> Iterable[str]:
    name, *bounds = item.split(":")
    if not bounds:
        return (name,)
    first, last, size = map(int, bounds)
    return (f"{name}.{number}" for number in range(first, last + 1, size))


def _state(node: dict[str, int], group: OutlineReply, is_blocked: bool) -> EntryState:
    if node["left"] == 0:
        return "succeeded"
    if node.get("failed") == group["starts"]:
        return "failed"
    if (
        node.get("skipped") == group["starts"]
        or group["is_finished"]
        or (is_blocked and group["is_cancelled"])
    ):
        return "skipped"
    return "blocked" if is_blocked else "pending"
