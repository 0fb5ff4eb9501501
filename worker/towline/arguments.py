"""Carries a job's arguments as JSON, checked against its annotations at both ends."""

import difflib
import functools
import inspect
import types
from collections.abc import Callable
from typing import Annotated, Any, NotRequired, Union, get_args, get_origin, get_type_hints

import pydantic
from pydantic_core import ErrorDetails, PydanticSerializationError, SchemaSerializer
from typing_extensions import TypedDict

from towline import wire
from towline.errors import InvalidArguments

_SCALARS = frozenset({str, int, bool, type(None)})
_MOST_PROBLEMS = 5


class Codec:
    def __init__(self, job: str, function: Callable[..., Any]) -> None:
        self.job = job
        self._function = function
        parameters = inspect.signature(function).parameters.values()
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

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The arguments by name, as the job will get them."""
        values = dict(zip(self._positional, args, strict=False), **kwargs)
        if len(values) != len(args) + len(kwargs):
            raise InvalidArguments(
                f"{self.job} got too many arguments, or one twice. It takes: {self.parameter_list}."
            )
        try:
            checked: dict[str, Any] = self._adapter.validator.validate_python(values)
        except pydantic.ValidationError as error:
            raise self._explain(error) from None
        if not self._required <= values.keys():
            raise InvalidArguments(f"{self.job} needs {', '.join(sorted(self._required - values.keys()))}.")
        return checked

    def encode(self, values: dict[str, Any]) -> bytes:
        try:
            arguments = self._serializer.to_json(values, by_alias=True, round_trip=True, warnings=False)
        except PydanticSerializationError as error:
            if "depth exceeded" in str(error):
                raise wire.too_deep(self.job) from None
            raise InvalidArguments(
                f"The arguments of {self.job} cannot travel as JSON: {error!s:.200}. "
                "Pass plain data, or a type that pydantic knows."
            ) from None
        wire.check_size(self.job, arguments)
        if not _SCALARS.issuperset(map(type, values.values())):
            wire.check_depth(self.job, arguments)
            self._check_round_trip(values, arguments)
        return arguments

    def decode(self, arguments: bytes) -> dict[str, Any]:
        try:
            values: dict[str, Any] = self._adapter.validator.validate_json(arguments)
        except pydantic.ValidationError as error:
            raise self._explain(error) from None
        return values

    def prepare(self) -> None:
        """Raises now if the annotations cannot be used. They are read lazily, for forward references."""
        _ = self._adapter

    def _check_round_trip(self, values: dict[str, Any], arguments: bytes) -> None:
        """One test for NaN, secrets, and types that only an annotation could bring back."""
        try:
            arrived = self._adapter.validator.validate_json(arguments)
        except pydantic.ValidationError as error:
            changed = [str(problem["loc"][0]) for problem in error.errors() if problem["loc"]]
        else:
            if arrived == values:
                return
            changed = [name for name, value in values.items() if arrived.get(name) != value]
        name = changed[0] if changed else next(iter(values))
        raise InvalidArguments(
            f"{self.job}: {name}={values.get(name)!r:.80} would not arrive unchanged as JSON. "
            "Annotate the parameter with its exact type, and leave out NaN and infinities."
        )

    @functools.cached_property
    def _serializer(self) -> SchemaSerializer:
        # The adapter's own ignores a TypedDict's setting for bytes.
        return SchemaSerializer(self._adapter.core_schema, {"ser_json_bytes": "base64"})

    @functools.cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        try:
            hints = get_type_hints(inspect.unwrap(self._function), include_extras=True)
            fields = {name: self._field(name, hints.get(name, Any)) for name in self.parameters}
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

    @property
    def parameter_list(self) -> str:
        return ", ".join(self.parameters) or "nothing"

    def _explain(self, error: pydantic.ValidationError) -> InvalidArguments:
        problems = "; ".join(self._problem(problem) for problem in error.errors()[:_MOST_PROBLEMS])
        return InvalidArguments(f"Wrong arguments for {self.job}: {problems}.")

    def _problem(self, problem: ErrorDetails) -> str:
        field = ".".join(map(str, problem["loc"])) or "arguments"
        if problem["type"] == "missing":
            return f"{field} is missing, so add it"
        if problem["type"] == "extra_forbidden" and len(problem["loc"]) == 1:
            near = difflib.get_close_matches(field, self.parameters, n=1)
            return f"{field!r} is no parameter, so use {near[0] if near else 'only ' + self.parameter_list}"
        needs_quotes = problem["type"] == "string_type" and isinstance(problem["input"], int | float)
        return f"{field}={problem['input']!r:.80}: {problem['msg']}{', so quote it' if needs_quotes else ''}"


def _accepts_none(annotation: Any) -> bool:
    origin = get_origin(annotation)
    if origin is Annotated:
        return _accepts_none(get_args(annotation)[0])
    if origin in (Union, types.UnionType):
        return any(map(_accepts_none, get_args(annotation)))
    return annotation in (None, type(None), Any, pydantic.JsonValue)
