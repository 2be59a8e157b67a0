"""Parses a record into a message, or raises an error that names the invalid field."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from cashout_contracts.base import Incoming, Model
from cashout_contracts.catalog import MESSAGES
from cashout_contracts.decoding import (
    JSON_IN_STRING,
    WHOLE_MESSAGE,
    is_json_text,
    read_object,
    readable_objects,
    refuse_envelope,
)
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import read_id
from cashout_contracts.keys import folded, unknown_fields
from cashout_contracts.topics import MAX_BYTES, MAX_MARKET_BYTES, Topic
from cashout_contracts.unknown import refuse_unknown_fields

_REPLY_FIELDS = {
    folded(name): name
    for name in (
        "type",
        "bet_id",
        "account_id",
        "market_id",
        "idempotency_key",
        "order_id",
        "correlation_id",
    )
}


def parse(topic: Topic, value: bytes | None, default_type: str = "") -> Model:
    """Read a record of `topic`. Raises `InvalidMessageError` and nothing else."""
    return validate(topic, read_object(value, MAX_BYTES.get(topic)), default_type)


def validate(topic: Topic, data: dict[str, Any], default_type: str = "") -> Model:
    """Turn a JSON object into a message. This normalizes the object's `type` in place."""
    models, kind = MESSAGES[topic], data.get("type")
    if not isinstance(kind, str) or kind not in models:
        kind = _respell_type(data, default_type)
    # Look for an envelope only after a failure: a valid message may have fields named like one's.
    if (model := models.get(kind)) is None:
        refuse_envelope(data)
        raise InvalidMessageError("type", f"must be one of {', '.join(models)}")
    try:  # `model_validate` would add a tenth to the time of parsing a cashout.
        message: Model = model.__pydantic_validator__.validate_python(data)
    except ValidationError as error:
        refuse_envelope(data)
        # Putting the error in a variable would make a reference cycle that keeps `data` in memory.
        raise _with_unknown_fields(first_fault(error), model, data) from None
    try:
        if isinstance(message, Incoming):
            refuse_unknown_fields(type(message), data)
    except InvalidMessageError as fault:
        raise _with_unknown_fields(fault, model, data) from None
    return message


def _with_unknown_fields(
    fault: InvalidMessageError, model: type[Model], data: dict[str, Any]
) -> InvalidMessageError:
    fault.ignored_fields = unknown_fields(model, data)
    return fault


def decode(value: bytes | None) -> dict[str, Any]:
    """Read one UTF-8 JSON object, with exact numbers. Refuse one that is in an envelope."""
    data = read_object(value)
    refuse_envelope(data)
    return data


def type_of(data: Mapping[str, Any]) -> str:
    kind = data.get("type")
    return kind.lower() if isinstance(kind, str) else ""


def _respell_type(data: dict[str, Any], default_type: str) -> str:
    if data.get("type") is None:
        keys = [key for key in data if folded(key) == "type" and data[key] is not None]
        data["type"] = data.pop(keys[0]) if keys else default_type
    data["type"] = kind = type_of(data)
    return kind


def first_fault(error: ValidationError) -> InvalidMessageError:
    """Describe the first invalid field. Its value is left out, because it may be a secret."""
    fault = error.errors(include_url=False)[0]
    field = ".".join(map(str, fault["loc"])) or WHOLE_MESSAGE
    if fault["type"] in ("tuple_type", "model_type") and is_json_text(fault["input"]):
        return InvalidMessageError(field, JSON_IN_STRING)
    return InvalidMessageError(field, fault["msg"].removeprefix("Value error, "))


def salvage(value: bytes | None) -> dict[str, str]:
    """Read the type and any valid ids from an invalid message, so that it can get a reply."""
    found: dict[str, str] = {}
    for key, each in readable_fields(value):
        if name := _REPLY_FIELDS.get(key):
            with suppress(ValueError):
                found.setdefault(name, read_id(each))
    return found | {"type": type_of(found)} if "type" in found else found


def readable_fields(value: bytes | None) -> Iterator[tuple[str, Any]]:
    """Yield the fields that can be read from an invalid message, with their names `folded`.

    A value larger than any valid message is not read: parsing needs 30 times the memory.
    """
    for data in readable_objects(value) if value and len(value) <= MAX_MARKET_BYTES else ():
        for key, each in data.items():
            yield folded(key), each
