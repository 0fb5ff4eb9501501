"""One pod of the chart's replicated Valkey, as its administrator sees it: a server and a Sentinel."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from towline.errors import RedisError
from towline.store.connection import info
from towline.store.connection.address import SENTINEL_PORT, Address
from towline.store.connection.pools import AsyncioPool
from towline.store.connection.transport import Transport

PORT = 6379
NAME = "towline"  # under which the Sentinels watch the primary
TIMEOUT = 1

DOWN_AFTER_MILLISECONDS = 3000
FAILOVER_TIMEOUT_MILLISECONDS = 3000  # An election with no winner is held again after twice this.
INFO_PERIOD_MILLISECONDS = 1000

# A hash outside every prefix, so no tenant reaches it.
STAMP_KEY = "towline:primary"
_STAMP = """#!lua flags=allow-oom
local epoch, pod = unpack(redis.call("HMGET", KEYS[1], "epoch", "pod"))
epoch = (tonumber(epoch) or 0) + (pod == ARGV[2] and 0 or 1)
redis.call("HSET", KEYS[1], "epoch", math.max(epoch, tonumber(ARGV[1])), "pod", ARGV[2])
return redis.call("HINCRBY", KEYS[1], "serial", 1)
"""


class Stamp(NamedTuple):
    """The primary keeps writing it among the jobs. It says how recent a volume's copy is.

    Valkey's own measure, the replication offset, does not survive a restart.
    """

    epoch: int = 0  # rises with each new primary
    serial: int = 0  # rises with each write of the stamp
    pod: str = ""  # the primary that wrote it


@dataclass(frozen=True)
class ServerState:
    follows: str | None  # the address of its primary, or None if it is one
    stamp: Stamp
    has_keys: bool
    linked: bool = False  # to its primary, and done with the first copy
    has_synced: bool = False  # it has been linked since it started, so its offset means something
    offset: int = 0
    replicas: int = 0  # those that are linked to it
    standalone: bool = False  # it was started for valkey.replicas=1


@dataclass(frozen=True)
class SentinelState:
    primary: str  # an address
    epoch: int
    failing_over: bool = False
    deposing: str | None = None  # the address of a primary that it is about to replace


class Member:
    def __init__(self, pod: str, ip: str, password: str) -> None:
        self.pod, self.ip = pod, ip
        self._password = password
        self._server, self._sentinel = (self._transport(port) for port in (PORT, SENTINEL_PORT))

    async def server_state(self) -> ServerState | None:
        """None while it is down, or loads its data."""
        try:
            said = info.fields(await self._server.command("INFO", "replication", "keyspace"))
            epoch, serial, pod = await self._server.command("HMGET", STAMP_KEY, "epoch", "serial", "pod")
        except RedisError:
            return None
        linked = said.get("master_link_status") == "up"
        return ServerState(
            follows=said.get("master_host"),
            stamp=Stamp(int(epoch), int(serial), pod.decode()) if pod else Stamp(),
            has_keys=any(name.startswith("db") for name in said),
            linked=linked,
            has_synced=linked or int(said.get("master_link_down_since_seconds", -1)) >= 0,
            offset=int(said["master_repl_offset"]),
            replicas=sum("state=online" in value for value in said.values()),
            standalone=said["role"] == "master" and not info.needs_replicas(said),
        )

    async def sentinel_state(self) -> SentinelState | None:
        try:
            # Late in a failover, the first reply has the new epoch and still the old address.
            texts = list(map(bytes.decode, await self._sentinel.command("SENTINEL", "MASTER", NAME)))
            primary, _ = await self._sentinel.command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME)
        except RedisError:
            return None
        said = dict(zip(texts[::2], texts[1::2], strict=True))
        failing_over = "failover_in_progress" in said["flags"]
        deposing = said["ip"] if failing_over or "o_down" in said["flags"] else None
        return SentinelState(primary.decode(), int(said["config-epoch"]), failing_over, deposing)

    async def configure(self, *, promotable: bool) -> None:
        await self._server.command(
            *("CONFIG", "SET", "primaryauth", self._password, "replica-announce-ip", self.ip),
            *("replica-priority", 100 if promotable else 0),
        )

    async def follow(self, primary: Member) -> None:
        await self._server.command("REPLICAOF", primary.ip, PORT)
        await self._server.command("CLIENT", "KILL", "TYPE", "normal")  # They would go on reading here.

    async def promote(self) -> None:
        await self._server.command("REPLICAOF", "NO", "ONE")

    async def stamp(self, epoch: int) -> None:
        """It raises unless enough replicas follow."""
        await self._server.command("EVAL", _STAMP, 1, STAMP_KEY, epoch, self.pod)

    async def copy_users(self, source: Member) -> None:
        """Valkey does not replicate them."""
        wanted, present = await source._users(), await self._users()
        for name in present.keys() - wanted.keys():
            await self._server.command("ACL", "DELUSER", name)
        for name, rules in wanted.items() - present.items():
            await self._server.command("ACL", "SETUSER", name, "reset", *rules)
        if wanted != present:
            await self._server.command("ACL", "SAVE")

    async def hand_over(self) -> None:
        """Starts a failover in which the primary holds writes back until its successor has them all."""
        await self._sentinel.command("SENTINEL", "FAILOVER", NAME, "COORDINATED")

    async def tune_sentinel(self) -> None:
        """By default it takes 10 s to learn of a restart or a new priority. Its file has no such setting."""
        await self._sentinel.command("SENTINEL", "DEBUG", "INFO-PERIOD", INFO_PERIOD_MILLISECONDS)

    def sentinel_config(self, members: Sequence[Member], primary: Member, epoch: int) -> str:
        """It has only IP addresses, since Sentinel stands still while it waits for DNS."""
        password = '"' + "".join(f"\\x{byte:02x}" for byte in self._password.encode()) + '"'
        settings = [
            f"myid {self._sentinel_id}",
            f"announce-ip {self.ip}",
            f"monitor {NAME} {primary.ip} {PORT} {len(members) // 2 + 1}",
            f"auth-pass {NAME} {password}",
            f"down-after-milliseconds {NAME} {DOWN_AFTER_MILLISECONDS}",
            f"failover-timeout {NAME} {FAILOVER_TIMEOUT_MILLISECONDS}",
            f"parallel-syncs {NAME} {len(members)}",
            f"config-epoch {NAME} {epoch}",
            f"current-epoch {epoch}",
            *(f"known-replica {NAME} {each.ip} {PORT}" for each in members if each is not primary),
            *(
                f"known-sentinel {NAME} {each.ip} {SENTINEL_PORT} {each._sentinel_id}"
                for each in members
                if each is not self
            ),
        ]
        return "".join([f"requirepass {password}\n", *(f"sentinel {line}\n" for line in settings)])

    @property
    def _sentinel_id(self) -> str:
        """The same after a restart, or the others would count one voter more."""
        return hashlib.sha256(self.pod.encode()).hexdigest()[:40]

    async def _users(self) -> Mapping[bytes, tuple[Any, ...]]:
        lines = (line.split() for line in await self._server.command("ACL", "LIST"))
        return {name: tuple(rules) for _, name, *rules in lines if name != b"default"}

    def _transport(self, port: int) -> Transport:
        host = f"[{self.ip}]" if ":" in self.ip else self.ip
        address = Address(f"redis://:{quote(self._password, safe='')}@{host}:{port}?socket_timeout={TIMEOUT}")
        return Transport(address, NAME, AsyncioPool(address), timeout=0)
