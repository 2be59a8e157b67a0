"""Reads bytes as one JSON object with exact numbers, or says what the bytes are instead."""

import json
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.keys import differ, folded, path_of

WHOLE_MESSAGE = "message"
"""The `field` of an error that is about the message as a whole."""

JSON_IN_STRING = "is JSON inside a JSON string. Encode it only once"

# A Schema Registry frame starts with a zero byte and a schema id of four bytes, which is small.
_FRAME_HEADER_BYTES = 5
_FRAME_START = b"\0\0"
_AMBIGUOUS = object()


class Envelope(NamedTuple):
    """A wrapping that a serializer put around the message."""

    detail: str
    content: object


class _RepeatedKeyError(Exception):
    pass


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise _RepeatedKeyError
    return fields


def _mark_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        fields[key] = _AMBIGUOUS if key in fields and differ(fields[key], value) else value
    return fields


# A JSON number becomes a Decimal without ever being a float.
_STRICT, _MARKING = (
    json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=hook)
    for hook in (_refuse_repeats, _mark_repeats)
)


def refuse_oversize(value: bytes, max_bytes: int) -> None:
    if len(value) > max_bytes:
        raise InvalidMessageError(WHOLE_MESSAGE, f"is larger than {max_bytes} bytes")


def read_object(value: bytes | None, max_bytes: int | None = None) -> dict[str, Any]:
    """Read one UTF-8 JSON object, in which no key has two values."""
    if not value:
        raise InvalidMessageError(WHOLE_MESSAGE, "is empty")
    if max_bytes:
        refuse_oversize(value, max_bytes)
    try:
        data = _load(_STRICT, value)
    except _RepeatedKeyError:
        data = _load(_MARKING, value)
        if isinstance(data, dict) and (path := _ambiguous_path(data)) is not None:
            raise InvalidMessageError(path, "is given twice, with different values") from None
    if not isinstance(data, dict):
        refuse_envelope(data)
        raise InvalidMessageError(WHOLE_MESSAGE, "must be one JSON object")
    return data


def refuse_envelope(data: object) -> None:
    if envelope := _envelope(data):
        raise InvalidMessageError(WHOLE_MESSAGE, envelope.detail) from None


def readable_objects(value: bytes) -> list[dict[str, Any]]:
    """Return what can be read of an invalid message: any object in its envelope, then itself."""
    found: list[object] = []
    with suppress(InvalidMessageError):
        found.append(_load(_MARKING, value[_FRAME_HEADER_BYTES:] if _is_frame(value) else value))
        content = envelope.content if (envelope := _envelope(found[0])) else None
        if isinstance(content, str):
            content = _load(_MARKING, content.encode(errors="surrogatepass"))
        found.insert(0, content)
    return [data for data in found if isinstance(data, dict)]


def is_json_text(value: object) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("{", "["))


def _load(decoder: json.JSONDecoder, value: bytes) -> object:
    try:
        return decoder.decode(value.decode("utf-8-sig"))
    except UnicodeDecodeError:
        detail = "is not UTF-8"
    except json.JSONDecodeError as error:
        detail = f"is not JSON: {error.msg} (character {error.pos + 1})"
    except (ValueError, ArithmeticError, RecursionError):
        detail = "has a number too long, or nesting too deep, to read"
    if _is_frame(value):
        detail = "is a Schema Registry frame. Send plain JSON, with a string or bytes serializer"
    raise InvalidMessageError(WHOLE_MESSAGE, detail)


def _is_frame(value: bytes) -> bool:
    return len(value) >= _FRAME_HEADER_BYTES and value.startswith(_FRAME_START)


def _envelope(data: object) -> Envelope | None:
    if is_json_text(data):
        return Envelope(JSON_IN_STRING, data)
    if not isinstance(data, dict):
        return None
    if "specversion" in data and data.keys() & {"data", "data_base64"}:
        detail = "is a structured CloudEvent. Send only its data, as binary mode does"
        return Envelope(detail, data.get("data"))
    if data.keys() >= {"schema", "payload"}:
        detail = "is a Kafka Connect envelope. Send only its payload, with schemas.enable=false"
        return Envelope(detail, data["payload"])
    return None


def _ambiguous_path(data: dict[str, Any]) -> str | None:
    # Not recursive, because the sender chooses the depth.
    parents: list[tuple[object, Iterator[tuple[object, object]]]] = [("", iter(data.items()))]
    while parents:
        for key, value in parents[-1][1]:
            if value is _AMBIGUOUS:
                path = [*(name for name, _ in parents[1:]), key]
                # An error's field is logged, and the keys inside metadata must not be.
                return path_of(path[:1] if folded(str(path[0])) == "metadata" else path)
            if isinstance(value, dict | list):
                children = iter(value.items()) if isinstance(value, dict) else enumerate(value)
                parents.append((key, children))
                break
        else:
            parents.pop()
    return None
