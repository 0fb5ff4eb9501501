"""Each namespace's user and keys on the chart's Valkey, from its first resource until it is deleted."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from towline.errors import RedisError, RedisRefused
from towline.manifests.conditions import stalled
from towline.store import Store
from towline.store.server import OWNERSHIP_KEY, Server
from towline_operator.cluster import installation_of
from towline_operator.control.locks import Locks
from towline_operator.desired import secret
from towline_operator.desired.blocked import Blocked
from towline_operator.desired.names import REDIS_SECRET
from towline_operator.desired.ownership import Ownership
from towline_operator.kube import NAMESPACES, Json, Kube, KubeError, NotFound
from towline_operator.settings import ManagedRedis, Settings

log = logging.getLogger(__name__)

# Enough to ride out a dropped connection. A longer outage should show in the conditions.
TIMEOUT_SECONDS = 1


class Accounts:
    def __init__(self, kube: Kube, redis: ManagedRedis, settings: Settings, installation: str) -> None:
        self.url = redis.url
        self._administrator_url = secret.with_credentials(redis.url, "default", redis.password)
        self._kube = kube
        self._settings = settings
        self._installation = installation
        self._locks = Locks()

    async def open(self, namespace: str, password: str) -> None:
        """Gives the namespace its user, once nothing is left of an earlier namespace of that name."""
        user = secret.user_of(namespace)
        async with self._locks[namespace], self._server() as server:
            recorded, live = await self._close_if_ended(server, namespace)
            if live is None:
                raise NotFound(f"The namespace {namespace} no longer exists.")
            ours = Ownership(self._installation, live["metadata"]["uid"])
            foreign = recorded is not None and recorded.namespace_uid != ours.namespace_uid
            # A namespace that was restored to another cluster has brought its password along.
            if foreign and not await server.has_password(user, password):
                raise _taken(namespace)
            if not await server.record_ownership(namespace, str(ours), replacing=str(recorded or "")):
                raise _taken(namespace)
            await server.grant(user, password, namespace)

    async def close_if_deleted(self, namespace: str) -> bool:
        """True if it is too early to tell, because the namespace's pods may still be finishing their jobs."""
        async with self._locks[namespace], self._server() as server:
            recorded, live = await self._close_if_ended(server, namespace)
        return bool(recorded and live and "deletionTimestamp" in live["metadata"])

    async def namespaces(self) -> list[str]:
        async with self._server() as server:
            ownerships = await server.ownerships()
        return [
            name for name, it in ownerships.items() if Ownership.parse(it).installation == self._installation
        ]

    async def _close_if_ended(self, server: Server, namespace: str) -> tuple[Ownership | None, Json | None]:
        # In this order, the namespace as read is never older than the record.
        text = await server.ownership(namespace)
        live = await self._kube.get(NAMESPACES, None, namespace)
        recorded = Ownership.parse(text) if text else None
        uid = live["metadata"]["uid"] if live else None
        if recorded is None or not recorded.has_ended(self._installation, uid):
            return recorded, live
        # A proxy in front of the API server may say "not found" of everything.
        if await installation_of(self._kube, self._settings) != self._installation:
            raise KubeError("The API server does not know the operator's own namespace.")
        log.info("The namespace %s was deleted: removing its user and its keys from Redis", namespace)
        await server.evict(secret.user_of(namespace), namespace, str(recorded))
        return None, live

    @asynccontextmanager
    async def _server(self) -> AsyncIterator[Server]:
        administrator = Store.open(self._administrator_url, self._settings.namespace, timeout=TIMEOUT_SECONDS)
        try:
            yield administrator.server
        except RedisRefused as error:
            message = "Redis refuses the operator's own password. Correct TOWLINE_OPERATOR_REDIS_PASSWORD."
            raise Blocked(stalled("RedisPasswordRefused", message)) from error
        except RedisError as error:
            raise Blocked(secret.explain(error)) from error
        finally:
            await administrator.close()


def _taken(namespace: str) -> Blocked:
    return Blocked(
        stalled(
            "RedisNamespaceTaken",
            f"Redis holds the jobs of another installation's namespace {namespace}. If this one is its "
            f"successor, restore the old Secret {REDIS_SECRET}, or have Redis's administrator run "
            f"`HDEL {OWNERSHIP_KEY} {namespace}`. Otherwise use another name.",
        )
    )
