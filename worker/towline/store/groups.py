"""Batches and chains."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from towline.errors import AlreadyFinished, NotFound, NotRetryable, TowlineError
from towline.model import ids, plans, units
from towline.model.plans import Group, Plan
from towline.model.records import Failure, GroupStatus
from towline.store.checks import Checks
from towline.store.constants import FINISHED_GROUPS
from towline.store.fills import Fill, Fills
from towline.store.layout import Layout, Target
from towline.store.scripts import Nothing, Script
from towline.store.section import (
    Permit,
    Section,
    pages,
    permit_expired,
    queue_full,
    time_of,
)

_NOT_RETRYABLE = {
    "nested": "is nested in {root}. Retry that one",
    "unfinished": "has not finished. Wait for it, or cancel it, and then retry",
    "abandoned": "was abandoned before all of its jobs were written. Enqueue it again",
}

_NOT_DELETABLE = {
    "nested": "is nested in {root}. Delete that one",
    "unfinished": "has not finished. Cancel it first",
    "owned": "belongs to a resource. Delete that with kubectl",
}


class OwnerRequest(TypedDict):
    group: str
    owner: str
    retry_generation: NotRequired[int]


class SteerRequest(TypedDict):
    group: str
    discard: NotRequired[bool]
    generation: NotRequired[int | None]


class SteerReply(TypedDict):
    outcome: Literal[
        "missing", "cancelled", "retried", "needless", "nested", "unfinished", "abandoned", "owned", "deleted"
    ]
    root: NotRequired[str]
    maintenance_due: NotRequired[bool]


class ReadRequest(TypedDict):
    groups: list[str]


class StoredGroup(TypedDict):
    id: str
    kind: str
    state: str
    depth: int
    total: int
    succeeded: int
    failed: int
    skipped: int
    failed_callbacks: int
    name: NotRequired[str]
    queue: NotRequired[str]
    priority: NotRequired[int]
    cancelled_by: NotRequired[str]
    failures: NotRequired[list[str]]
    retry_generation: NotRequired[int]
    scheduled_at: NotRequired[int]
    started_at: NotRequired[int]
    finished_at: NotRequired[int]
    owner: NotRequired[str]
    outline_bytes: NotRequired[int]


class ReadReply(TypedDict):
    groups: dict[str, StoredGroup]


CREATE = Script[OwnerRequest, Nothing]("group.create")
TRANSFER = Script[OwnerRequest, Nothing]("group.transfer")
CANCEL = Script[SteerRequest, SteerReply]("group.cancel")
RETRY = Script[SteerRequest, SteerReply]("group.retry")
DELETE = Script[SteerRequest, SteerReply]("group.delete")
READ_GROUPS = Script[ReadRequest, ReadReply]("group.read_groups")


class Groups(Section):
    async def submit(self, group: Group, limit: int | None = None, group_id: str | None = None) -> str:
        """Writes and starts a new group, and returns its id. A repeat with the same id resumes it."""
        group_id = group_id or ids.new_id()
        await self._write(Fill(group_id, group_id, Layout.of(group, group_id), limit, create=True))
        return group_id

    async def move(self, group_id: str, group: Group, permit: Permit) -> None:
        """Starts the group of a SQL row once. A repeat resumes it. Raises QueueFull or PermitExpired."""
        await self._write(Fill(group_id, group_id, Layout.of(group, group_id), create=True, permit=permit))

    async def create(self, group_id: str, owner: str, retry_generation: int = 0) -> None:
        """Creates an empty group for a resource, unless it exists. It is kept until `discard`."""
        await CREATE.call(
            self._transport, {"group": group_id, "owner": owner, "retry_generation": retry_generation}
        )

    async def transfer(self, group_id: str, owner: str) -> None:
        """Gives a resource's group another owner. It never creates one."""
        await TRANSFER.call(self._transport, {"group": group_id, "owner": owner})

    async def fill(self, group_id: str, group: Group) -> None:
        """Writes and starts a resource's group. A repeat resumes where the last stopped, or does nothing."""
        await self._write(Fill(group_id, group_id, Layout.of(group, group_id)))

    async def add(self, group_id: str, members: Sequence[Plan], limit: int | None = None) -> None:
        status = await self.status(group_id)
        plans.check_depth(members, status.depth)
        token = ids.new_id()
        layout = Layout(token, units.instant("tick", status.scheduled_at) if status.scheduled_at else None)
        target = Target(group_id, status.queue, status.depth, status.priority)
        layout.add_members(layout.join(members, as_steps=status.kind == "chain"), target)
        await self._write(Fill(group_id, token, layout, limit))

    async def cancel(self, group_id: str) -> None:
        """A group that is still being filled is cancelled once it is whole, before any job starts."""
        if (await self._steer(CANCEL, {"group": group_id}))["outcome"] == "missing":
            raise _not_found(group_id)

    async def discard(self, group_id: str) -> None:
        """Cancels a group whose resource is gone, and deletes it once its running jobs and callbacks end."""
        await self._steer(CANCEL, {"group": group_id, "discard": True})

    async def retry(self, group_id: str, generation: int | None = None) -> bool:
        """False if nothing is left to retry, or `generation` is not above the highest seen."""
        reply = await self._steer(RETRY, {"group": group_id, "generation": generation})
        if reply["outcome"] == "missing":
            raise _not_found(group_id)
        if refusal := _NOT_RETRYABLE.get(reply["outcome"]):
            raise NotRetryable(f"{group_id} {refusal.format_map(reply)}.")
        return reply["outcome"] == "retried"

    async def delete(self, group_id: str) -> None:
        reply = await self._steer(DELETE, {"group": group_id})
        if reply["outcome"] == "missing":
            raise _not_found(group_id)
        if refusal := _NOT_DELETABLE.get(reply["outcome"]):
            raise TowlineError(f"{group_id} {refusal.format_map(reply)}.")

    async def status(self, group_id: str) -> GroupStatus:
        if status := (await self.statuses([group_id])).get(group_id):
            return status
        raise _not_found(group_id)

    async def statuses(self, group_ids: Sequence[str]) -> dict[str, GroupStatus]:
        """Leaves out those that do not exist."""
        valid = [group_id for group_id in group_ids if group_id.replace(".", "").isalnum()]
        found: dict[str, StoredGroup] = {}
        for page in pages(valid):
            found |= (await READ_GROUPS.call(self._transport, {"groups": page}))["groups"]
        return {group_id: _status(fields) for group_id, fields in found.items()}

    async def unfinished(self, most: int = 100) -> list[GroupStatus]:
        """Some of the outermost batches and chains that are under way, the oldest first."""
        found = await self.statuses(list(await self._index("unfinished", most))[:most])
        return sorted(found.values(), key=lambda status: (status.started_at, status.id))

    async def finished(self, most: int = 100) -> list[GroupStatus]:
        """The outermost batches and chains that finished last, the newest first."""
        checks, group_ids = Checks(self._transport), list(await self.owners())
        # One with failures has a task that will purge it. Any other is in the history, perhaps no longer
        # kept.
        group_ids += [
            task[6:].decode() async for task in checks.items("zset", "tasks") if task.startswith(b"purge ")
        ]
        found = await self.statuses(group_ids)
        enough = len(found) + most
        async for page in checks.pages("list", "history", FINISHED_GROUPS):
            found |= await self.statuses([item.split()[2].decode() for item in page.items])
            if len(found) >= enough:
                break
        finished = [(status.finished_at, status.id) for status in found.values() if status.finished_at]
        return [found[group_id] for _, group_id in sorted(finished, reverse=True)[:most]]

    async def owners(self) -> dict[str, str]:
        """The owner of each resource's group, by group id."""
        return await self._index("owners")

    async def _steer(self, script: Script[SteerRequest, SteerReply], request: SteerRequest) -> SteerReply:
        """Also does what the script has left for maintenance, so that the change is whole on return."""
        reply = await script.call(self._transport, request)
        await self._maintain(reply.get("maintenance_due", False))
        return reply

    async def _write(self, fill: Fill) -> None:
        result, group_id = await Fills(self._transport).write(fill), fill.group
        match result["outcome"]:
            case "full":
                raise queue_full(result["full"])
            case "finished":
                raise AlreadyFinished(f"{group_id} has ended, so it takes no more jobs. Enqueue a new batch.")
            case "late":
                raise permit_expired()
            case "missing":
                raise _not_found(group_id)


def _not_found(group_id: str) -> NotFound:
    return NotFound(
        f"No batch or chain has the id {group_id!r}. Check the id and the namespace; "
        "a finished one is kept for 30 days with failures, and otherwise for up to 7 days."
    )


def _status(fields: StoredGroup) -> GroupStatus:
    return GroupStatus(
        id=fields["id"],
        kind=fields["kind"],
        name=fields.get("name"),
        queue=fields.get("queue"),
        depth=fields["depth"],
        total=fields["total"],
        succeeded=fields["succeeded"],
        failed=fields["failed"],
        skipped=fields["skipped"],
        failed_callbacks=fields["failed_callbacks"],
        filling=fields["state"] == "filling",
        finished=fields["state"] == "finished",
        cancelled_by=fields.get("cancelled_by"),
        failures=tuple(map(Failure.from_json, fields.get("failures", ()))),
        retry_generation=fields.get("retry_generation", 0),
        scheduled_at=time_of(fields.get("scheduled_at")),
        started_at=time_of(fields.get("started_at")),
        finished_at=time_of(fields.get("finished_at")),
        priority=fields.get("priority"),
        owner=fields.get("owner"),
        has_graph="outline_bytes" in fields,
    )
