"""A plan's graph in brief, for status: its named entries, and the members that depend or are depended on."""

from collections import defaultdict
from collections.abc import Hashable
from typing import TypedDict

from towline.model.graphs import Graph, Source
from towline.model.members import Member, Members, jobs_in, title

MOST_UNNAMED = 100


class StoredEntry(TypedDict):
    name: str
    is_named: bool
    jobs: int
    after: list[int]  # positions in the outline
    node: str | None  # None if it has no members
    successes: int  # that its node waits for


def outline_of(graph: Graph) -> list[StoredEntry]:
    """It adds nodes, so call it before `wire`."""
    tree = graph.tree
    entries = [(entry.name or "", True, tree.find(entry, tree.root)) for entry in tree.root_entries]
    entries += [(title(members[0].plan), False, members) for members in _unnamed(graph)]
    positions = {member: number for number, (_, _, members) in enumerate(entries) for member in members}
    before: dict[Source, set[int]] = {}
    outline = []
    for name, is_named, members in entries:
        sources = graph.sources_of.get(members[0], []) if members else []
        for source in sources:
            if source not in before:
                before[source] = {positions[each] for each in source.members if each in positions}
        node = graph.watch(members) if members else None
        outline.append(
            StoredEntry(
                name=name,
                is_named=is_named,
                jobs=jobs_in(members),
                after=sorted(set[int]().union(*(before[source] for source in sources))),
                node=node.name if node else None,
                successes=node.left if node else 0,
            )
        )
    return outline


def _unnamed(graph: Graph) -> list[Members]:
    """Members that differ only in their arguments make one entry. Too many entries would show nothing."""
    needed = {member: sources for member, sources in graph.sources_of.items() if not member.role}
    part_of: defaultdict[Member, list[Source]] = defaultdict(list)
    for source in dict.fromkeys(source for sources in needed.values() for source in sources):
        for member in source.members:
            part_of[member].append(source)
    alike: defaultdict[Hashable, list[Member]] = defaultdict(list)
    for member in graph.tree.all if needed else ():
        if (member in needed or member in part_of) and member not in graph.tree.names:
            key = member.parent, title(member.plan), *needed.get(member, ()), None, *part_of.get(member, ())
            alike[key].append(member)
            if len(alike) > MOST_UNNAMED:
                return []
    return list(map(tuple, alike.values()))
