"""Evens out the releases of redis-py. An application's other libraries often hold it at an old one."""

import ssl
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import redis
import redis.asyncio
from redis import exceptions

_CLUSTER_ERRORS: dict[str, Callable[[str], redis.RedisError]] = {
    "ASK": exceptions.AskError,
    "MOVED": exceptions.MovedError,
    "TRYAGAIN": exceptions.TryAgainError,
    "CLUSTERDOWN": exceptions.ClusterDownError,
    "MASTERDOWN": exceptions.MasterDownError,
}

# A limited user may not run CLIENT SETINFO.
NO_SETINFO: dict[str, Any] = (
    {"driver_info": None} if hasattr(redis, "DriverInfo") else {"lib_name": None, "lib_version": None}
)

# Many private CAs lack fields that only Python asks for. The chain and the host are checked all the same.
ANY_PRIVATE_CA: dict[str, Any] = (
    {"ssl_exclude_verify_flags": [ssl.VERIFY_X509_STRICT]} if redis.VERSION >= (7,) else {}
)

can_read: Callable[[redis.asyncio.Connection], Awaitable[bool]] = getattr(
    redis.asyncio.Connection, "can_read", redis.asyncio.Connection.can_read_destructive
)


def tls_defaults(from_url: Mapping[str, Any]) -> dict[str, Any]:
    """Before 6.0, redis-py took a certificate that was made for any other host."""
    if from_url.get("connection_class") not in (redis.SSLConnection, redis.asyncio.SSLConnection):
        return {}
    return {"ssl_check_hostname": from_url.get("ssl_cert_reqs") != "none"} | ANY_PRIVATE_CA


def classify(error: redis.RedisError) -> redis.RedisError:
    """Before 6.0, only redis-py's cluster client gave these errors their classes."""
    code, _, text = str(error).partition(" ")
    is_plain = type(error) is redis.ResponseError
    return _CLUSTER_ERRORS[code](text) if is_plain and code in _CLUSTER_ERRORS else error
