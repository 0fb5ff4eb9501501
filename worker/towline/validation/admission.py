"""Judges a document as the API server would: strictly, by the manifest's own field names."""

import functools
import json
import operator
import re
from collections.abc import Iterator
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from towline.diagnostics.wording import suggestion
from towline.manifests import KINDS
from towline.manifests.resource import API_VERSION, Model, Resource, Rule
from towline.validation.findings import Document, FieldPath, Finding

LARGEST_ANNOTATIONS = 256 << 10
LARGEST_OBJECT = 1536 << 10  # etcd's default
GENERATED_SUFFIX = "xxxxx"

_KINDS: dict[str, type[Resource]] = {kind.__name__: kind for kind in KINDS}
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"
_LABEL_TEXT = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}


def _spelled(pattern: str, characters: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"Use up to 63 {characters}, with a letter or a digit at each end")
        return text

    return AfterValidator(check)


_LABEL_CHARACTERS = "letters, digits, '-', '_' and '.'"
_LabelKey = Annotated[str, _spelled(rf"({_DNS_NAME}/)?{_LABEL_TEXT}", _LABEL_CHARACTERS)]
_LabelValue = Annotated[str, _spelled(f"({_LABEL_TEXT})?", _LABEL_CHARACTERS)]
_AnnotationKey = Annotated[str, _spelled(rf"((?i:{_DNS_NAME})/)?{_LABEL_TEXT}", _LABEL_CHARACTERS)]
_Name = Annotated[str, _spelled(rf"(?=.{{,63}}$){_DNS_NAME}", "lowercase letters, digits, '-' and '.'")]
_Namespace = Annotated[str, _spelled(rf"(?=.{{,63}}$)({_DNS_LABEL})?", "lowercase letters, digits and '-'")]


class ObjectMeta(Model):
    """All of Kubernetes' metadata. The kinds' own model passes over what the operator does not read."""

    rules = (
        Rule(
            "",
            lambda it: (
                sum(len(f"{key}{text}".encode()) for key, text in it.annotations.items())
                <= LARGEST_ANNOTATIONS
            ),
            ".annotations",
            "take over 256 KiB together: shorten them",
        ),
    )

    name: _Name
    generate_name: str = ""
    namespace: _Namespace = ""
    labels: dict[_LabelKey, _LabelValue] = Field(default={})
    annotations: dict[_AnnotationKey, str] = Field(default={})
    finalizers: list[str] = Field(default=[])
    owner_references: list[dict[str, Any]] = Field(default=[])
    managed_fields: list[dict[str, Any]] = Field(default=[])
    uid: str = ""
    resource_version: str = ""
    self_link: str = ""
    generation: int = 0
    creation_timestamp: str = ""
    deletion_timestamp: str = ""
    deletion_grace_period_seconds: int = 0


def admit(document: Document) -> Iterator[Resource | Finding]:
    """What is wrong with it, and the resource if its spec can be read."""
    kind = _kind_of(document)
    if isinstance(kind, Finding):
        yield kind
        return
    yield from _check_size(document)
    metadata = document.body.get("metadata") or {}
    if isinstance(metadata, dict) and not metadata.get("name") and (prefix := metadata.get("generateName")):
        metadata = metadata | {"name": f"{prefix!s:.58}{GENERATED_SUFFIX}"}
    identity: dict[str, Any] = {"name": "unnamed", "generation": 1}
    for found in _validate(document, ObjectMeta, metadata, ("metadata",)):
        if isinstance(found, Finding):
            yield found
        else:
            identity |= {"name": found.name, "namespace": found.namespace or "default"}
    body = {name: value for name, value in document.body.items() if name != "status"}  # the server drops it
    for each in _validate(document, kind, body | {"metadata": identity}, ()):
        if isinstance(each, Resource):
            yield from _check_sets(document, each)
        yield each


def parts_of(model: BaseModel, path: FieldPath = ()) -> Iterator[tuple[FieldPath, BaseModel]]:
    """The model and every one within it, each with its path in the manifest."""
    yield path, model
    for name, field in type(model).model_fields.items():
        value, alias = getattr(model, name), str(field.alias)
        if isinstance(value, BaseModel):
            yield from parts_of(value, (*path, alias))
        elif isinstance(value, list) and value and isinstance(value[0], BaseModel):
            for index, item in enumerate(value):
                yield from parts_of(item, (*path, alias, index))


def _kind_of(document: Document) -> type[Resource] | Finding:
    body = document.body
    if not isinstance(body, dict):
        return document.finding((), f"{_shown(body)} is no resource. Begin with apiVersion and kind.")
    for name, example in ("apiVersion", API_VERSION), ("kind", "Batch"):
        if not (isinstance(body.get(name), str) and body[name]):
            return document.finding((name,), f'It is missing. Add it, as in "{name}: {example}".')
    version, kind = body["apiVersion"], body["kind"]
    # Other projects have a Queue or a Schedule too, but Kubernetes' own groups, with no dot, have none.
    if not ("towline" in version.lower() or (kind in _KINDS and "." not in version)):
        return document.finding((), "It is not one of Towline's kinds, so it is passed over.", "note")
    if version != API_VERSION:
        return document.finding(("apiVersion",), f"{_shown(version)} is not served. Use {API_VERSION}.")
    if kind not in _KINDS:
        return document.finding(("kind",), f"Towline has no kind {_shown(kind)}. {suggestion(kind, _KINDS)}")
    return _KINDS[kind]


def _check_size(document: Document) -> Iterator[Finding]:
    size = len(json.dumps(document.body, separators=(",", ":"), ensure_ascii=False).encode(errors="replace"))
    if size > LARGEST_OBJECT:
        yield document.finding((), f"It takes {size:,} bytes, over etcd's 1.5 MiB. Use a range, or split it.")
    elif size > LARGEST_ANNOTATIONS:
        advice = "too many for kubectl's copy in an annotation. Use kubectl apply --server-side."
        yield document.finding((), f"It takes {size:,} bytes, {advice}", "warning")


def _check_sets(document: Document, resource: Resource) -> Iterator[Finding]:
    for path, part in parts_of(resource):
        for name, field in type(part).model_fields.items():
            if field.json_schema_extra == {"x-kubernetes-list-type": "set"}:
                items = getattr(part, name) or []
                for index in (index for index, item in enumerate(items) if item in items[:index]):
                    message = f"{_shown(items[index])} is listed twice. Remove one."
                    yield document.finding((*path, str(field.alias), index), message)


def _validate[M: BaseModel](
    document: Document, model: type[M], value: Any, path: FieldPath
) -> Iterator[M | Finding]:
    while True:
        try:
            yield model.model_validate(value, strict=True, by_alias=True, by_name=False)
            return
        except ValidationError as error:
            problems = error.errors()
        nulls = [problem["loc"] for problem in problems if _is_null_field(problem)]
        if not nulls:
            break
        for *parents, name in nulls:  # the server takes a null field as left out
            del functools.reduce(operator.getitem, parents, value)[name]
    for problem in problems:
        field = problem.get("ctx", {}).get("field", "").split(".")[1:]
        place = tuple(step for step in problem["loc"] if step != "[key]")
        yield document.finding((*path, *place, *field), _explain(model, problem))


def _is_null_field(problem: ErrorDetails) -> bool:
    is_field = bool(problem["loc"]) and isinstance(problem["loc"][-1], str)
    return is_field and problem["input"] is None and problem["type"] != "extra_forbidden"


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    kind, value = problem["type"], problem["input"]
    if kind == "missing":
        return "It is required. Add it."
    if kind == "extra_forbidden":
        *parents, name = problem["loc"]
        return f"There is no such field. {suggestion(str(name), _field_names(model, parents))}"
    if kind == "rule":
        return f"{problem['msg']}."
    if kind in _EXPECTED:
        return f"{_shown(value)} is not {_EXPECTED[kind]}. {_how_to_retype(kind, value)}"
    return f"{_shown(value)} is not allowed. {problem['msg'].removeprefix('Value error, ')}."


def _how_to_retype(kind: str, value: Any) -> str:
    if kind == "string_type" and isinstance(value, int | float):
        return "Quote it: kubectl reads digits as a number, and words such as no and on as false and true."
    if (
        isinstance(value, str)
        and re.fullmatch(r"-?\d+|true|false", value)
        and kind in ("int_type", "bool_type")
    ):
        return "Remove the quotes."
    return 'Begin each item with "- ".' if kind == "list_type" else "Correct it."


def _field_names(model: type[BaseModel], path: list[str | int]) -> list[str]:
    for step in path:
        field = next((each for each in model.model_fields.values() if each.alias == step), None)
        model = (field and _model_within(field.annotation)) or model
    return [str(field.alias) for field in model.model_fields.values()]


def _model_within(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_within, get_args(annotation))), None)


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
