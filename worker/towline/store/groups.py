"""Batches and chains."""

from collections.abc import Sequence

from towline import ids, plans, units
from towline.errors import AlreadyFinished, NotFound, NotRetryable, RedisError
from towline.plans import Group, Plan
from towline.records import Failure, GroupStatus
from towline.store.rows import Layout, Target
from towline.store.section import (
    Answer,
    Permit,
    Section,
    broken_off,
    check_in_time,
    pages,
    queue_full,
    time_in,
)

_NOT_RETRYABLE = {
    "nested": "is nested in {root}. Retry that one",
    "unfinished": "has not finished. Wait for it, or cancel it, and then retry",
    "abandoned": "was abandoned before all of its jobs were written. Enqueue it again",
}


class Groups(Section):
    async def submit(self, group: Group, limit: int | None = None) -> str:
        """Writes and starts a new group, and returns its id."""
        group_id = ids.new_id()
        await self._write(group_id, group_id, Layout.of(group, group_id), limit, create=True)
        return group_id

    async def move(self, group_id: str, group: Group, permit: Permit) -> None:
        """Starts the group of a SQL row once. A repeat resumes it. Raises QueueFull or PermitExpired."""
        await self._write(group_id, group_id, Layout.of(group, group_id), None, create=True, permit=permit)

    async def reserve(self, group_id: str, owner: str, retry_generation: int = 0) -> None:
        """Creates an empty group, unless it exists. It is kept until `discard`."""
        await self._ask("reserve", group=group_id, owner=owner, retry_generation=retry_generation)

    async def transfer(self, group_id: str, owner: str) -> None:
        """Gives a reserved group another owner. Unlike `reserve`, it never creates one."""
        await self._ask("transfer", group=group_id, owner=owner)

    async def fill(self, group_id: str, group: Group) -> None:
        """Writes and starts a reserved group. A repeat resumes where the last stopped, or does nothing."""
        await self._write(group_id, group_id, Layout.of(group, group_id), None)

    async def add(self, group_id: str, members: Sequence[Plan], limit: int | None = None) -> None:
        status = await self.status(group_id)
        plans.check_depth(members, status.depth)
        token = ids.new_id()
        layout = Layout(token, units.instant("tick", status.scheduled_at) if status.scheduled_at else None)
        layout.add_members(members, Target(group_id, status.queue, status.depth))
        await self._write(group_id, token, layout, limit)

    async def cancel(self, group_id: str) -> None:
        """A group that is still being filled is cancelled once it is whole, before any job starts."""
        await self._finish_chores(_found(group_id, await self._ask("cancel", group=group_id)))

    async def discard(self, group_id: str) -> None:
        """Cancels a group whose resource is gone, and deletes it once its running jobs and callbacks end."""
        await self._finish_chores(await self._ask("cancel", group=group_id, discard=True))

    async def retry(self, group_id: str, generation: int | None = None) -> bool:
        """False if nothing is left to retry, or `generation` is not above the highest seen."""
        answer = _found(group_id, await self._ask("retry", group=group_id, generation=generation))
        if "refused" in answer:
            raise NotRetryable(f"{group_id} {_NOT_RETRYABLE[answer['refused']].format_map(answer)}.")
        await self._finish_chores(answer)
        return bool(answer.get("retried"))

    async def status(self, group_id: str) -> GroupStatus:
        if status := (await self.statuses([group_id])).get(group_id):
            return status
        raise _not_found(group_id)

    async def statuses(self, group_ids: Sequence[str]) -> dict[str, GroupStatus]:
        """Leaves out those that do not exist."""
        valid = [group_id for group_id in group_ids if group_id.replace(".", "").isalnum()]
        found: Answer = {}
        for page in pages(valid):
            found |= await self._ask("read_groups", groups=page)
        return {group_id: _status(fields) for group_id, fields in found.items()}

    async def unfinished(self, most: int = 100) -> list[GroupStatus]:
        """Some of the outermost batches and chains that are under way, the oldest first."""
        found = await self.statuses(list(await self._index("unfinished", most))[:most])
        return sorted(found.values(), key=lambda status: (status.started_at, status.id))

    async def owners(self) -> dict[str, str]:
        """The owner of each reserved group, by group id."""
        return await self._index("owners")

    async def _write(
        self,
        group_id: str,
        token: str,
        layout: Layout,
        limit: int | None,
        *,
        create: bool = False,
        permit: Permit | None = None,
    ) -> None:
        will_resume = permit or (token == group_id and not create)  # a SQL row's, or a reserved group
        offset: int | None = 0
        while offset is not None:
            part = layout.part_at(offset)
            end = offset + len(part)
            try:
                answer = await self._ask(
                    "fill",
                    b"\n".join(line for row in part for line in row.lines),
                    group=group_id,
                    token=token,
                    create=create and offset == 0,
                    offset=offset,
                    next_offset=end if end < len(layout.rows) else None,
                    charges=layout.charges if offset == 0 else None,
                    limit=limit,
                    permit=permit,
                    rows=[row.request() for row in part],
                )
            except RedisError as error:
                if offset == 0 or will_resume:
                    raise
                state = f"{group_id} is partly written, and fails as Abandoned unless its last part arrived."
                raise broken_off(state, error) from None
            if "full" in _found(group_id, check_in_time(answer)):
                raise queue_full(answer["full"])
            if "finished" in answer:
                raise AlreadyFinished(f"{group_id} has ended, so it takes no more jobs. Enqueue a new batch.")
            offset = answer.get("offset")


def _not_found(group_id: str) -> NotFound:
    return NotFound(
        f"No batch or chain has the id {group_id!r}. Check the id and the namespace; "
        "a finished one is kept for 7 days, or 30 with failures."
    )


def _found(group_id: str, answer: Answer) -> Answer:
    if "missing" in answer:
        raise _not_found(group_id)
    return answer


def _status(fields: Answer) -> GroupStatus:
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
        scheduled_at=time_in(fields, "scheduled_at"),
        started_at=time_in(fields, "started_at"),
        finished_at=time_in(fields, "finished_at"),
        owner=fields.get("owner"),
    )
