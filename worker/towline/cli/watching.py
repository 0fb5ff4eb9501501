"""Follows resources through the Kubernetes API."""

import contextlib
import json
import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple, Self

from towline.cli import output
from towline.cli.exits import ClusterError, TimedOut, UsageError
from towline.cli.kubectl import Kubectl
from towline.cli.outcomes import summary
from towline.cli.progress import Progress
from towline.errors import NotFound
from towline.manifests import KINDS
from towline.manifests.resource import GROUP, Metadata, Resource
from towline.manifests.run_status import RunStatus

REDRAW_SECONDS = 0.5
RECONNECT_SECONDS = 1.0
QUIET_SECONDS = 5.0
LONGEST_OUTAGE = 300


class Name(NamedTuple):
    kind: type[Resource]
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Takes each spelling that kubectl does, so `kubectl apply -o name` can feed it."""
        spelling, _, name = text.partition("/")
        for kind in KINDS:
            spellings = kind.__name__.lower(), kind.plural, kind.short_name
            if name and spelling.lower().removesuffix(f".{GROUP}") in spellings:
                return cls(kind, name)
        raise UsageError(
            f"{text!r} names none of Towline's resources. Write it as in batch/NAME or chain/NAME."
        )

    def __str__(self) -> str:
        return f"{self.kind.__name__.lower()}/{self.name}"

    @property
    def api_resource(self) -> str:
        return f"{self.kind.plural}.{GROUP}"


class News(NamedTuple):
    """With neither, it only tells that a moment has passed."""

    body: dict[str, Any] | None = None
    gone: bool = False


def until_settled(kubectl: Kubectl, names: Sequence[Name], timeout: float | None) -> list[Resource]:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    found = [fetch(kubectl, name) for name in names]  # so that a misspelt name is not told last
    with Progress() as progress:

        def settled(resource: Resource) -> bool:
            if not (done := _is_settled(resource)):
                progress.show(resource)
            return done

        return [follow(kubectl, resource, settled, deadline) for resource in found]


def fetch(kubectl: Kubectl, name: Name) -> Resource:
    if body := kubectl.get(name.api_resource, name.name):
        return _read(name, body)
    raise NotFound(f"The namespace has no {name}. Check the name, -n and --context.")


def follow(
    kubectl: Kubectl, resource: Resource, is_done: Callable[[Resource], bool], deadline: float
) -> Resource:
    """Raises NotFound if it is deleted first, and TimedOut at the deadline."""
    name, uid = Name(type(resource), resource.metadata.name), resource.metadata.uid
    if is_done(resource):
        return resource
    with contextlib.closing(_news(kubectl, name)) as news:
        while True:
            if time.monotonic() >= deadline:
                reason, message = summary(resource)
                raise TimedOut(f"Time ran out waiting for {name} ({reason}). {message}")
            body, gone = next(news)
            replaced = body is not None and body["metadata"]["uid"] != uid
            if body and not replaced:
                resource = _read(name, body)
            if is_done(resource):  # even if it is gone, as with a TTL of 0
                return resource
            if gone or replaced:
                raise NotFound(f"{name} was deleted while this waited for it.")


def _is_settled(resource: Resource) -> bool:
    status = resource.status
    if status.observed_generation < resource.metadata.generation:
        return False
    return status.holds("Finished" if isinstance(status, RunStatus) else "Ready")


def _news(kubectl: Kubectl, name: Name) -> Generator[News]:
    """Goes on through the end of a watch, and through a restart of the API server."""
    away_since = None
    while True:
        try:
            for news in _watch(kubectl, name):
                away_since = None if news.body else away_since
                yield news
        except ClusterError as error:
            if away_since is None:
                output.remark(f"{error}\nTrying again.")
                away_since = time.monotonic()
            if "(Forbidden)" in str(error) or time.monotonic() - away_since > LONGEST_OUTAGE:
                raise
        time.sleep(RECONNECT_SECONDS)
        yield News()


def _watch(kubectl: Kubectl, name: Name) -> Iterator[News]:
    """kubectl drops a change that falls between its read and its watch, so a silence is checked."""
    flags = "--watch", "--output-watch-events", "--output=json"
    read_at, was_missing = time.monotonic(), False
    with kubectl.stream("get", name.api_resource, *flags, "--", name.name) as stream:
        while True:
            try:
                line = stream.line(REDRAW_SECONDS)
            except TimeoutError:
                if time.monotonic() < read_at + QUIET_SECONDS:
                    yield News()
                    continue
                body, read_at = kubectl.get(name.api_resource, name.name), time.monotonic()
                yield News(body, gone=was_missing and not body)  # its last status may be on its way
                was_missing = not body
                continue
            if not line.endswith("\n"):
                break
            event, read_at = json.loads(line), time.monotonic()
            if event["type"] in ("ADDED", "MODIFIED", "DELETED"):
                yield News(event["object"], gone=event["type"] == "DELETED")
        complaint = stream.complaint()
    if "(NotFound)" in complaint:
        yield News(gone=True)
    elif complaint:
        raise ClusterError(f"kubectl cannot watch {name}: {complaint}")


def _read(name: Name, body: dict[str, Any]) -> Resource:
    """Only the metadata and the status are checked: a newer cluster's spec may have fields unknown here."""
    status = name.kind.model_fields["status"].default.model_validate(body.get("status", {}))
    metadata = Metadata.model_validate(body["metadata"])
    return name.kind.model_construct(kind=name.kind.__name__, metadata=metadata, status=status)
