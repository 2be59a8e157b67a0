"""The scalar types of the contract, and how each is read.

Every valid value fits in PostgreSQL: it has no NUL, no lone surrogate and no more than 64 bits.
"""

import re
from datetime import datetime
from decimal import Context, Decimal, Inexact
from functools import partial
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WithJsonSchema

from cashout_contracts.odds import shown_odds, to_decimal_odds
from cashout_contracts.times import read_time

MAX_DECIMALS = 30
MAX_COUNTER = 2**63 - 1
_MAX_NUMBER = Decimal(MAX_COUNTER + 1)
_SMALLEST_STEP = Decimal(1).scaleb(-MAX_DECIMALS)
_EXACT = Context(prec=2 * MAX_DECIMALS, traps=[Inexact])

_ID = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,255}")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+")
_PLAIN_NUMBER = re.compile(rf"\d{{1,18}}(?:\.\d{{1,{MAX_DECIMALS}}})?", re.ASCII)
_UNSIGNED_NUMBER = re.compile(r"(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,9})?", re.ASCII)
_NUMBER = re.compile(rf"[+-]?{_UNSIGNED_NUMBER.pattern}", re.ASCII)
_CURRENCY = re.compile(r"[A-Za-z0-9]{3,12}")


def read_id(value: object) -> str:
    if type(value) is str and 0 < len(value) <= 255 and value.isprintable():  # Quicker than `_ID`.
        return value
    if type(value) is int:
        value = str(value)
    if isinstance(value, str) and _ID.fullmatch(value):
        return value
    raise ValueError("must be an integer, or text of 1 to 255 characters with no control character")


def _read_number(value: object) -> Decimal:
    if isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value):  # Within every limit below.
        return Decimal(value)
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        number = Decimal(value)
    elif isinstance(value, Decimal | int | float) and not isinstance(value, bool):
        number = Decimal(str(value))
    else:
        raise ValueError("must be a number such as 1234.5, with no separator or symbol")
    if number.is_nan():
        raise ValueError("is not a number")
    if number.copy_abs() >= _MAX_NUMBER:
        raise ValueError("is too large")
    try:
        bounded = number.quantize(_SMALLEST_STEP, context=_EXACT)
    except Inexact:
        raise ValueError(f"has more than {MAX_DECIMALS} decimal places") from None
    # Keep the sender's decimal places ("4.00"), unless the exponent is beyond MAX_DECIMALS.
    return number if abs(int(number.as_tuple().exponent)) <= MAX_DECIMALS else bounded


def _read_odds(value: object) -> Decimal:
    if isinstance(value, str):
        if _PLAIN_NUMBER.fullmatch(value):
            return Decimal(value)
        if not _UNSIGNED_NUMBER.fullmatch(value.strip()):
            return to_decimal_odds(value)
    odds = _read_number(value)
    if odds < 0:
        raise ValueError('is negative. American odds must be a string with a sign, such as "-200"')
    return odds


def _read_currency(value: str) -> str:
    if not _CURRENCY.fullmatch(value := value.strip()):
        raise ValueError("must be a currency code such as EUR")
    return value.upper()


def _read_label(max_characters: int, value: object) -> str | None:
    """Clean a label for display. A label that cannot be shown is dropped, and is never an error."""
    if type(value) not in (str, int):
        return None
    label = str(value)[:max_characters]
    return (label if label.isprintable() else _UNPRINTABLE.sub(" ", label)).strip() or None


def _read_note(value: str) -> str:
    if "\0" in value:
        raise ValueError("must not contain a NUL character")
    return value


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _write_seconds(value: float) -> int | float:
    return int(value) if value == int(value) else value


_DECIMAL_TEXT = {"type": "string", "pattern": r"^-?\d+(\.\d+)?$"}
# str() would write a satoshi as 1E-8.
_AsText = PlainSerializer(lambda number: f"{number:f}", return_type=str, when_used="json")
_Number = BeforeValidator(_read_number)
_NumberIn = WithJsonSchema(
    {"type": ["string", "number"], "pattern": r"^\d+(\.\d+)?$", "minimum": 0}
)
_ODDS_FORMS = r"[+-]?\d+(\.\d+)?|\d+/\d+|evens"
_OddsIn, _OddsOrStartingPriceIn = (
    WithJsonSchema({"type": ["string", "number"], "pattern": f"^({forms})$", "minimum": 0})
    for forms in (_ODDS_FORMS, f"{_ODDS_FORMS}|SP")
)

AnyCase = BeforeValidator(_lower)
"""Makes an enum field case-insensitive."""

Id = Annotated[
    str,
    BeforeValidator(read_id),
    WithJsonSchema({"type": ["string", "integer"], "minLength": 1, "maxLength": 255}),
]
Name = Annotated[str | None, BeforeValidator(partial(_read_label, 255))]
Remark = Annotated[str | None, BeforeValidator(partial(_read_label, 1000))]
Note = Annotated[str, Field(max_length=1000), AfterValidator(_read_note)]
Currency = Annotated[str, AfterValidator(_read_currency)]
Time = Annotated[datetime, BeforeValidator(read_time)]
Counter = Annotated[int, Field(ge=0), _Number]
MAX_SECONDS = 3600
Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS), _Number, PlainSerializer(_write_seconds)]

Amount = Annotated[Decimal, Field(ge=0), _Number, _AsText, _NumberIn]
PositiveAmount = Annotated[Decimal, Field(gt=0), _Number, _AsText, _NumberIn]
Odds = Annotated[Decimal, Field(ge=1), BeforeValidator(_read_odds), _AsText, _OddsIn]
OddsTaken = Annotated[Odds, _OddsOrStartingPriceIn]
Proportion = Annotated[Decimal, Field(ge=0, le=1), _Number, _AsText, _NumberIn]
Margin = Annotated[Decimal, Field(ge=0, lt=1), _Number, _AsText, _NumberIn]

DecimalText = Annotated[Decimal, _AsText, WithJsonSchema(_DECIMAL_TEXT)]
"""An amount or a price in an outgoing message: always a decimal string."""
ShownOdds = Annotated[
    Decimal,
    PlainSerializer(shown_odds, return_type=str, when_used="json"),
    WithJsonSchema(_DECIMAL_TEXT),
]
"""Odds in an offer or a snapshot. A recurring decimal is cut to six places."""
