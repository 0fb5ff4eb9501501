"""Finds the Redis that a command is about: by URL, or through a cluster's Secret and a port-forward."""

import base64
import contextlib
import functools
import ipaddress
import os
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from towline.cli.exits import ClusterError, UsageError
from towline.cli.kubectl import Kubectl
from towline.cli.options import RedisFlags
from towline.client.settings import Settings
from towline.store import Store, run_sync
from towline.store.connection.address import Endpoint, check_untrusted

SECRET = "towline-redis"
PLUGIN = "kubectl-towline"
REDIS_PORT = 6379
LOOPBACK = "127.0.0.1"


class Service(NamedTuple):
    namespace: str
    target: str  # as kubectl port-forward takes it


class _Reopener(contextlib.ExitStack):
    """kubectl ties a tunnel to one pod, and after a failover the Service leads to another."""

    def __init__(self, kubectl: Kubectl, service: Service, port: int) -> None:
        super().__init__()
        self._forward = functools.partial(kubectl.forward, *service, port)
        self._lock = threading.Lock()

    def reopen(self) -> Endpoint | None:
        with self._lock, contextlib.suppress(ClusterError):  # For a moment there may be no primary.
            self.close()
            return Endpoint(LOOPBACK, self.enter_context(self._forward()))
        return None


def ask[T](flags: RedisFlags, question: Callable[[Store], Coroutine[Any, Any, T]]) -> T:
    with connect(flags) as store:
        return run_sync(question(store))


def cluster_of(flags: RedisFlags) -> Kubectl | None:
    """Only a cluster that the command line names, so a bare `towline` never acts on the current context."""
    named = bool(flags.for_kubectl()) or Path(sys.argv[0]).name == PLUGIN
    if flags.url is None:
        return Kubectl(flags) if named else None
    if flags.context or flags.kubeconfig:
        raise UsageError("--url names a Redis, and --context or --kubeconfig a cluster. Give only one.")
    return None


@contextlib.contextmanager
def connect(flags: RedisFlags) -> Iterator[Store]:
    with contextlib.ExitStack() as cleanup:
        if kubectl := cluster_of(flags):
            store = cleanup.enter_context(_from_secret(kubectl))
        else:
            store = _open(Settings.read(os.environ, flags.url, flags.namespace))
        cleanup.callback(lambda: run_sync(store.close()))
        yield store


def _open(settings: Settings) -> Store:
    if not settings.url:
        raise UsageError(
            "No Redis is named. For a cluster's, add -n NAMESPACE, or run this as `kubectl towline`. "
            "For any other, set TOWLINE_URL and TOWLINE_NAMESPACE, or give --url."
        )
    store = settings.open()
    if store.address.in_memory:
        raise UsageError(
            "memory:// lives inside one process, so this command would see nothing. Name a Redis."
        )
    return store


@contextlib.contextmanager
def _from_secret(kubectl: Kubectl) -> Iterator[Store]:
    secret = kubectl.get("secret", SECRET) or {}
    data = secret.get("data") or {}
    data.pop("TOWLINE_CREDENTIALS", None)  # It names code, which is for the namespace's own pods.
    settings = Settings.read(
        {name: base64.b64decode(value).decode(errors="replace") for name, value in data.items()}
    )
    if not settings.url:
        raise ClusterError(
            f"The namespace has no Secret {SECRET} with a TOWLINE_URL. Check -n and --context. "
            "The operator makes it once the namespace has a Queue."
        )
    check_untrusted(settings.url)
    direct = _open(settings)  # refuses a URL that cannot be read, without quoting it
    url = urlsplit(settings.url)
    credentials, at, hosts = url.netloc.rpartition("@")
    first = urlsplit(f"//{hosts.partition(',')[0]}")
    service = _service(kubectl, first.hostname or "", secret["metadata"]["namespace"])
    if service is None:
        yield direct
        return
    if url.scheme.endswith("+sentinel"):
        raise ClusterError(
            "This Redis is behind Sentinels in the cluster, which a port-forward cannot follow. "
            "Run towline in a worker's pod, with kubectl exec."
        )
    remote = first.port or REDIS_PORT
    with kubectl.forward(*service, remote) as port, _Reopener(kubectl, service, remote) as tunnels:
        # The certificate cannot name this end of the tunnel. Its issuer is still checked.
        query = [url.query, "ssl_check_hostname=false" if url.scheme == "rediss" else ""]
        local = url._replace(
            netloc=f"{credentials}{at}{LOOPBACK}:{port}", query="&".join(filter(None, query))
        )
        store = _open(settings._replace(url=local.geturl()))
        store.address.primary, store.address.reopen = Endpoint(LOOPBACK, port), tunnels.reopen
        yield store


def _service(kubectl: Kubectl, host: str, own_namespace: str) -> Service | None:
    """What a pod of the namespace would reach under that name, if it is in the cluster."""
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(host)
        return None
    match host.split("."):
        case [name, namespace, "svc", *_]:
            return Service(namespace, f"service/{name}")
        case [pod, _, namespace, "svc", *_]:
            return Service(namespace, f"pod/{pod}")
        case [name] if name not in ("", "localhost"):
            return Service(own_namespace, f"service/{name}")
        case [name, namespace]:  # or a domain outside, such as redis.internal
            with contextlib.suppress(ClusterError):
                if kubectl.get("service", name, f"--namespace={namespace}"):
                    return Service(namespace, f"service/{name}")
    return None
