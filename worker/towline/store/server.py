"""The Redis server itself: its settings, and the user of each namespace."""

import hashlib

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


class Server(Section):
    async def eviction_policy(self) -> str | None:
        """The policy, if this server may evict keys. Reads INFO, since CONFIG is often turned off."""
        if self._transport.address.in_memory:
            return None
        info: bytes = await self._transport.command("INFO", "memory")
        fields = dict(line.partition(":")[::2] for line in info.decode().splitlines())
        policy = fields.get("maxmemory_policy", "noeviction")
        return None if policy == "noeviction" or fields.get("maxmemory") == "0" else policy

    async def grant(self, user: str, password: str, namespace: str) -> None:
        """Makes `user` one that can reach only `namespace`'s keys. Needs an administrator and an aclfile."""
        await self._transport.command(
            *("ACL", "SETUSER", user, "reset", "on"),
            "#" + hashlib.sha256(password.encode()).hexdigest(),
            f"~towline:{{{units.key_name('namespace', namespace)}}}:*",
            *(f"+{command}" for command in TENANT_COMMANDS),
        )
        await self._transport.command("ACL", "SAVE")
