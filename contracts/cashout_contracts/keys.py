"""Matches the keys of a JSON object with a message's fields, however they are spelled."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticCustomError

MAX_IGNORED_FIELDS = 100

_MAX_SHOWN = 64

_Path = tuple[object, ...]


class UnknownKey(NamedTuple):
    key: str
    parent: dict[str, Any]
    """The JSON object that has the key."""
    model: type[BaseModel]
    path: _Path
    """The keys that lead to this one from the top of the message, ending with this one."""


def field_names(model: type[BaseModel]) -> list[str]:
    """Return the fields' names in JSON. A field has an alias if its name is a Python keyword."""
    return [field.alias or name for name, field in model.model_fields.items()]


def respell(model: type[BaseModel], data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the model's fields under their usual names. Two spellings of a field must agree."""
    names, fields = _names(model), dict[str, Any]()
    for key, value in data.items():
        if name := names.get(key) or names.get(folded(str(key))):
            if name in fields and differ(fields[name], value):
                fault = PydanticCustomError(
                    "two_spellings", "is given in two spellings, with different values"
                )
                raise ValidationError.from_exception_data(
                    model.__name__, [{"type": fault, "loc": (name,), "input": None}]
                )
            fields[name] = value
    return fields


def unknown_fields(model: type[BaseModel], data: dict[str, Any]) -> tuple[str, ...]:
    """Return the paths of the keys that match no field, such as `legs.0.colour`."""
    if not (found := find_unknown(model, data)):
        return ()
    return tuple(path_of(unknown.path) for unknown in found[:MAX_IGNORED_FIELDS])


def folded(key: str) -> str:
    """Drop case and separators, so that `max_payout`, `maxPayout` and `max-payout` are equal."""
    return key.replace("_", "").replace("-", "").replace(" ", "").lower()


def differ(one: object, other: object) -> bool:
    """Compare two JSON values. Values that are nested too deeply to compare count as different."""
    try:
        return one != other
    except RecursionError:
        return True


def path_of(keys: Iterable[object]) -> str:
    """Join keys with dots. A sender's key is cut short and escaped, so it can be stored."""
    parts = (str(key)[:_MAX_SHOWN] for key in keys)
    path = ".".join(part if part.isprintable() else ascii(part)[1:-1] for part in parts)
    return path[: 4 * _MAX_SHOWN]


def find_unknown(
    model: type[BaseModel], data: dict[str, Any], path: _Path = ()
) -> list[UnknownKey]:
    """Find the keys that match no field in any spelling, in this object and in those inside it."""
    names, nested, found = _names(model), _nested_models(model), []
    for key, value in data.items():
        name = names.get(key) or names.get(folded(str(key)))
        if name is None:
            found.append(UnknownKey(key, data, model, (*path, key)))
        elif name not in nested:
            continue
        elif isinstance(value, dict):
            found += find_unknown(nested[name], value, (*path, key))
        elif isinstance(value, list | tuple):
            for number, item in enumerate(value):
                if isinstance(item, dict):
                    found += find_unknown(nested[name], item, (*path, key, number))
    return found


@cache
def _names(model: type[BaseModel]) -> dict[str, str]:
    """Map each field's name, and the folded form of that name, to the name."""
    return {key: name for name in field_names(model) for key in (name, folded(name))}


@cache
def _nested_models(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    """Map each field that contains objects to the model of those objects."""
    return {
        name: part
        for name, field in model.model_fields.items()
        for part in types_in(field.annotation)
        if isinstance(part, type) and issubclass(part, BaseModel)
    }


def types_in(annotation: object) -> list[object]:
    """List every type that an annotation names: `tuple[int, ...]` has `tuple` and `int`."""
    inner = (each for argument in get_args(annotation) for each in types_in(argument))
    return [get_origin(annotation) or annotation, *inner]
