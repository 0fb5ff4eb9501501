"""Reads a namespace's keys as they are stored, a page at a time, and corrects their counters."""

from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from towline.store.scripts import Script
from towline.store.section import Section, pages

Kind = Literal["list", "hash", "zset"]
Subject = Literal["queue", "group", "lock", "limit"]
Document = dict[str, Any]


class PageRequest(TypedDict):
    key: str
    kind: Kind
    cursor: str


class PageReply(TypedDict):
    cursor: str
    tail: NotRequired[str]  # a digest of a list's last item


class DocumentsRequest(TypedDict):
    queues: Sequence[str]
    groups: Sequence[str]


class DocumentsReply(TypedDict):
    queues: dict[str, Document]
    groups: dict[str, Document]
    sizes: dict[str, dict[str, int]]


class RecountRequest(TypedDict):
    repair: bool
    names: NotRequired[Sequence[str]]  # of limits


class Miscount(TypedDict):
    stored: int
    counted: int


class RecountReply(TypedDict):
    wrong: dict[str, Miscount]
    too_many: NotRequired[bool]


class RepairRequest(TypedDict):
    kind: Subject
    name: str
    revision: int  # as it was counted; for a lock, since when it has been held
    counters: Mapping[str, int]


class RepairReply(TypedDict):
    repaired: bool


READ_PAGE = Script[PageRequest, PageReply]("check.read_page")
READ_DOCUMENTS = Script[DocumentsRequest, DocumentsReply]("check.read_documents")
RECOUNT_CLAIMS = Script[RecountRequest, RecountReply]("check.recount_claims")
RECOUNT_PLACES = Script[RecountRequest, RecountReply]("check.recount_places")
REPAIR = Script[RepairRequest, RepairReply]("check.repair")


class Page(NamedTuple):
    items: list[bytes]  # entries lack their job and arguments
    shifted: bool  # the list has grown since the first page, so this one may repeat some items


class Checks(Section):
    async def pages(self, kind: Kind, name: str, *subjects: str) -> AsyncIterator[Page]:
        """What stays in the key throughout comes at least once."""
        request: PageRequest = {"key": self._key(name, *subjects), "kind": kind, "cursor": "0"}
        tails = set[str | None]()
        while True:
            reply, items = await READ_PAGE.call_with(self._transport, request)
            tails.add(reply.get("tail"))
            yield Page(items, shifted=len(tails) > 1)
            if (cursor := reply["cursor"]) == "0":
                return
            request["cursor"] = cursor

    async def items(self, kind: Kind, name: str, *subjects: str) -> AsyncIterator[bytes]:
        async for page in self.pages(kind, name, *subjects):
            for item in page.items:
                yield item

    async def index(self, name: str) -> dict[str, str]:
        return await self._index(name)

    async def queue_names(self) -> list[str]:
        return sorted(map(bytes.decode, await self._transport.command("SMEMBERS", self._key("queues"))))

    async def queues(self, names: Sequence[str]) -> dict[str, Document]:
        found: dict[str, Document] = {}
        for page in pages(names):
            found |= (await READ_DOCUMENTS.call(self._transport, {"queues": page, "groups": []}))["queues"]
        return found

    async def groups(self, group_ids: Sequence[str]) -> dict[str, Document]:
        """Each with the `sizes` of its keys."""
        found: dict[str, Document] = {}
        for page in pages(group_ids):
            reply = await READ_DOCUMENTS.call(self._transport, {"queues": [], "groups": page})
            found |= {
                name: group | {"sizes": reply["sizes"][name]} for name, group in reply["groups"].items()
            }
        return found

    async def recount_claims(self, *, repair: bool) -> RecountReply:
        return await RECOUNT_CLAIMS.call(self._transport, {"repair": repair})

    async def recount_places(self, names: Sequence[str], *, repair: bool) -> RecountReply:
        return await RECOUNT_PLACES.call(self._transport, {"repair": repair, "names": names})

    async def repair(self, kind: Subject, name: str, revision: int, counters: Mapping[str, int]) -> bool:
        """False if it has changed since it was counted."""
        return (
            await REPAIR.call(
                self._transport, {"kind": kind, "name": name, "revision": revision, "counters": counters}
            )
        )["repaired"]

    async def script_has_failed(self) -> bool:
        return bool(await self._transport.command("EXISTS", self._key("script_error")))

    async def forget_script_failure(self) -> None:
        await self._transport.command("DEL", self._key("script_error"))
