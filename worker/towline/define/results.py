"""Carries what a job returns as JSON, checked against its return annotation as arguments are."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from towline.define.arguments import Codec, Encoded, signature_of
from towline.errors import InvalidArguments
from towline.model import wire

_SCALARS = (type(None), bool, int, str)


class InvalidResult(Exception):
    """It fails the job for good, since another try would return the like."""


class InvalidInputs(Exception):
    """The same, for the outputs that a job takes."""


class ResultCodec:
    def __init__(self, job: str, function: Callable[..., Any]) -> None:
        @functools.wraps(function)
        def returning() -> None: ...

        annotation = signature_of(function).return_annotation
        result = inspect.Parameter("result", inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
        vars(returning)["__signature__"] = inspect.Signature([result])
        self._codec = Codec(job, returning)
        self._annotation = type(None) if annotation is None else annotation

    def prepare(self) -> None:
        self._codec.prepare()

    def encode(self, result: object) -> Encoded:
        values = {"result": result}
        try:
            fits = type(result) is self._annotation and self._annotation in _SCALARS
            return self._codec.encode(values if fits else self._codec.check(values))
        except wire.TooLarge as error:
            raise InvalidResult(
                f"The result takes {error.size:,} bytes, over the limit of 1 MiB. "
                "Store it elsewhere and return its key."
            ) from None
        except InvalidArguments as error:
            cause = str(error).removeprefix(f"Wrong arguments for {self._codec.job}: ")
            raise InvalidResult(f"The result does not fit the return annotation: {cause}") from None

    def decode(self, encoded: bytes, hints: str | None) -> Any:
        return self._codec.decode(encoded, hints)["result"]
