"""Compares a value with what its JSON turns back into, and restores what JSON cannot say.

JSON does not say which fields of a model were left unset. `unset_fields` finds them as a tree that mirrors
the value, with True for each, and `mark_unset` applies that tree.
"""

import dataclasses
import marshal
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel

type Unset = dict[str, Unset | Literal[True]]

_ATOMS = frozenset({str, int, float, bool, bytes, type(None), Decimal, UUID, datetime, date, time, timedelta})
_MODEL_EQUALITY: object = BaseModel.__eq__


class Changed(Exception):
    """The value would arrive unequal, or as another type."""

    def __init__(self, arrived: object) -> None:
        self.arrived = arrived


def unset_fields(sent: Any, arrived: Any) -> Unset:
    """Raises Changed unless the two are equal and of the same type, all the way down."""
    kind = type(sent)
    if kind is not type(arrived):
        raise Changed(arrived)
    if kind in _ATOMS:
        if sent != arrived:
            raise Changed(arrived)
        return {}
    parts: Iterable[tuple[object, Any]]
    twins: Any
    # A model's own == and iteration are slow, so they are left out where the walk below says as much.
    if is_model := kind.__eq__ is _MODEL_EQUALITY and _differ_only_in_values(sent, arrived):
        parts, twins = sent.__dict__.items(), arrived.__dict__
    elif _same_plain_data(sent, arrived):
        return {}
    elif kind is list and len(sent) == len(arrived):
        parts, twins = enumerate(sent), arrived
    elif sent != arrived:
        raise Changed(arrived)
    else:
        if isinstance(sent, set | frozenset | dict):
            _check_keys(sent, arrived)
        parts, twins, is_model = _parts(sent), dict(_parts(arrived)), isinstance(sent, BaseModel)
    unset: Unset = {}
    for name, part in parts:
        twin = twins[name]
        if type(part) is type(twin) and type(part) in _ATOMS and part == twin:
            continue
        if below := unset_fields(part, twin):
            unset[str(name)] = below
    if is_model and sent.__pydantic_fields_set__ != arrived.__pydantic_fields_set__:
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


def _differ_only_in_values(sent: BaseModel, arrived: BaseModel) -> bool:
    """Whether two models of one class are equal if their fields are."""
    return (
        sent.__dict__.keys() == arrived.__dict__.keys()
        and not (sent.__pydantic_extra__ or arrived.__pydantic_extra__)
        and sent.__pydantic_private__ == arrived.__pydantic_private__
    )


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
        fields = ((name, value.__dict__.get(name)) for name in type(value).model_fields)
        return [*fields, *(value.model_extra or {}).items()]
    if isinstance(value, Mapping):
        return enumerate(value.values())
    if isinstance(value, list | tuple | deque):
        return enumerate(value)
    if dataclasses.is_dataclass(value):
        return ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    return ()
