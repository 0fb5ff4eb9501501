"""Keeps the spec of a started run from changing, without ever refusing an unchanged file.

Client-side `kubectl apply` drops null keys. It then patches them in again on every apply, which stores no
null and rounds each integer to a float. CEL cannot look inside free-form arguments, so it would take that for
an edit. The operator therefore turns the API server's check on only where it is safe, and compares digests
for the rest.
"""

import json
from typing import cast

from towline.manifests import Run, Schedule
from towline.manifests.conditions import stalled
from towline_operator.desired.names import digest
from towline_operator.kube import Json

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

EDITED = stalled(
    "SpecEdited",
    "The spec was edited after the run started, and the edit will not run. Undo it, or delete the resource "
    "and create it again.",
)


def guard_fields(resource: Run) -> Json:
    """The fields of the status that guard the spec as it is now."""
    stored = _work(resource, resource.spec.to_json())
    safe = _nulls(_work(resource, _last_applied_spec(resource))) <= _nulls(stored)
    return {"spec_digest": _digest(resource), "sealed": safe}


def is_edited(resource: Run) -> bool:
    return resource.status.spec_digest not in (None, _digest(resource))


def as_written[R: Run | Schedule](resource: R) -> R:
    """With the nulls and the exact integers of the user's file, which kubectl keeps in an annotation."""
    try:
        spec = resource.spec.model_validate(_last_applied_spec(resource))
    except ValueError:
        return resource
    written = resource.model_copy(update={"spec": spec})
    return cast(R, written) if _digest(written) == _digest(resource) else resource


def _digest(resource: Run | Schedule) -> str:
    # Fields at their defaults are left out, so that a release which adds one changes no digest.
    spec = resource.spec.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return digest(json.loads(json.dumps(_work(resource, spec)), parse_int=float, object_hook=_without_nulls))


def _work(resource: Run | Schedule, spec: Json) -> Json:
    return {field: spec[field] for field in resource.spec.work_fields() if field in spec}


def _last_applied_spec(resource: Run | Schedule) -> Json:
    try:
        return dict(json.loads(resource.metadata.annotations[LAST_APPLIED])["spec"])
    except KeyError, TypeError, ValueError:
        return {}


def _without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None and value != {}}


def _nulls(value: object) -> int:
    if isinstance(value, dict | list):
        return sum(map(_nulls, value.values() if isinstance(value, dict) else value))
    return int(value is None)
