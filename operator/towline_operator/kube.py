"""The Kubernetes API, in plain JSON. This is all the access that the operator needs:

API group            Resources                      Verbs                                    Limited to
-------------------  -----------------------------  ---------------------------------------  ---------------
towline.dev          queues, schedules              get, list, watch
towline.dev          batches, chains                get, list, watch, patch, delete
towline.dev          the status of all four         patch
apps                 deployments                    get, list, watch, create, patch, delete
policy               poddisruptionbudgets           get, list, watch, create, patch, delete
(core)               pods                           list, watch, patch
(core)               secrets                        get, list, watch, create, patch          towline-redis
(core)               events                         create
(core)               namespaces                     get
coordination.k8s.io  leases                         get, create, update                      its namespace

Secrets are listed by name and created by server-side apply, so `resourceNames` covers every verb.
A namespace's uid tells it from an earlier one of its name, and that of the operator's names the installation.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Self

import aiohttp
from kubernetes.aio.client.api_client import ApiClient
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.config.incluster_config import load_incluster_config
from kubernetes.aio.config.kube_config import load_kube_config

Json = dict[str, Any]

FIELD_MANAGER = "towline"
REQUEST_SECONDS = 30
REQUESTS_AT_ONCE = 32
PAGE_SIZE = 100


@dataclass(frozen=True)
class Kind:
    """A kind of object, and which of them the operator lists and watches."""

    name: str
    group: str
    version: str
    plural: str
    label_selector: str = ""
    field_selector: str = ""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str | None = None, *rest: str) -> str:
        scope = ("namespaces", namespace) if namespace else ()
        return "/".join(("/apis" if self.group else "/api", self.api_version, *scope, self.plural, *rest))


NAMESPACES = Kind("Namespace", "", "v1", "namespaces")


@dataclass(frozen=True)
class Page:
    items: list[Json]
    resource_version: str


@dataclass(frozen=True)
class Credentials:
    server: str
    verify: bool
    ca_path: str | None
    certificate_path: str | None
    key_path: str | None
    authorization: str | None


class KubeError(Exception):
    """A request failed. `status` is None if no answer came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotFound(KubeError):
    """The object, or its whole kind, does not exist."""


class Conflict(KubeError):
    """The object changed since it was read."""


class Refused(KubeError):
    """The request is invalid, or RBAC or a policy forbids it. Sending it again will not help."""


class Kube:
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._client = ApiClient(configuration)
        self._turn = asyncio.Semaphore(REQUESTS_AT_ONCE)

    @classmethod
    async def connect(cls, kubeconfig: str | None) -> Self:
        """Use the named kubeconfig, or else the pod's service account."""
        configuration = Configuration()
        # Older clusters' CAs lack fields that only Python asks for. It still checks chain and host.
        configuration.disable_strict_ssl_verification = True
        if kubeconfig:
            await load_kube_config(kubeconfig, client_configuration=configuration, persist_config=False)  # type: ignore[no-untyped-call]
        else:
            load_incluster_config(configuration)  # type: ignore[no-untyped-call]
        return cls(configuration)

    async def aclose(self) -> None:
        await self._client.close()  # type: ignore[no-untyped-call]

    async def credentials(self) -> Credentials:
        """What another client needs to connect as this one does, with a token that is fresh."""
        configuration = self._configuration
        return Credentials(
            server=configuration.host,
            verify=configuration.verify_ssl,
            ca_path=configuration.ssl_ca_cert,
            certificate_path=configuration.cert_file,
            key_path=configuration.key_file,
            authorization=await configuration.get_api_key_with_prefix("BearerToken"),
        )

    async def get(self, kind: Kind, namespace: str | None, name: str) -> Json | None:
        try:
            return await self._request("GET", kind.path(namespace, name))
        except NotFound:
            return None

    async def pages(self, kind: Kind, namespace: str | None = None) -> AsyncIterator[Page]:
        """As JSON, objects take several times the memory that they do in a cache."""
        query = {"labelSelector": kind.label_selector, "fieldSelector": kind.field_selector}
        query["limit"] = str(PAGE_SIZE)
        while True:
            page = await self._request("GET", kind.path(namespace), query=query)
            yield Page(page["items"], page["metadata"]["resourceVersion"])
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    async def create(self, kind: Kind, body: Json) -> Json:
        return await self._request("POST", kind.path(body["metadata"]["namespace"]), _typed(kind, body))

    async def replace(self, kind: Kind, body: Json) -> Json:
        return await self._request("PUT", _path_of(kind, body), _typed(kind, body))

    async def apply(self, kind: Kind, body: Json, *subresource: str, force: bool = True) -> Json:
        """Server-side apply. Without `force`, a field that someone else has set is a Conflict."""
        return await self._request(
            "PATCH",
            _path_of(kind, body, *subresource),
            _as_yaml(_typed(kind, body)),
            # With the charset, the client sends the bytes as they are.
            content_type="application/apply-patch+yaml; charset=utf-8",
            query={"fieldManager": FIELD_MANAGER, "force": json.dumps(force)},
        )

    async def merge(self, kind: Kind, body: Json) -> Json:
        """Unlike `apply`, this never creates the object."""
        return await self._request(
            "PATCH",
            _path_of(kind, body),
            body,
            content_type="application/merge-patch+json",
            query={"fieldManager": FIELD_MANAGER},
        )

    async def delete(self, kind: Kind, body: Json) -> None:
        """Delete the object only as it was read."""
        options = {"preconditions": {"resourceVersion": body["metadata"]["resourceVersion"]}}
        await self._request("DELETE", _path_of(kind, body), options)

    async def _request(
        self,
        method: str,
        path: str,
        body: Json | bytes | None = None,
        *,
        content_type: str = "application/json",
        query: Mapping[str, str] | None = None,
    ) -> Json:
        # The client's typed calls reject fields that are newer than the client, as a pod template's may be.
        async with self._turn:
            request = await self._client.param_serialize(
                method,
                path,
                query_params=[(name, value) for name, value in (query or {}).items() if value],
                header_params={"Content-Type": content_type, "Accept": "application/json"},
                body=body,
                auth_settings=["BearerToken"],
            )
            try:
                response = await self._client.call_api(*request, _request_timeout=REQUEST_SECONDS)
                content = await response.read()  # type: ignore[no-untyped-call]
            except (aiohttp.ClientError, TimeoutError) as error:
                raise KubeError(f"The API server did not answer {method} {path}: {error!r}") from error
        if response.status >= HTTPStatus.BAD_REQUEST:
            raise _refusal(response.status, content)
        answer: Json = json.loads(content)
        return answer


def _path_of(kind: Kind, body: Json, *subresource: str) -> str:
    return kind.path(body["metadata"]["namespace"], body["metadata"]["name"], *subresource)


def _typed(kind: Kind, body: Json) -> Json:
    return {"apiVersion": kind.api_version, "kind": kind.name, **body}


def _as_yaml(body: Json) -> bytes:
    """JSON is YAML, except that YAML cannot read an emoji escaped as a surrogate pair."""
    text = json.dumps(body, ensure_ascii=False)
    return re.sub(r"[^ -~]", lambda match: f"\\U{ord(match[0]):08x}", text).encode()


def _refusal(status: int, content: bytes) -> KubeError:
    try:
        message = json.loads(content)["message"]
    except ValueError, KeyError:  # A proxy answered, or the path is unknown.
        message = content.decode(errors="replace").strip()
    refusals = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)
    # Server-side apply reports an unknown or mistyped field as an internal error.
    if status in refusals or "failed to create typed patch object" in message:
        return Refused(message, status)
    error_type = {HTTPStatus.NOT_FOUND.value: NotFound, HTTPStatus.CONFLICT.value: Conflict}
    return error_type.get(status, KubeError)(message, status)
