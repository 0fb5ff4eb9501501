"""Enqueues under a key of the caller's, so that a repeat enqueues nothing and gets the same ids.

The first caller stores a token under the key, and every id follows from that token.
"""

import contextlib
import hashlib
from collections.abc import Sequence
from typing import NamedTuple, NotRequired, Self, TypedDict

from towline.errors import RedisError, TowlineError
from towline.model import ids
from towline.model.plans import Call, Group
from towline.model.records import Accepted
from towline.store.groups import Groups
from towline.store.intake import Intake, StoredKey
from towline.store.scripts import Script
from towline.store.section import Section

TIME_DIGITS = 13  # with which an id begins


class KeyReused(TowlineError):
    """An earlier request with the same idempotency key asked for something else."""


class KeepReply(TypedDict):
    earlier: NotRequired[str]


KEEP_KEY = Script[StoredKey, KeepReply]("queue.keep_key")


class Key(NamedTuple):
    """Digests of the caller's key, and of what it asks for."""

    name: str
    request: str

    @classmethod
    def of(cls, key: str, request: bytes) -> Self:
        return cls(*(hashlib.blake2s(each, digest_size=16).hexdigest() for each in (key.encode(), request)))

    def with_token(self, token: str) -> StoredKey:
        return {"name": self.name, "value": f"{self.request} {token}"}

    def token_in(self, value: str) -> str:
        request, token = value.split()
        if request != self.request:
            raise KeyReused("This key came with another request before. Give each request a key of its own.")
        return token


class Idempotency(Section):
    async def enqueue(self, key: Key, calls: Sequence[Call], limit: int | None = None) -> list[Accepted]:
        """The calls and the key go in together, as one change."""
        token, intake = ids.new_id(), Intake(self._transport)
        earlier = await intake.enqueue_under(key.with_token(token), calls, _job_ids(token, len(calls)), limit)
        token = key.token_in(earlier) if earlier else token
        return [Accepted(job_id, created=not earlier) for job_id in _job_ids(token, len(calls))]

    async def submit(self, key: Key, group: Group, limit: int | None = None) -> Accepted:
        """A group may take several calls to write, so a repeat goes on where the last one stopped."""
        group_id = ids.new_id()
        if earlier := await self._keep(key.with_token(group_id)):
            group_id = key.token_in(earlier)
            if await self._transport.command("HEXISTS", self._key("idempotency"), group_id):
                return Accepted(group_id, created=False)
        await Groups(self._transport).submit(group, limit, group_id)
        # Its id becomes a key too, so that it is not written again once it has been deleted.
        with contextlib.suppress(RedisError):
            return Accepted(group_id, created=not await self._keep({"name": group_id, "value": "written"}))
        return Accepted(group_id)

    async def _keep(self, key: StoredKey) -> str | None:
        """Returns its value if it was kept already."""
        return (await KEEP_KEY.call(self._transport, key)).get("earlier")


def _job_ids(token: str, count: int) -> list[str]:
    """They begin with the token's time and sort in order, as new ids would."""
    time, length = token[:TIME_DIGITS], len(token)
    return [(time + ids.member_id(token, position))[:length] for position in range(count)]
