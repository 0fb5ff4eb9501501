"""Compares a value with what its JSON turns back into, and restores what JSON cannot say.

JSON does not say which fields of a model were left unset. `unset_fields` finds them as a tree that mirrors
the value, with True for each, and `mark_unset` applies that tree.
"""

import dataclasses
import marshal
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel

Unset = dict[str, "Unset | Literal[True]"]

_ATOMS = frozenset({str, int, bool, bytes, type(None)})


class Changed(Exception):
    """The value would arrive unequal, or as another type."""

    def __init__(self, arrived: object) -> None:
        self.arrived = arrived


def unset_fields(sent: Any, arrived: Any) -> Unset:
    """Raises Changed unless the two are equal and of the same type, all the way down."""
    if type(sent) is not type(arrived):
        raise Changed(arrived)
    if type(sent) in _ATOMS:
        if sent != arrived:
            raise Changed(arrived)
        return {}
    if _same_plain_data(sent, arrived):
        return {}
    if sent != arrived:
        raise Changed(arrived)
    if isinstance(sent, set | frozenset | dict):
        _check_keys(sent, arrived)
    unset: Unset = {}
    for (name, part), (_, twin) in zip(_parts(sent), _parts(arrived), strict=True):
        if below := unset_fields(part, twin):
            unset[str(name)] = below
    if isinstance(sent, BaseModel):
        if sent.model_fields_set - arrived.model_fields_set:
            raise Changed(arrived)
        unset.update(dict.fromkeys(sorted(arrived.model_fields_set - sent.model_fields_set), True))
    return unset


def mark_unset(value: Any, unset: Unset) -> None:
    for name, part in _parts(value):
        below = unset.get(str(name))
        if below is True and isinstance(value, BaseModel):
            value.model_fields_set.discard(str(name))
        elif isinstance(below, dict):
            mark_unset(part, below)


def _same_plain_data(sent: Any, arrived: Any) -> bool:
    """One pass in C over a large list or dict. Version 2 of marshal takes only the exact built-in types."""
    try:
        return type(sent) in (list, dict) and marshal.dumps(sent, 2) == marshal.dumps(arrived, 2)
    except ValueError:
        return False


def _check_keys(sent: Iterable[Any], arrived: Iterable[Any]) -> None:
    twins = {key: key for key in arrived}
    if any(unset_fields(key, twins[key]) for key in sent):  # a key has no place in the tree
        raise Changed(arrived)


def _parts(value: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(value, BaseModel):
        return value
    if isinstance(value, Mapping):
        return enumerate(value.values())
    if isinstance(value, list | tuple | deque):
        return enumerate(value)
    if dataclasses.is_dataclass(value):
        return ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    return ()
