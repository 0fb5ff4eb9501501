"""The newest known state of every object of one kind."""

import logging
from collections.abc import AsyncIterable, Callable, Iterator
from dataclasses import dataclass

from towline_operator.kube import Json, Kind, Page

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change[T]:
    namespace: str
    name: str
    value: T
    deleted: bool = False


class Cache[T]:
    """Fed by a watch, by lists and by the answers to our own writes, which may arrive in any order.

    It can lag behind the API server, so a miss never proves that an object is gone.
    """

    def __init__(self, kind: Kind, read: Callable[[Json], T]) -> None:
        self.kind = kind
        self.read = read
        self._values: dict[str, dict[str, T]] = {}
        # Versions outlast their objects until the next list, so that late news cannot bring one back.
        self._versions: dict[tuple[str, str], int] = {}
        self._subscribers: list[Callable[[Change[T]], None]] = []

    def __iter__(self) -> Iterator[T]:
        return (value for values in self._values.values() for value in values.values())

    def subscribe(self, subscriber: Callable[[Change[T]], None]) -> None:
        self._subscribers.append(subscriber)

    def get(self, namespace: str, name: str) -> T | None:
        return self._values.get(namespace, {}).get(name)

    def within(self, namespace: str) -> dict[str, T]:
        return dict(self._values.get(namespace, {}))

    def put(self, body: Json) -> None:
        namespace, name = _key(body)
        if _version(body) <= self._versions.get((namespace, name), 0):
            return
        self._versions[namespace, name] = _version(body)
        try:
            value = self.read(body)
        except ValueError as error:
            log.error(
                "Ignoring %s %s/%s, which this operator cannot read: %s", self.kind.name, *_key(body), error
            )
            self._forget(namespace, name)
            return
        self._values.setdefault(namespace, {})[name] = value
        self._publish(Change(namespace, name, value))

    def drop(self, body: Json) -> None:
        if _version(body) >= self._versions.get(_key(body), 0):
            self._versions[_key(body)] = _version(body)
            self._forget(*_key(body))

    async def resync(self, pages: AsyncIterable[Page], namespace: str | None = None) -> None:
        """Take in a full list. A watch that starts afresh says nothing of what was deleted meanwhile."""
        listed, version = set[tuple[str, str]](), 0
        async for page in pages:
            version = int(page.resource_version)
            for body in page.items:
                self.put(body)
                listed.add(_key(body))
        for key in self._versions.keys() - listed:
            if namespace in (None, key[0]) and self._versions[key] <= version:
                del self._versions[key]
                self._forget(*key)

    def keep_only(self, namespaces: frozenset[str]) -> None:
        for key in [key for key in self._versions if key[0] not in namespaces]:
            del self._versions[key]
            self._forget(*key)

    def _forget(self, namespace: str, name: str) -> None:
        values = self._values.get(namespace, {})
        if name in values:
            value = values.pop(name)
            if not values:
                del self._values[namespace]
            self._publish(Change(namespace, name, value, deleted=True))

    def _publish(self, change: Change[T]) -> None:
        for subscriber in self._subscribers:
            subscriber(change)


def _key(body: Json) -> tuple[str, str]:
    return body["metadata"]["namespace"], body["metadata"]["name"]


def _version(body: Json) -> int:
    return int(body["metadata"]["resourceVersion"])
