"""Where a namespace's Redis is, and how to connect to it."""

from typing import Any
from urllib.parse import urlsplit

import redis
import redis.asyncio

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "decode_responses": False,
    "driver_info": None,  # no CLIENT SETINFO, which a limited user may not run
}
CONNECT_TIMEOUT = 2.0
REPLY_TIMEOUT = 3.0

_HOW_TO_FIX = (
    "Use redis://HOST:PORT, rediss://HOST:PORT, unix:///PATH or memory://, with a password percent-encoded."
)


class Address:
    """A parsed URL. Its text never shows the credentials."""

    in_memory = False

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self._blocking = _settings(redis.connection.parse_url(url))  # type: ignore[no-untyped-call]
            self._asyncio = _settings(dict(redis.asyncio.connection.parse_url(url)))
            self.reply_timeout: float = self._blocking["socket_timeout"]
            self.blocking_connection()
        except (ValueError, TypeError, redis.RedisError):
            # The cause is left out, as it may quote a password.
            raise ValueError(f"The Redis URL cannot be read. {_HOW_TO_FIX}") from None
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError(f"The Redis URL has an '@' after its host. {_HOW_TO_FIX}")
        self._text = parts.netloc.rpartition("@")[2] or parts.path

    def __str__(self) -> str:
        return self._text

    def blocking_connection(self) -> redis.Connection:
        settings = dict(self._blocking)
        connection: redis.Connection = settings.pop("connection_class", redis.Connection)(**settings)
        return connection

    def asyncio_connection(self) -> redis.asyncio.Connection:
        settings: dict[str, Any] = self._asyncio | {"socket_timeout": None}
        connection: redis.asyncio.Connection = settings.pop("connection_class", redis.asyncio.Connection)(
            **settings
        )
        return connection


class MemoryAddress(Address):
    """A private Redis inside this process, which runs the same scripts."""

    in_memory = True

    def __init__(self) -> None:
        import fakeredis  # slow to import, and a worker never needs it

        self._server = fakeredis.FakeServer()
        self._connection_class = fakeredis.FakeRedisConnection
        self._text = "memory://"

    def blocking_connection(self) -> redis.Connection:
        return self._connection_class(server=self._server, **_OPTIONS)


def parse(url: str) -> Address:
    url = url.strip()  # a Secret made from a file often ends in a newline
    return MemoryAddress() if url.lower() == "memory://" else Address(url)


def _settings(from_url: dict[str, Any]) -> dict[str, Any]:
    return {"socket_connect_timeout": CONNECT_TIMEOUT, "socket_timeout": REPLY_TIMEOUT} | from_url | _OPTIONS
