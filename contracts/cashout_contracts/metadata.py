"""A bet's `metadata`: the sportsbook's own JSON, which the engine passes on unchanged.

In Python, a number with a fraction or an exponent is a `Decimal`, so that it keeps every digit.
"""

import json
import math
import re
from collections.abc import Iterator
from decimal import Context, Decimal
from typing import Annotated, Any

from pydantic import Field, PlainSerializer

from cashout_contracts.base import Model
from cashout_contracts.fields import MAX_DECIMALS

MAX_METADATA_BYTES = 1024
MAX_METADATA_DEPTH = 20

_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_ALL_DIGITS = Context(prec=MAX_METADATA_BYTES)
_DECODER = json.JSONDecoder(parse_float=Decimal)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def check_metadata(value: object) -> Any:
    """Return the value as a consumer will read it, or raise `ValueError`."""
    written = bytearray()
    for piece in _json_pieces(value, canonical=False):
        written += piece.encode()
        if len(written) > MAX_METADATA_BYTES:
            raise ValueError(f"is larger than {MAX_METADATA_BYTES} bytes")
    return read_metadata(written.decode())


def read_metadata(text: str | None) -> Any:
    return None if text is None else _DECODER.decode(text)


def write_metadata(value: object, *, canonical: bool = False) -> str:
    """Write compact JSON. With `canonical`, keys are sorted and numbers lose trailing zeros."""
    return "".join(_json_pieces(value, canonical))


def _json_pieces(value: object, canonical: bool, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise ValueError("must not contain a NUL character or half of a surrogate pair")
    if isinstance(value, str | bool | None):
        yield _ENCODER.encode(value)
    elif isinstance(value, int | float | Decimal):
        yield _write_number(Decimal(str(value) if isinstance(value, float) else value), canonical)
    elif depth == MAX_METADATA_DEPTH:
        raise ValueError(f"is nested more than {MAX_METADATA_DEPTH} deep")
    elif isinstance(value, list | tuple):
        yield "["
        for index, item in enumerate(value):
            yield "," if index else ""
            yield from _json_pieces(item, canonical, depth + 1)
        yield "]"
    elif isinstance(value, dict) and all(isinstance(key, str) for key in value):
        yield "{"
        for index, key in enumerate(sorted(value) if canonical else value):
            yield f"{',' if index else ''}{write_metadata(key)}:"
            yield from _json_pieces(value[key], canonical, depth + 1)
        yield "}"
    else:
        raise ValueError("must have only JSON values, and only text as keys")


def _write_number(number: Decimal, canonical: bool) -> str:
    # Many JSON parsers fail on a number beyond a float's range, and would lose the whole event.
    if not math.isfinite(number):
        raise ValueError("has a number that is NaN, infinite or too large")
    if canonical:
        number = number.normalize(_ALL_DIGITS)
    return f"{number:f}" if -MAX_DECIMALS <= number.adjusted() < 0 else str(number)


def _with_floats(value: object) -> Any:
    return json.loads(write_metadata(value))


class WithMetadata(Model):
    """A message that carries its bet's metadata.

    Pydantic cannot write a `Decimal` as a number. So `to_json` writes the metadata itself, and
    pydantic's own JSON methods use the nearest float.
    """

    metadata: Annotated[Any, PlainSerializer(_with_floats, when_used="json")] = None
    """Up to 1,024 bytes of the sportsbook's own JSON. Customers never see it."""

    def to_json(self) -> bytes:
        if self.metadata is None:
            return super().to_json()
        others = self.__pydantic_serializer__.to_json(self, exclude_none=True, exclude={"metadata"})
        return b'%s,"metadata":%s}' % (others[:-1], write_metadata(self.metadata).encode())


BetGroups = Annotated[
    tuple[str, ...],
    Field(
        exclude_if=lambda groups: not groups,
        description="The bet's own groups, if it has any. Customers never see them.",
    ),
]
