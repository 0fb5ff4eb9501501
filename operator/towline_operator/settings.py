"""The operator's settings, from its environment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

PREFIX = "TOWLINE_OPERATOR_"


class SettingsError(Exception):
    pass


@dataclass(frozen=True)
class ManagedRedis:
    """The server on which the operator makes a user for each namespace."""

    url: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Settings:
    namespace: str
    lease: str
    port: int
    kubeconfig: str | None
    redis: ManagedRedis | None
    watched: frozenset[str] | None  # None for every namespace

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        kubeconfig = environment.get("KUBECONFIG") or None
        if not kubeconfig and not in_pod(environment):
            raise SettingsError("This is not a pod. Set KUBECONFIG to the file of the cluster to operate.")
        return cls(
            namespace=_required(environment, "NAMESPACE", "the namespace that holds the operator's Lease"),
            lease=environment.get(f"{PREFIX}LEASE") or "towline",
            port=_port(environment.get(f"{PREFIX}PORT") or "8080"),
            kubeconfig=kubeconfig,
            redis=_managed_redis(environment),
            watched=frozenset(environment.get(f"{PREFIX}WATCH", "").replace(",", " ").split()) or None,
        )


def in_pod(environment: Mapping[str, str]) -> bool:
    return "KUBERNETES_SERVICE_HOST" in environment


def _required(environment: Mapping[str, str], name: str, meaning: str) -> str:
    if value := environment.get(PREFIX + name):
        return value
    raise SettingsError(f"{PREFIX}{name} is not set. Set it to {meaning}.")


def _port(text: str) -> int:
    if text.isdecimal() and 0 < int(text) < 2**16:
        return int(text)
    raise SettingsError(f"{PREFIX}PORT is {text!r}. Set it to a number from 1 to 65535.")


def _managed_redis(environment: Mapping[str, str]) -> ManagedRedis | None:
    url = environment.get(f"{PREFIX}REDIS_URL")
    if not url:
        return None
    if "@" in url or urlsplit(url).scheme not in ("redis", "rediss"):
        # The value is left out, because it may hold a password.
        raise SettingsError(f"{PREFIX}REDIS_URL must look like redis://host:6379, with no credentials.")
    return ManagedRedis(url, _required(environment, "REDIS_PASSWORD", "the password of Redis's default user"))
