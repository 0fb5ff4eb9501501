"""Sends calls to Redis, repeats those whose reply was lost, and words the errors."""

import time
from collections.abc import Sequence
from typing import Any

import redis

from towline import errors
from towline.model import wire
from towline.store import keys
from towline.store.connection import compat, info, sentinel
from towline.store.connection.address import Address, Endpoint, SentinelAddress
from towline.store.connection.links import Command, Link
from towline.store.connection.pools import Pool
from towline.store.linker import Linked

TIMEOUT = 3.0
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
    def __init__(self, address: Address, namespace: str, pool: Pool, timeout: float = TIMEOUT) -> None:
        self.address = address
        self.namespace = namespace
        self.pool = pool
        self._prefix = keys.prefix(namespace).encode()
        self.timeout = timeout
        self._outage: redis.RedisError | None = None  # why the last try failed, until one gets an answer

    async def script(
        self,
        script: Linked,
        request: bytes,
        blob: bytes,
        before: Sequence[Command] = (),
        extra_seconds: float = 0,
        asked_at: float | None = None,
    ) -> Any:
        """lua/core/call.lua reads the arguments. The commands `before` must be harmless to repeat."""
        link, started = await self._acquire(asked_at or time.monotonic())
        link.calls += 1
        command = b"EVALSHA", script.sha, b"1", self._prefix, request, blob, link.sender, link.calls
        extra_seconds += len(blob) // SLOW_LINK_BYTES_PER_SECOND
        return await self._send(link, started, (*before, command), script, extra_seconds)

    async def command(self, *command: bytes | str | int | float, extra_seconds: float = 0) -> Any:
        """For a command that is harmless to repeat."""
        return await self._send(*await self._acquire(time.monotonic()), (command,), None, extra_seconds)

    async def _acquire(self, asked_at: float) -> tuple[Link, float]:
        """The link, and when the call began. The wait for a link counts only while Redis is away."""
        link = await self.pool.acquire()
        if self._outage is None:
            return link, time.monotonic()
        if time.monotonic() > asked_at + self.timeout + SHORTEST_TIMEOUT:
            self.pool.release(link)
            raise self._explain(self._outage, in_doubt=False)
        return link, asked_at

    async def _send(
        self,
        link: Link,
        started: float,
        commands: Sequence[Command],
        script: Linked | None,
        extra: float,
    ) -> Any:
        """`extra` is how many seconds the call may take even when all is well."""
        address, pause, in_doubt = self.address, FIRST_PAUSE, False
        try:
            while True:
                sent = reused = False
                try:
                    if address.reopen or isinstance(address, SentinelAddress):
                        await self._find_primary(script)
                    if link.endpoint != address.primary:
                        await link.move_to(address.primary)
                    if reused := await link.is_open():
                        timeout = address.reply_timeout / 3  # if it is half-open, a new one needs time too
                    else:
                        await link.connect(self._time_left(started))
                        link.replicas = address.replicas
                        timeout = self._time_left(started)
                    replicas = 0
                    if script and script.adds_work:
                        if link.replicas is None:
                            link.replicas = await _replicas_needed(link, timeout)
                        replicas = link.replicas
                    sent = True
                    reply = await _ask(link, commands, script, replicas, timeout + extra)
                    self._outage = None
                    return reply
                except redis.RedisError as raised:
                    error = compat.classify(raised)
                    in_doubt |= sent and script is not None and script.writes and _reply_was_lost(error)
                    # An open connection is refused once its token has expired, and a new one gets another.
                    expired = reused and isinstance(error, redis.AuthenticationError)
                    self._outage = error if _may_pass(error) else None
                    if self._outage and link.endpoint == address.primary:
                        address.primary = _redirection(error)  # after a failover, it is another server
                    has_time = reused or time.monotonic() + pause <= started + self.timeout
                    if not (expired or (_may_pass(error) and has_time)):
                        raise self._explain(error, in_doubt, script) from None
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

    async def _find_primary(self, script: Linked | None) -> None:
        address = self.address
        if not isinstance(address, SentinelAddress):
            address.primary = address.primary or (address.reopen() if address.reopen else None)
        elif address.primary is None:
            address.primary = await sentinel.find_primary(address, self.pool)
        elif script and not (script.adds_work and address.replicas):  # Else WAIT would tell.
            await sentinel.notice_failover(address, self.pool)

    def _time_left(self, started: float) -> float:
        timeout = self.address.reply_timeout
        left = started + max(self.timeout, timeout) - time.monotonic()
        return max(min(left, timeout), SHORTEST_TIMEOUT)

    def _explain(
        self, error: redis.RedisError, in_doubt: bool, script: Linked | None = None
    ) -> errors.RedisError:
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
                "`towline status` says what fills it and how to free that."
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
        if script and (located := script.locate(cause)) != cause:
            problem = located.removeprefix("TOWLINE_SCRIPT ")
            return errors.RedisError(f"A script failed in {where}: {problem}. Run `towline check --repair`.")
        return errors.RedisError(f"{where} answered with an error: {cause}.")


async def _replicas_needed(link: Link, timeout: float) -> int:
    """A server that takes no write without a replica is one that fails over, whatever its URL looks like."""
    return int(info.needs_replicas(info.fields(await link.ask((b"INFO", b"replication"), timeout=timeout))))


async def _ask(
    link: Link, commands: Sequence[Command], script: Linked | None, replicas: int, timeout: float
) -> Any:
    if script:
        commands = *commands[:-1], (*commands[-1], replicas)
    try:
        reply = await link.ask(*commands, timeout=timeout)
    except redis.exceptions.NoScriptError:
        assert script is not None
        await link.ask((b"SCRIPT", b"LOAD", script.source), timeout=timeout)
        reply = await link.ask(commands[-1], timeout=timeout)
    if replicas:
        await _confirm(link, replicas, timeout)
    return reply


async def _confirm(link: Link, replicas: int, timeout: float) -> None:
    wait = b"WAIT", replicas, REPLICA_WAIT_MILLISECONDS
    try:
        confirmed = await link.ask(wait, timeout=timeout + REPLICA_WAIT_MILLISECONDS / 1000)
    except redis.ResponseError as error:  # It has been demoted since, or the user may not run WAIT.
        raise _Unconfirmed(f"it refused to wait for a replica ({error})") from None
    if confirmed < replicas:
        raise _Unconfirmed(f"{confirmed} of {replicas} replicas confirmed it")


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
