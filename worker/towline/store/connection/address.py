"""Where a namespace's Redis is, and how to connect to it."""

import ssl
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import redis
import redis.asyncio
lazy import fakeredis

from towline.store.connection import compat
from towline.store.connection.credentials import Credentials

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "decode_responses": False,
    **compat.NO_SETINFO,
}
CONNECT_TIMEOUT = 2.0
REPLY_TIMEOUT = 3.0
SENTINEL_PORT, SENTINEL_TIMEOUT = 26379, 0.5

_NETWORK_SCHEMES = ("redis://", "rediss://", "redis+sentinel://", "rediss+sentinel://")
_SECRET_OPTIONS = (
    *("db", "replicas", "sentinel_username", "sentinel_password", "socket_timeout", "socket_connect_timeout"),
    *("ssl_check_hostname", "ssl_cert_reqs"),
)
_HOW_TO_FIX = (
    "Use redis://HOST:PORT, rediss://HOST:PORT, redis+sentinel://HOST:PORT,HOST:PORT/NAME, unix:///PATH or "
    "memory://, with a password percent-encoded."
)


class Endpoint(NamedTuple):
    host: str
    port: int


class Address:
    """A parsed URL. Its text never shows the credentials."""

    in_memory = False
    host: str | None = None  # or a socket's path, if the URL names one server
    port: int | None = None
    reply_timeout, connect_timeout = REPLY_TIMEOUT, CONNECT_TIMEOUT
    # How many must have new work before it counts as enqueued. With None, each connection asks the server.
    replicas: int | None = None
    # Where the primary was last found, if not at the URL's own host. All who use the address share it.
    primary: Endpoint | None = None
    # For a server behind a tunnel: opens a new one, since the last may lead to an earlier primary.
    reopen: Callable[[], Endpoint | None] | None = None

    def __init__(self, url: str, ca: str | None = None) -> None:
        parts = urlsplit(url)
        trust = {"ssl_ca_data": ca} if ca and parts.scheme == "rediss" else {}
        self._blocking = _settings(redis.connection.parse_url(url) | trust)  # type: ignore[no-untyped-call]
        self._asyncio = _settings({**redis.asyncio.connection.parse_url(url), **trust})
        if "replicas" in self._blocking:
            self.replicas = int(self._blocking.pop("replicas"))
        self._asyncio.pop("replicas", None)
        self.reply_timeout = self._blocking["socket_timeout"]
        self.connect_timeout = self._blocking["socket_connect_timeout"]
        self._text = parts.netloc.rpartition("@")[2] or parts.path
        connection = self.blocking_connection()
        is_unix = parts.scheme == "unix"
        self.host, self.port = (parts.path, None) if is_unix else (connection.host, connection.port)

    def __str__(self) -> str:
        return self._text

    def blocking_connection(self, endpoint: Endpoint | None = None) -> redis.Connection:
        settings = self._blocking | (endpoint._asdict() if endpoint else {})
        connection: redis.Connection = settings.pop("connection_class", redis.Connection)(**settings)
        return connection

    def asyncio_connection(self, endpoint: Endpoint | None = None) -> redis.asyncio.Connection:
        settings: dict[str, Any] = (
            self._asyncio | (endpoint._asdict() if endpoint else {}) | {"socket_timeout": None}
        )
        connection_class = settings.pop("connection_class", redis.asyncio.Connection)
        connection: redis.asyncio.Connection = connection_class(**settings)
        return connection


class SentinelAddress(Address):
    """redis+sentinel://USER:PASSWORD@HOST:PORT,HOST:PORT/NAME/DB, whose credentials are the primary's."""

    replicas = 1
    ask_again_at = 0.0  # on the monotonic clock

    def __init__(self, url: str, ca: str | None = None) -> None:
        parts = urlsplit(url)
        scheme = parts.scheme.removesuffix("+sentinel")
        credentials, at, hosts = parts.netloc.rpartition("@")
        self.name, _, database = parts.path.removeprefix("/").partition("/")
        if not (self.name and all(hosts.split(","))):
            raise ValueError
        options = dict(parse_qsl(parts.query))
        login = ":".join(
            quote(options.pop(f"sentinel_{part}", ""), safe="") for part in ("username", "password")
        )
        super().__init__(f"{scheme}://{credentials}{at}primary/{database}?{urlencode(options)}", ca)
        self._text, self.host, self.port = f"{hosts}/{self.name}", None, None

        own = {name: value for name, value in options.items() if name.startswith("ssl_")}
        query = urlencode(
            {"socket_timeout": SENTINEL_TIMEOUT, "socket_connect_timeout": SENTINEL_TIMEOUT} | own
        )
        ported = (
            host if urlsplit(f"//{host}").port else f"{host}:{SENTINEL_PORT}" for host in hosts.split(",")
        )
        self.sentinels = [Address(f"{scheme}://{login}@{host}?{query}", ca) for host in ported]


class MemoryAddress(Address):
    """A private Redis inside this process, which runs the same scripts."""

    in_memory = True
    replicas = 0

    def __init__(self) -> None:
        self._server = fakeredis.FakeServer()
        self._connection_class = fakeredis.FakeRedisConnection
        self._text = "memory://"

    def blocking_connection(self, endpoint: Endpoint | None = None) -> redis.Connection:
        return self._connection_class(server=self._server, **_OPTIONS)


def parse(url: str, ca: str | None = None) -> Address:
    """`ca` is the PEM text of a private certificate authority."""
    scheme, separator, rest = url.strip().partition(
        "://"
    )  # a Secret made from a file often ends in a newline
    url = scheme.lower() + separator + rest
    if url == "memory://":
        return MemoryAddress()
    ca = _certificates(ca) if ca else None
    try:
        parts = urlsplit(url)
        address = (SentinelAddress if parts.scheme.endswith("+sentinel") else Address)(url, ca)
    except ValueError, TypeError, redis.RedisError:
        # The cause is left out, as it may quote a password.
        raise ValueError(f"The Redis URL cannot be read. {_HOW_TO_FIX}") from None
    if "@" in parts.path + parts.query + parts.fragment:
        raise ValueError(f"The Redis URL has an '@' after its host. {_HOW_TO_FIX}")
    if ca and not parts.scheme.startswith("rediss"):
        raise ValueError("TOWLINE_CA is set, but the Redis URL does not use TLS. Begin it with rediss.")
    return address


def check_untrusted(url: str) -> None:
    """For a URL from a namespace's Secret, which must not reach the files or the memory of its reader."""
    parts = urlsplit(url.strip())
    if f"{parts.scheme}://" not in _NETWORK_SCHEMES:
        raise ValueError(f"TOWLINE_URL must begin with one of {', '.join(_NETWORK_SCHEMES)}.")
    if "@" in parts.path + parts.query + parts.fragment:  # what looks like an option is part of a password
        raise ValueError(f"The Redis URL has an '@' after its host. {_HOW_TO_FIX}")
    for name, value in parse_qsl(parts.query):
        if name not in _SECRET_OPTIONS:
            raise ValueError(
                f"TOWLINE_URL has the option {name!r:.60}, and a Secret may set only "
                f"{', '.join(_SECRET_OPTIONS)}. Give a private CA's certificate as TOWLINE_CA."
            )
        if name.endswith("timeout") and not (
            value.replace(".", "", 1).isdecimal() and 0 < float(value) <= 60
        ):
            raise ValueError(f"TOWLINE_URL has {name}={value!r:.20}. Give seconds above 0, up to 60.")


def _certificates(text: str) -> str:
    text = text.removeprefix("\ufeff")
    try:
        ssl.create_default_context(cadata=text)
    except ssl.SSLError, TypeError:
        raise ValueError(
            "TOWLINE_CA holds no certificate. Set it to the text of the CA's PEM file."
        ) from None
    return text


def _settings(from_url: dict[str, Any]) -> dict[str, Any]:
    if name := from_url.pop("credentials", None):
        from_url |= {"username": None, "password": None, "credential_provider": Credentials(name)}
    from_url = compat.tls_defaults(from_url) | from_url
    return {"socket_connect_timeout": CONNECT_TIMEOUT, "socket_timeout": REPLY_TIMEOUT} | from_url | _OPTIONS
