"""The Redis server itself: its settings, and the user of each namespace."""

import hashlib
import re
from typing import Any

from towline import units
from towline.store.section import Section

# Listed one by one, since categories such as -@dangerous still leave SCRIPT FLUSH and its kin.
TENANT_COMMANDS = """
    ping select info time evalsha script|load blpop
    get set del unlink exists pexpire
    lpush rpush lpop lrange lindex llen lset ltrim
    hget hexists hmget hset hdel hkeys hlen hscan hrandfield
    sadd srem spop smembers srandmember
    zadd zrem zscore zcard zcount zrange zrevrange zrangebyscore
""".split()  # noqa: SIM905

# A hash that says whose each namespace's keys are. It is outside every prefix, so no tenant reaches it.
TENURES_KEY = "towline:tenures"
KEYS_PER_STEP = 1000

# Both scripts take a namespace and the tenure that it must have, so a caller that has slept changes nothing.
_REPLACE_TENURE = """#!lua flags=allow-oom
local tenure = redis.call("HGET", KEYS[1], ARGV[1]) or ""
if tenure == ARGV[3] then return 1 elseif tenure ~= ARGV[2] then return 0 end
if ARGV[3] == "" then return redis.call("HDEL", KEYS[1], ARGV[1]) end
redis.call("HSET", KEYS[1], ARGV[1], ARGV[3])
return 1
"""
_UNLINK_SOME = """#!lua flags=allow-oom
if redis.call("HGET", KEYS[1], ARGV[1]) ~= ARGV[2] then return "0" end
redis.call("SELECT", ARGV[3])
local page = redis.call("SCAN", ARGV[4], "MATCH", ARGV[5], "COUNT", ARGV[6])
for _, key in ipairs(page[2]) do redis.call("UNLINK", key) end
return page[1]
"""


class Server(Section):
    """All but `eviction_policy` needs an administrator, and a server with an aclfile."""

    async def eviction_policy(self) -> str | None:
        """The policy, if this server may evict keys. Reads INFO, since CONFIG is often turned off."""
        if self._transport.address.in_memory:
            return None
        info: bytes = await self._transport.command("INFO", "memory")
        fields = dict(line.partition(":")[::2] for line in info.decode().splitlines())
        policy = fields.get("maxmemory_policy", "noeviction")
        return None if policy == "noeviction" or fields.get("maxmemory") == "0" else policy

    async def grant(self, user: str, password: str, namespace: str) -> None:
        """Makes `user` one that can reach only `namespace`'s keys."""
        await self._transport.command(
            *("ACL", "SETUSER", user, "reset", "on"),
            f"#{_digest(password)}",
            f"~{_pattern(namespace)}",
            *(f"+{command}" for command in TENANT_COMMANDS),
        )
        await self._transport.command("ACL", "SAVE")

    async def has_password(self, user: str, password: str) -> bool:
        fields = await self._transport.command("ACL", "GETUSER", user)
        return bool(fields) and _digest(password).encode() in fields[fields.index(b"passwords") + 1]

    async def tenure(self, namespace: str) -> str | None:
        tenure: bytes | None = await self._transport.command("HGET", TENURES_KEY, namespace)
        return tenure.decode() if tenure else None

    async def tenures(self) -> dict[str, str]:
        texts = list(map(bytes.decode, await self._transport.command("HGETALL", TENURES_KEY)))
        return dict(zip(texts[::2], texts[1::2], strict=True))

    async def record_tenure(self, namespace: str, tenure: str, *, replacing: str) -> bool:
        """False if the namespace has neither tenure. An empty text stands for none."""
        return bool(await self._fenced(_REPLACE_TENURE, namespace, replacing, tenure))

    async def evict(self, user: str, namespace: str, tenure: str) -> None:
        """Removes the user, its keys and then the tenure, so a call that was cut short can be made again."""
        if await self.tenure(namespace) != tenure:
            return
        await self._transport.command("ACL", "DELUSER", user)  # This also closes its connections.
        await self._transport.command("ACL", "SAVE")
        # SCAN, since keys with a TTL are in no index, and a tenant may have written keys of its own.
        for database in re.findall(rb"^db(\d+):", await self._transport.command("INFO", "keyspace"), re.M):
            cursor = None
            while cursor != b"0":
                step = database, cursor or b"0", _pattern(namespace), KEYS_PER_STEP
                cursor = await self._fenced(_UNLINK_SOME, namespace, tenure, *step)
        await self.record_tenure(namespace, "", replacing=tenure)

    async def _fenced(self, script: str, namespace: str, tenure: str, *more: bytes | str | int) -> Any:
        return await self._transport.command("EVAL", script, 1, TENURES_KEY, namespace, tenure, *more)


def _digest(password: str) -> str:
    return hashlib.sha256(password.encode()).hexdigest()


def _pattern(namespace: str) -> str:
    return f"towline:{{{units.key_name('namespace', namespace)}}}:*"
