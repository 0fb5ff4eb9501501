"""Carries a job's arguments as JSON, checked against its annotations at both ends."""

import annotationlib
import contextlib
import difflib
import functools
import inspect
import json
import sys
import types
from collections.abc import Callable
from typing import (
    Annotated,
    Any,
    NamedTuple,
    NotRequired,
    TypedDict,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import pydantic
from pydantic_core import ErrorDetails, PydanticSerializationError, SchemaSerializer

from towline.define import fidelity
from towline.diagnostics.masking import mask
from towline.errors import InvalidArguments
from towline.model import wire
from towline.model.plans import Output

_SCALARS = frozenset({str, int, bool, type(None)})
_MOST_PROBLEMS = 5
_NESTED_OUTPUT = "an output must be a whole argument, so give it a parameter of its own"


class Encoded(NamedTuple):
    arguments: bytes
    # What JSON cannot say, as JSON. "unset" is a tree of fields. "types" names the member of a parameter's
    # union that was sent, where the annotation alone would pick another.
    hints: str | None = None


class Codec:
    def __init__(self, job: str, function: Callable[..., Any]) -> None:
        self.job = job
        self._function = function
        parameters = signature_of(function).parameters.values()
        for parameter in parameters:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                raise TypeError(
                    f"Job {job} takes {parameter.name!r} by position only, but arguments travel by name. "
                    "Use named parameters, or a list."
                )
        self.parameters = {each.name: each for each in parameters if each.kind is not each.VAR_KEYWORD}
        self.takes_any_name = len(self.parameters) < len(parameters)
        self._positional = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        self.defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        self._required = self.parameters.keys() - self.defaults.keys()
        self._narrowed = functools.lru_cache(maxsize=64)(self._adapter_for)
        self.without = functools.lru_cache(maxsize=64)(self._without)

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        values = dict(zip(self._positional, args, strict=False), **kwargs)
        if len(values) != len(args) + len(kwargs):
            raise InvalidArguments(
                f"{self.job} got too many arguments, or one twice. It takes: {self.parameter_list}."
            )
        return values

    def check(self, values: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the job will get them."""
        try:
            checked: dict[str, Any] = self._adapter.validator.validate_python(values)
        except pydantic.ValidationError as error:
            raise self._explain(error) from None
        if not self._required <= values.keys():
            raise InvalidArguments(f"{self.job} needs {', '.join(sorted(self._required - values.keys()))}.")
        return checked

    def encode(self, values: dict[str, Any]) -> Encoded:
        """Raises unless every value will arrive equal, and of the same type."""
        try:
            arguments = self._serializer.to_json(values, by_alias=True, round_trip=True, warnings=False)
        except PydanticSerializationError as error:
            if "plans.Output" in str(error):
                raise InvalidArguments(f"{self.job}: {_NESTED_OUTPUT}.") from None
            if "depth exceeded" in str(error):
                raise wire.too_deep(self.job) from None
            raise InvalidArguments(
                f"The arguments of {self.job} cannot travel as JSON: {error!s:.200}. "
                "Pass plain data, or a type that pydantic knows. For lazy text, call str()."
            ) from None
        wire.check_size(self.job, arguments)
        if self._takes_scalars_as_they_are and _SCALARS.issuperset(map(type, values.values())):
            return Encoded(arguments)
        wire.check_depth(self.job, arguments)
        hints = self._hints_for(values, arguments)
        return Encoded(arguments, wire.to_json(hints) if hints else None)

    def decode(self, arguments: bytes, hints: str | None = None) -> dict[str, Any]:
        hinted = json.loads(hints) if hints else None
        adapter = self._narrowed(*map(tuple, hinted.get("types", ()))) if hinted else self._adapter
        try:
            values: dict[str, Any] = adapter.validator.validate_json(arguments)
        except pydantic.ValidationError as error:
            raise self._explain(error) from None
        for name, unset in hinted.get("unset", {}).items() if hinted else ():
            fidelity.mark_unset(values.get(name), unset)
        return values

    def prepare(self) -> None:
        """Raises now if the annotations cannot be used. They are read lazily, for forward references."""
        _ = self._adapter

    @property
    def parameter_list(self) -> str:
        return ", ".join(self.parameters) or "nothing"

    def _without(self, *inputs: str) -> Codec:
        """For the other arguments of a call, where outputs will fill these parameters."""
        for name in inputs:
            if name not in self.parameters and not self.takes_any_name:
                raise InvalidArguments(
                    f"{self.job} has no parameter {name!r}. It takes: {self.parameter_list}."
                )
        codec = Codec(self.job, self._function)
        codec._required -= set(inputs)
        return codec

    def _hints_for(self, values: dict[str, Any], arguments: bytes) -> dict[str, Any]:
        """Makes the trip here, which is one test for NaN, secrets, validators and ambiguous unions."""
        with contextlib.suppress(InvalidArguments):
            return self._make_trip(self._adapter, values, arguments)
        sent_types = [
            (name, _type_name(type(value)))
            for name, value in values.items()
            if len(_members(self._annotations.get(name))) > 1
        ]
        return self._make_trip(self._narrowed(*sent_types), values, arguments) | {"types": sent_types}

    def _make_trip(
        self, adapter: pydantic.TypeAdapter[Any], values: dict[str, Any], arguments: bytes
    ) -> dict[str, Any]:
        try:
            arrived = adapter.validator.validate_json(arguments)
        except pydantic.ValidationError as error:
            name = next((str(each["loc"][0]) for each in error.errors() if each["loc"]), next(iter(values)))
            raise self._changed(name, values.get(name), "") from None
        unset = {}
        for name, value in values.items():
            try:
                if fields := fidelity.unset_fields(value, arrived.get(name)):
                    unset[name] = fields
            except fidelity.Changed as changed:
                raise self._changed(name, value, f", but with {changed.arrived!r:.60}") from None
        return {"unset": unset} if unset else {}

    def _changed(self, name: str, value: object, how: str) -> InvalidArguments:
        return InvalidArguments(
            mask(f"{self.job}: {name}={value!r}"[:300])
            + f" would not arrive unchanged as JSON{mask(how)}. Annotate the parameter with its exact type, "
            "and leave out NaN, infinities, and validators that change a value each time they run."
        )

    @functools.cached_property
    def _annotations(self) -> dict[str, Any]:
        """Only the parameters', since a return type may be imported for type checkers alone."""
        written = {
            name: Any if each.annotation is each.empty else each.annotation
            for name, each in self.parameters.items()
        }
        function = inspect.unwrap(self._function)
        function = inspect.unwrap(getattr(function, "func", function))
        names = getattr(function, "__globals__", None) or vars(sys.modules[function.__module__])
        return get_type_hints(types.SimpleNamespace(__annotations__=written), names, include_extras=True)

    @functools.cached_property
    def _takes_scalars_as_they_are(self) -> bool:
        members = (member for each in self._annotations.values() for member in _members(each))
        return all(member is Any or (type(member) is type and member in _SCALARS) for member in members)

    @functools.cached_property
    def _serializer(self) -> SchemaSerializer:
        # The adapter's own ignores a TypedDict's setting for bytes.
        return SchemaSerializer(self._adapter.core_schema, {"ser_json_bytes": "base64"})

    @functools.cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        return self._narrowed()

    def _adapter_for(self, *sent_types: tuple[str, str]) -> pydantic.TypeAdapter[Any]:
        try:
            annotations = dict(self._annotations)
            for name, sent in sent_types:
                members = _members(annotations.get(name))
                if fitting := [member for member in members if _type_name(member) == sent]:
                    annotations[name] = Union[*fitting]
            fields = {name: self._field(name, annotation) for name, annotation in annotations.items()}
            shape = TypedDict(self.job, fields)  # type: ignore[misc]
            config = pydantic.ConfigDict(
                extra="allow" if self.takes_any_name else "forbid",
                val_json_bytes="base64",
            )
            return pydantic.TypeAdapter(pydantic.with_config(config)(shape))
        except (NameError, pydantic.PydanticUserError) as error:
            raise TypeError(
                f"The annotations of job {self.job} cannot be used: {str(error).split('. ')[0]}. "
                "Use types that pydantic knows, imported at run time."
            ) from None

    def _field(self, name: str, annotation: Any) -> Any:
        if name not in self._required:
            return NotRequired[annotation]
        if _accepts_none(annotation):
            # `kubectl apply` drops null values, so a missing key has to mean None.
            return Annotated[annotation, pydantic.Field(default=None)]
        return annotation

    def _explain(self, error: pydantic.ValidationError) -> InvalidArguments:
        problems = "; ".join(self._problem(problem) for problem in error.errors()[:_MOST_PROBLEMS])
        return InvalidArguments(f"Wrong arguments for {self.job}: {problems}.")

    def _problem(self, problem: ErrorDetails) -> str:
        field, given = ".".join(map(str, problem["loc"])) or "arguments", problem["input"]
        if isinstance(given, Output):
            return f"{field}: {_NESTED_OUTPUT}"
        if problem["type"] == "missing":
            return f"{field} is missing, so add it"
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            near = difflib.get_close_matches(field, self.parameters, n=1)
            return f"{field!r} is no parameter, so use {near[0] if near else 'only ' + self.parameter_list}"
        advice = ""
        if problem["type"] == "string_type" and isinstance(given, int | float):
            advice = ", so quote it"
        elif problem["type"] == "string_type" and not isinstance(given, list | dict | None):
            advice = f", and this is a {type(given).__name__}, so call str() on it"
        shown = mask(f"{field}={given!r:.1000}")[: len(field) + 81]
        return f"{shown}: {problem['msg']}{advice}"


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Its annotations may name what is defined later, or is imported for type checkers alone."""
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)


def _members(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) is Union else (annotation,)


def _type_name(annotation: Any) -> str:
    if get_origin(annotation) is Annotated:
        return _type_name(get_args(annotation)[0])
    return str(getattr(get_origin(annotation) or annotation, "__qualname__", ""))


def _accepts_none(annotation: Any) -> bool:
    if get_origin(annotation) is Annotated:
        return _accepts_none(get_args(annotation)[0])
    members = _members(annotation)
    if len(members) > 1:
        return any(map(_accepts_none, members))
    return annotation in (None, type(None), Any, pydantic.JsonValue)
