"""Keys and conditions that depend on a job's arguments, checked when the job is defined."""

import inspect
import re
import string
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from towline.define.arguments import Codec, signature_of
from towline.model import wire

Key = str | Callable[..., str]
type OfArguments[T] = Callable[[dict[str, Any]], T]


def key_of(field: str, key: Key | bool, codec: Codec) -> OfArguments[str]:
    """`key` is a template, a function of the arguments, or True for all of them."""
    if key is True:
        return lambda arguments: wire.key_part(_canonical(codec.defaults | arguments))
    if isinstance(key, str):
        _check_template(field, key, codec)
        return lambda arguments: wire.key_part(key.format_map(codec.defaults | arguments))
    if callable(key):
        function = function_of(field, key, codec)
        return lambda arguments: wire.key_part(_as_key(field, function(arguments)))
    raise TypeError(f'{field}={key!r} is no key. Give a template such as "{{order_id}}", or a function.')


def scope(kind: str, job: str) -> str:
    """The start of a lock's name. "|" ends it, since `key_part` escapes that."""
    return f"{kind}:{wire.key_part(job)}"


def function_of[T](field: str, function: Callable[..., T], codec: Codec) -> OfArguments[T]:
    """The function may take any of the job's parameters by their names, or all of them in order."""
    signature = signature_of(function)
    names = list(signature.parameters)
    if set(names) == codec.parameters.keys() and not codec.takes_any_name:
        return lambda arguments: function(**codec.defaults | arguments)
    if all(name in codec.parameters for name in names):
        return lambda arguments: function(**{name: (codec.defaults | arguments)[name] for name in names})
    if _accepts(signature, **codec.parameters):
        return lambda arguments: function(**codec.defaults | arguments)
    if _accepts(signature, *codec.parameters):
        return lambda arguments: function(*map((codec.defaults | arguments).get, codec.parameters))
    raise TypeError(
        f"{field} of job {codec.job} is a function of {signature}, which does not fit the job. "
        f"Use its parameters: {codec.parameter_list}."
    )


def _accepts(signature: inspect.Signature, /, *args: object, **kwargs: object) -> bool:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _check_template(field: str, template: str, codec: Codec) -> None:
    try:
        placeholders = [name for _, name, _, _ in string.Formatter().parse(template) if name is not None]
    except ValueError as error:
        raise ValueError(f"{field}={template!r} is no template: {error}. Double a literal brace.") from None
    for placeholder in placeholders:
        name = re.split(r"[.\[]", placeholder)[0]
        if name not in codec.parameters and not (codec.takes_any_name and name.isidentifier()):
            raise ValueError(
                f"{field}={template!r} names {name!r}, which is no parameter of job {codec.job}. "
                f"It takes: {codec.parameter_list}."
            )


def _as_key(field: str, value: object) -> str:
    if value is None:  # most likely a missing return, which would make every job a duplicate
        raise TypeError(f"The function given as {field} returned None. Return the key as text.")
    return str(value)


def _canonical(value: object) -> str:
    """The same text for equal values in every process, which JSON does not give for dicts and sets."""
    if isinstance(value, BaseModel):
        value = dict(value)
    if isinstance(value, dict):
        parts = sorted(f"{key!r}={_canonical(item)}" for key, item in value.items())
    elif isinstance(value, set | frozenset):
        parts = sorted(map(_canonical, value))
    elif isinstance(value, list | tuple):
        parts = list(map(_canonical, value))
    else:
        return to_json(value, bytes_mode="base64", serialize_unknown=True).decode()
    return f"({','.join(parts)})"
