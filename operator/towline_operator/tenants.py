"""From a namespace to its Secret, and from that to its store."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from towline.errors import RedisError, RedisRefused, RedisUnavailable
from towline.manifests.conditions import Verdict, reconciling, stalled
from towline.records import WorkerInfo
from towline.store import Store
from towline_operator.cluster import SECRETS, Cluster
from towline_operator.desired import secret as desired
from towline_operator.desired.blocked import Blocked
from towline_operator.desired.names import REDIS_SECRET
from towline_operator.desired.pool import Snapshot
from towline_operator.desired.secret import NAMESPACE_KEY, URL_KEY, RedisSecret
from towline_operator.settings import ManagedRedis

# Enough to ride out a dropped connection. A longer outage should show in the conditions.
PATIENCE_SECONDS = 1


@dataclass
class _Tenant:
    secret: RedisSecret
    store: Store
    managed_password: str | None  # None if the namespace brought its own Redis or its own user.
    granted: bool = False


class Tenants:
    def __init__(self, cluster: Cluster, managed: ManagedRedis | None) -> None:
        self._cluster = cluster
        self._managed = managed
        self._tenants: dict[str, _Tenant] = {}
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def secret(self, namespace: str) -> RedisSecret:
        """A Secret that exists is never overwritten, so whoever edits it can rotate or move their Redis."""
        if secret := self._cluster.secrets.get(namespace, REDIS_SECRET):
            return secret
        async with self._locks[namespace]:
            kube = self._cluster.kube
            body = await kube.get(SECRETS, namespace, REDIS_SECRET) or await kube.apply(
                SECRETS, desired.secret(namespace, self._new_url(namespace)), force=False
            )
        self._cluster.secrets.put(body)
        return desired.read_secret(body)

    @asynccontextmanager
    async def store(self, namespace: str) -> AsyncIterator[Store]:
        """Whatever goes wrong with Redis in the block is raised as Blocked."""
        secret = await self.secret(namespace)
        async with self._locks[namespace]:
            if namespace not in self._tenants or self._tenants[namespace].secret != secret:
                await self.forget(namespace)
                self._tenants[namespace] = self._open(namespace, secret)
            tenant = self._tenants[namespace]
            await self._grant(namespace, tenant)
        try:
            yield tenant.store
        except RedisError as error:
            if isinstance(error, RedisRefused) and tenant.managed_password:
                tenant.granted = False
                message = f"Redis has lost this namespace's user, which the operator will restore. {error}"
                raise Blocked(reconciling("RedisPasswordRefused", message)) from error
            raise Blocked(_explain(error)) from error

    async def forget(self, namespace: str) -> None:
        if tenant := self._tenants.pop(namespace, None):
            await tenant.store.close()

    def _new_url(self, namespace: str) -> str:
        if self._managed is None:
            raise Blocked(
                stalled(
                    "RedisSecretMissing",
                    f"This installation runs no Redis. Create the Secret {REDIS_SECRET} in the namespace "
                    f"{namespace}, with the keys {URL_KEY} and {NAMESPACE_KEY}.",
                )
            )
        return desired.with_credentials(self._managed.url, desired.user_of(namespace), secrets.token_hex(24))

    def _open(self, namespace: str, secret: RedisSecret) -> _Tenant:
        if not secret.url.startswith(("redis://", "rediss://")):
            raise _invalid(f"{URL_KEY} must begin with redis:// or rediss://.")
        if not secret.namespace:
            raise _invalid(f"{NAMESPACE_KEY} is missing. Set it to {namespace}.")
        try:
            store = Store.open(secret.url, secret.namespace, patience=PATIENCE_SECONDS)
        except ValueError as error:
            raise _invalid(str(error)) from error
        password = desired.password_on(self._managed.url, namespace, secret.url) if self._managed else None
        if password and secret.namespace != namespace:
            raise _invalid(f"{NAMESPACE_KEY} is {secret.namespace!r}. Set it back to {namespace}.")
        return _Tenant(secret, store, password)

    async def _grant(self, namespace: str, tenant: _Tenant) -> None:
        """Only the password comes from the Secret, so editing it cannot reach another namespace's keys."""
        if tenant.granted or not tenant.managed_password or not self._managed:
            return
        url = desired.with_credentials(self._managed.url, "default", self._managed.password)
        administrator = Store.open(url, namespace, patience=PATIENCE_SECONDS)
        try:
            await administrator.server.grant(desired.user_of(namespace), tenant.managed_password, namespace)
        except RedisRefused as error:
            message = "Redis refuses the operator's own password. Correct TOWLINE_OPERATOR_REDIS_PASSWORD."
            raise Blocked(stalled("RedisPasswordRefused", message)) from error
        except RedisError as error:
            raise Blocked(_explain(error)) from error
        finally:
            await administrator.close()
        tenant.granted = True


async def workers_taking_jobs(store: Store) -> list[WorkerInfo]:
    return [
        worker.info for worker in await store.workers.statuses() if worker.alive and worker.info.taking_jobs
    ]


async def snapshot(store: Store, queues: Sequence[str]) -> Snapshot:
    return Snapshot(
        await store.queues.statuses(queues),
        await workers_taking_jobs(store),
        await store.server.eviction_policy(),
    )


def _invalid(problem: str) -> Blocked:
    return Blocked(stalled("RedisSecretInvalid", f"Correct the Secret {REDIS_SECRET}: {problem}"))


def _explain(error: RedisError) -> Verdict:
    if isinstance(error, RedisUnavailable):
        return reconciling("RedisUnreachable", f"{error} The operator keeps trying.")
    if isinstance(error, RedisRefused):
        return stalled("RedisPasswordRefused", f"{error} It comes from the Secret {REDIS_SECRET}.")
    return stalled("RedisError", str(error))
