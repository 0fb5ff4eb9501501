"""Sends calls to Redis, repeats those whose reply was lost, and words the errors."""

import time
from collections.abc import Sequence
from typing import Any

import redis

from towline import errors, wire
from towline.store import keys, scripts
from towline.store.address import Address, Endpoint, SentinelAddress
from towline.store.links import Command, Link
from towline.store.pools import Pool
from towline.store.sentinel import find_primary

PATIENCE = 3.0
FIRST_PAUSE, LONGEST_PAUSE = 0.01, 0.25
REPLICA_WAIT_MILLISECONDS = 1000
SHORTEST_TIMEOUT = 0.05
SLOW_LINK_BYTES_PER_SECOND = 1 << 20

_PASSING = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.exceptions.AskError,  # and MOVED
    redis.exceptions.ClusterDownError,  # and MASTERDOWN
    redis.exceptions.TryAgainError,
)


class _Unconfirmed(redis.TimeoutError):
    """The primary has the write, and a failover could still lose it."""


class Transport:
    def __init__(self, address: Address, namespace: str, pool: Pool, patience: float = PATIENCE) -> None:
        self.address = address
        self.namespace = namespace
        self.pool = pool
        self._format_key = keys.key(namespace, "format").encode()
        self._patience = patience
        self._outage: redis.RedisError | None = None  # why the last try failed, until one gets an answer

    async def script(self, name: str, request: str = "{}", blob: bytes = b"", *, behind: Command = ()) -> Any:
        """Runs lua/NAME.lua, perhaps `behind` a blocking command. lua/lib/call.lua reads the arguments."""
        script = scripts.load(name, self.address.in_memory)
        replicas = self.address.replicas if script.adds_work else 0
        link, started = await self._acquire()
        link.calls += 1
        header = b"EVALSHA", script.sha, 1, self._format_key, wire.FORMAT, link.sender, link.calls
        command = *header, request, blob, replicas
        extra = (behind[-1] if behind else 0) + len(blob) // SLOW_LINK_BYTES_PER_SECOND
        commands = (behind, command) if behind else (command,)
        return await self._send(link, started, commands, script, replicas, extra)

    async def command(self, *command: bytes | str | int | float, blocks: float = 0) -> Any:
        """For a command that is harmless to repeat."""
        return await self._send(*await self._acquire(), (command,), None, 0, blocks)

    async def _acquire(self) -> tuple[Link, float]:
        """The link, and when the call began. The wait for a link counts only while Redis is away."""
        asked_at = time.monotonic()
        link = await self.pool.acquire()
        if self._outage is None:
            return link, time.monotonic()
        if time.monotonic() > asked_at + self._patience + SHORTEST_TIMEOUT:
            self.pool.release(link)
            raise self._explain(self._outage, in_doubt=False)
        return link, asked_at

    async def _send(
        self,
        link: Link,
        started: float,
        commands: Sequence[Command],
        script: scripts.Script | None,
        replicas: int,
        extra: float,
    ) -> Any:
        """`extra` is how many seconds the call may take even when all is well."""
        address, pause, in_doubt = self.address, FIRST_PAUSE, False
        try:
            while True:
                sent = reused = False
                try:
                    if address.primary is None and isinstance(address, SentinelAddress):
                        address.primary = await find_primary(address, self.pool)
                    if link.endpoint != address.primary:
                        await link.move_to(address.primary)
                    if reused := await link.is_open():
                        timeout = address.reply_timeout / 3  # if it is half-open, a new one needs time too
                    else:
                        await link.connect(self._time_left(started))
                        timeout = self._time_left(started)
                    sent = True
                    reply = await _ask(link, commands, script, replicas, timeout + extra)
                    self._outage = None
                    return reply
                except redis.RedisError as error:
                    in_doubt |= sent and script is not None and script.writes and _reply_was_lost(error)
                    self._outage = error if _may_pass(error) else None
                    if self._outage:
                        address.primary = _redirection(error)  # after a failover, it is another server
                    has_time = reused or time.monotonic() + pause <= started + self._patience
                    if not (_may_pass(error) and has_time):
                        raise self._explain(error, in_doubt) from None
                await link.disconnect()
                if reused:
                    await self.pool.close()  # what broke this connection has most likely broken them all
                await self.pool.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)
        except BaseException:
            await link.disconnect()  # a reply may still be on its way
            raise
        finally:
            self.pool.release(link)

    def _time_left(self, started: float) -> float:
        timeout = self.address.reply_timeout
        left = started + max(self._patience, timeout) - time.monotonic()
        return max(min(left, timeout), SHORTEST_TIMEOUT)

    def _explain(self, error: redis.RedisError, in_doubt: bool) -> errors.RedisError:
        where, cause = f"Redis at {self.address}", str(error).rstrip(".")
        if isinstance(error, _Unconfirmed):
            return errors.OutcomeUnknown(
                f"{where} took the call, but {cause}, so a failover could still lose it. "
                "Bring a replica back, or add ?replicas=0 to TOWLINE_URL."
            )
        if in_doubt:
            return errors.OutcomeUnknown(
                f"{where} stopped answering ({cause}). The outcome is unknown: the call may have taken "
                "effect, so repeat it only if doing it twice is harmless."
            )
        if isinstance(error, redis.AuthenticationError):
            return errors.RedisRefused(f"{where} refused the user name or password. Check TOWLINE_URL.")
        if isinstance(error, redis.exceptions.NoPermissionError) or "ACL failure" in cause:
            return errors.RedisRefused(
                f"{where} refused access to {keys.prefix(self.namespace)}* ({cause}). "
                "Check TOWLINE_NAMESPACE and the user's ACL."
            )
        if isinstance(error, redis.OutOfMemoryError):
            return errors.RedisFull(
                f"{where} is out of memory, and nothing was written. "
                "Let workers drain it, or raise maxmemory."
            )
        if "TOWLINE_OUTDATED" in cause:
            return errors.RedisError(
                f"{where} has seen a later call from this connection, and nothing was written. "
                "Check that no two processes share one."
            )
        if "compiling script" in cause and "near '#'" in cause:
            return errors.RedisError(f"{where} is too old. Use Redis 7.0 or newer, or Valkey.")
        if cause.startswith("TOWLINE_FORMAT"):
            return errors.FormatMismatch(
                f"{where} holds format {cause.split()[1]}, and this release reads format {wire.FORMAT}. "
                "Upgrade towline."
            )
        if _may_pass(error):
            return errors.RedisUnavailable(
                f"{where} is unavailable ({cause}), and nothing was written. "
                "Check TOWLINE_URL and that it is up."
            )
        return errors.RedisError(f"{where} answered with an error: {cause}.")


async def _ask(
    link: Link, commands: Sequence[Command], script: scripts.Script | None, replicas: int, timeout: float
) -> Any:
    try:
        reply = await link.ask(*commands, timeout=timeout)
    except redis.exceptions.NoScriptError:
        assert script is not None
        await link.ask((b"SCRIPT", b"LOAD", script.source), timeout=timeout)
        reply = await link.ask(commands[-1], timeout=timeout)
    if replicas:
        wait = b"WAIT", replicas, REPLICA_WAIT_MILLISECONDS
        if (confirmed := await link.ask(wait, timeout=timeout + REPLICA_WAIT_MILLISECONDS / 1000)) < replicas:
            raise _Unconfirmed(f"{confirmed} of {replicas} replicas confirmed it")
    return reply


def _redirection(error: redis.RedisError) -> Endpoint | None:
    """In a Redis Cluster, the node that has the namespace's one slot."""
    return Endpoint(error.host, error.port) if isinstance(error, redis.exceptions.MovedError) else None


def _reply_was_lost(error: redis.RedisError) -> bool:
    answered = isinstance(error, redis.BusyLoadingError | redis.AuthenticationError)
    return isinstance(error, redis.ConnectionError | redis.TimeoutError) and not answered


def _may_pass(error: redis.RedisError) -> bool:
    if isinstance(error, redis.AuthenticationError):
        return False
    return isinstance(error, _PASSING) or str(error).startswith(("BUSY", "UNBLOCKED", "NOREPLICAS"))
