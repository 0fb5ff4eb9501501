"""Copies a namespace's keys from one Redis to another. All but the identity needs an administrator.

It goes by the type of each key, since DUMP's format differs between servers. While the key `format` holds
anything but a number, every script refuses the namespace.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Any, TypedDict

from towline.model import ids
from towline.model.parts import parts
from towline.store import keys
from towline.store.scripts import Nothing, Script
from towline.store.section import Section

_SWAP = """#!lua flags=allow-oom
local format = redis.call("GET", KEYS[1]) or ""
if format ~= ARGV[1] then return format == ARGV[2] and 1 or 0 end
if ARGV[2] == "" then redis.call("DEL", KEYS[1]) else redis.call("SET", KEYS[1], ARGV[2]) end
return 1
"""
# A script, so that a Redis Cluster sends it to the namespace's node.
_SCAN = 'return redis.call("SCAN", ARGV[1], "MATCH", ARGV[2], "COUNT", 1000)'
_EXPIRE = """#!lua flags=allow-oom
for _, key in ipairs(KEYS) do
  if ARGV[1] == "0" then redis.call("UNLINK", key) else redis.call("PEXPIRE", key, ARGV[1], "LT") end
end
"""
# Returns the pieces that fit one call, how many keys are done, and where to go on in the next.
_READ = """#!lua flags=no-writes
local cursor, pieces, done, work, size = ARGV[1], {}, 0, 0, 16
local function read(key, kind)
  if kind == "string" then return "SET", { redis.call("GET", key) }, "0" end
  if kind == "list" then
    local items = redis.call("LRANGE", key, cursor, cursor + size - 1)
    return "RPUSH", items, #items < size and "0" or tostring(cursor + size)
  end
  local scan = ({ hash = "HSCAN", set = "SSCAN", zset = "ZSCAN" })[kind]
  local next_cursor, items = unpack(redis.call(scan, key, cursor, "COUNT", size))
  for index = 1, kind == "zset" and #items or 0, 2 do
    items[index], items[index + 1] = items[index + 1], items[index]
  end
  return ({ hash = "HSET", set = "SADD", zset = "ZADD" })[kind], items, next_cursor
end
while done < #KEYS and work < 4000 do
  local key, command, items = KEYS[done + 1], nil, {}
  local kind = redis.call("TYPE", key).ok
  if kind == "none" then cursor = "0" else command, items, cursor = read(key, kind) end
  pieces[#pieces + 1] = #items > 0 and { command, key, redis.call("PTTL", key), items } or nil
  for _, item in ipairs(items) do work = work + 1 + #item / 1024 end
  done = cursor == "0" and done + 1 or done
end
return { cmsgpack.pack(pieces), done, cursor }
"""
# Each write names the one before, so that one which is sent twice counts once.
_WRITE = """#!lua
local format = redis.call("GET", KEYS[1])
if format ~= ARGV[1] then return format == ARGV[2] and 1 or 0 end
for _, piece in ipairs(cmsgpack.unpack(ARGV[3])) do
  local command, key, ttl, items = unpack(piece)
  for first = 1, #items, 1000 do
    redis.call(command, key, unpack(items, first, math.min(first + 999, #items)))
  end
  if ttl >= 0 then redis.call("PEXPIRE", key, ttl) end
end
redis.call("SET", KEYS[1], ARGV[2])
return 1
"""


class IdentifyRequest(TypedDict):
    identity: str


IDENTIFY = Script[IdentifyRequest, Nothing]("core.identify")


class Relocation(Section):
    async def identity(self) -> str | None:
        found: bytes | None = await self._transport.command("GET", self._key("identity"))
        return found.decode() if found else None

    async def ensure_identity(self) -> str:
        while (identity := await self.identity()) is None:
            await IDENTIFY.call(self._transport, {"identity": ids.new_id()})
        return identity

    async def is_expiring(self) -> bool:
        """Whether its keys have been copied, and are on their way out."""
        return bool(await self._transport.command("PTTL", self._key("identity")) != -1)

    async def format(self) -> str:
        return str((await self._transport.command("GET", self._key("format")) or b"").decode())

    async def swap_format(self, old: str, new: str) -> bool:
        """False if it holds neither. An empty text stands for none."""
        return bool(await self._eval(_SWAP, [self._key("format")], old, new))

    async def keys(self) -> list[bytes]:
        """All but `format`."""
        found, cursor, pattern = set[bytes](), b"0", f"{keys.prefix(self._transport.namespace)}*"
        while True:
            cursor, page = await self._eval(_SCAN, [self._key("format")], cursor, pattern)
            found.update(page)
            if cursor == b"0":
                return sorted(found - {self._key("format").encode()})

    async def read(self, names: Sequence[bytes]) -> AsyncIterator[bytes]:
        done, cursor = 0, b"0"
        while done < len(names):
            pieces, count, cursor = await self._eval(_READ, names[done : done + 500], cursor)
            done += count
            yield pieces

    async def write(self, pieces: bytes, old: str, new: str) -> bool:
        """Writes what `read` has given, and swaps the format with it."""
        return bool(await self._eval(_WRITE, [self._key("format")], old, new, pieces))

    async def expire(self, names: Sequence[bytes], milliseconds: int) -> None:
        for part in parts(names):
            await self._eval(_EXPIRE, part, milliseconds)

    async def _eval(self, script: str, names: Sequence[bytes | str], *arguments: bytes | str | int) -> Any:
        return await self._transport.command("EVAL", script, len(names), *names, *arguments, extra_seconds=10)
