"""Counts what a namespace's keys really hold, a page at a time, while its workers go on."""

import json
from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from towline.model import wire
from towline.store import Store
from towline.store.checks import Document, Kind


@dataclass
class Contents:
    queues: dict[str, Document] = field(default_factory=dict)
    groups: dict[str, Document] = field(default_factory=dict)  # those that have not finished
    locks: dict[str, Document] = field(default_factory=dict)
    lock_holders: set[str] = field(default_factory=set)  # the ids of jobs whose entries name a lock
    parked: Counter[str] = field(default_factory=Counter)  # by queue
    tickets: Counter[str] = field(default_factory=Counter)  # by queue
    ticketed: set[tuple[str, str, int]] = field(default_factory=set)  # each a group, a lane and an epoch
    open_lines: Counter[str] = field(default_factory=Counter)  # by queue
    shifted: set[str] = field(default_factory=set)  # queues whose tickets may have been counted twice
    in_lanes: Counter[tuple[str, str]] = field(default_factory=Counter)  # by group and lane
    members_out: dict[str, set[bytes]] = field(
        default_factory=dict
    )  # by group: claimed, deferred or in an inbox
    callbacks: dict[str, set[bytes]] = field(default_factory=dict)  # by group


async def read_contents(store: Store) -> Contents:
    """It looks in the order in which jobs move, so that a job on its way to a worker is not missed."""
    found, checks = Contents(), store.checks
    found.locks = {name: json.loads(holder) for name, holder in (await checks.index("locks")).items()}
    for name in found.locks:
        waiters = {each.id: each.queue async for each in _jobs(store, found, "format1_waiters", name)}
        found.parked.update(map(bytes.decode, waiters.values()))
    names, tasks = await checks.queue_names(), await _tasks(store)
    for queue in names:
        await _note_jobs(store, found, "zset", "delayed", queue)
        for line in {name.decode() async for name in store.checks.items("zset", "lines", queue)}:
            found.parked[queue] += len({each.id async for each in _jobs(store, found, "line", queue, line)})
        await _read_ready(store, found, queue)
    for instance in tasks.get("inbox", ()):
        await _note_jobs(store, found, "list", "inbox", instance)
    for worker in await store.workers.statuses():
        for incarnation in worker.incarnations:
            await _note_jobs(store, found, "hash", "claims", incarnation)
    await _read_groups(store, found, [subject.split()[0] for subject in tasks.get("abandon", ())])
    found.queues = await checks.queues(names)
    return found


async def _tasks(store: Store) -> dict[str, list[str]]:
    subjects: dict[str, list[str]] = {}
    async for task in store.checks.items("zset", "tasks"):
        kind, _, subject = task.decode(errors="replace").partition(" ")
        if kind in ("inbox", "abandon"):
            subjects.setdefault(kind, []).append(subject)
    return subjects


async def _jobs(store: Store, found: Contents, name: str, *subjects: str) -> AsyncIterator[wire.Entry]:
    async for item in store.checks.items("zset", name, *subjects):
        if entry := _note(found, item):
            yield entry


async def _note_jobs(store: Store, found: Contents, kind: Kind, name: str, subject: str) -> None:
    async for item in store.checks.items(kind, name, subject):
        _note(found, item)


def _note(found: Contents, item: bytes) -> wire.Entry | None:
    if item.count(b"\t") < 5 or b"\t@\t" in item:
        return None
    entry = wire.Entry.parse(item + b"\t")
    headers = wire.read_headers(entry.headers)
    if not headers.keys().isdisjoint(("limits", "unique", "locks")):  # the last is of format 1
        found.lock_holders.add(entry.id.decode(errors="replace"))
    if group := entry.group.decode(errors="replace"):
        (found.callbacks if "role" in headers else found.members_out).setdefault(group, set()).add(entry.id)
    return entry


async def _read_ready(store: Store, found: Contents, queue: str) -> None:
    async for page in store.checks.pages("list", "ready", queue):
        if page.shifted:
            found.shifted.add(queue)
        for item in page.items:
            _note_item(found, queue, item)
    for item in {item async for item in store.checks.items("zset", "turns", queue)}:
        _note_item(found, queue, item)


def _note_item(found: Contents, queue: str, item: bytes) -> None:
    match item.decode(errors="replace").split("\t"):
        case [_, group, "@", epoch, number, *fair_key] if epoch.isdigit():
            found.tickets[queue] += 1
            lane = f"{queue}^{number}" if fair_key and number != "0" else queue
            found.ticketed.add((group, lane, int(epoch)))
        case [line] if line.startswith("@"):
            found.tickets[queue] += 1
            found.open_lines[queue] += 1
        case _:
            _note(found, item)


async def _read_groups(store: Store, found: Contents, being_filled: list[str]) -> None:
    checks = store.checks
    ids = {*being_filled, *found.members_out, *found.callbacks, *(group for group, _, _ in found.ticketed)}
    for index in ("unfinished", "owners", "moving"):
        ids.update(await checks.index(index))
    for schedule in await checks.index("schedules") | await checks.index("schedules_with_lines"):
        ids.update([run.decode() async for run in store.checks.items("list", "queued_runs", schedule)])
    groups = await checks.groups(sorted(ids))
    for root in [
        name for name, group in groups.items() if group["sizes"]["family"] and group["state"] != "finished"
    ]:
        groups |= await checks.groups(
            [nested.decode() async for nested in store.checks.items("list", "family", root)]
        )
    found.groups = {name: group for name, group in groups.items() if group["state"] != "finished"}
    for name, group in found.groups.items():
        for lane in group["lanes"] if group["state"] == "running" else ():
            async for item in store.checks.items("list", "lane", name, lane):
                found.in_lanes[name, lane] += _members_in(item)


def _members_in(item: bytes) -> int:
    if item == b"@":  # the gap that a cancelled member has left
        return 0
    try:
        first, last, size = map(int, item.partition(b"\t")[0].removeprefix(b"#").split())
        return (last - first) // size + 1
    except ValueError, ZeroDivisionError:  # it is no range
        return 1
