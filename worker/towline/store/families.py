"""How batches and chains are nested in one another."""

from typing import TypedDict

from towline.store.scripts import Script
from towline.store.section import Section


class FamilyRequest(TypedDict):
    group: str
    most: int


class Family(TypedDict):
    parents: dict[str, str]  # by the id of a nested group
    nested: int  # how many there are in the outermost group


READ_FAMILY = Script[FamilyRequest, Family]("group.read_family")


class Families(Section):
    async def of(self, group_id: str, most: int) -> Family:
        """It has every group around this one, and about `most` others."""
        return await READ_FAMILY.call(self._transport, {"group": group_id, "most": most})
