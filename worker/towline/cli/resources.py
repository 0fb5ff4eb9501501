"""Keeps a retry from the command line in step with the Batch or the Chain that it concerns."""

import contextlib
import time
from collections.abc import Sequence

from towline.admin.overview import group_label
from towline.cli import watching
from towline.cli.exits import ClusterError, TimedOut
from towline.cli.kubectl import Kubectl
from towline.errors import NotFound, NotRetryable
from towline.model.records import GroupStatus

STATUS_TIMEOUT = 5  # the operator looks at Redis once a second


def check_not_cancelled(kubectl: Kubectl, group: GroupStatus) -> None:
    if not group.owner or group.complete:
        return
    name, body = watching.Name.parse(group_label(group)), None
    with contextlib.suppress(ClusterError):  # the right to read the Secret is enough for a retry
        body = kubectl.get(name.api_resource, name.name)
    if body and body["spec"].get("cancel"):
        raise NotRetryable(
            f"{group_label(group)} has cancel: true, so the operator would stop it again. Set it to false."
        )


def let_statuses_follow(kubectl: Kubectl, groups: Sequence[GroupStatus]) -> None:
    """Or a `wait` that comes next would report the failure from before the retry."""
    deadline = time.monotonic() + STATUS_TIMEOUT
    for group in groups:
        if group.owner and time.monotonic() < deadline:
            with contextlib.suppress(ClusterError, NotFound, TimedOut):
                resource = watching.fetch(kubectl, watching.Name.parse(group_label(group)))
                watching.follow(kubectl, resource, lambda now: not now.status.holds("Failed"), deadline)
