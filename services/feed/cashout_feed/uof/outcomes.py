"""Reads the price or the result of one outcome. A `FeedError` says why it cannot be used."""

from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, NamedTuple
from xml.etree.ElementTree import Element

from pydantic import Field, TypeAdapter, ValidationError

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Amount, Proportion
from cashout_contracts.markets import Result, check_sent_result
from cashout_feed.common.changes import FeedError
from cashout_feed.uof.documents import number, required_number

_PARTS = ("win", "half_win", "refund", "half_lose", "lose")
_PART_ATTRIBUTES = {f"{part}_probabilities": part for part in _PARTS}
_SUM_TOLERANCE = Fraction(1, 10_000)
_PROBABILITY = TypeAdapter[Decimal](Proportion)
_DECIMAL_ODDS = TypeAdapter[Decimal](Annotated[Amount, Field(ge=1)])


class Price(NamedTuple):
    """An outcome's price. It is kept as text, which takes less memory than numbers would."""

    odds: str | None = None
    probability: str | None = None
    probabilities: dict[str, str] | None = None
    active: bool | None = None


NO_PRICE = Price()
"""Stands for a price that could not be read, or that was withdrawn."""


def read_price(outcome: Element) -> Price:
    active = None if number(outcome, "active") in (None, 1) else False
    odds = _decimal(outcome, "odds", _DECIMAL_ODDS)
    if _PART_ATTRIBUTES.keys().isdisjoint(outcome.attrib):
        return Price(odds, _decimal(outcome, "probabilities", _PROBABILITY), None, active)
    return Price(odds, None, _read_parts(outcome), active)


def with_omitted_probabilities(prices: dict[str, Price]) -> dict[str, Price]:
    """Sportradar leaves out a tiny probability. Use 0 then, as 1 ÷ odds would be far too high."""
    if not any(price.probability for price in prices.values()):
        return prices
    return {
        id_: price._replace(probability="0")
        if price is not NO_PRICE and not (price.probability or price.probabilities)
        else price
        for id_, price in prices.items()
    }


def read_result(outcome: Element) -> Result | None:
    """Return the outcome's result, or None if it is undecided."""
    if (result := required_number(outcome, "result")) not in (0, 1):
        return None
    return _result(result == 1, outcome.get("void_factor"), outcome.get("dead_heat_factor"))


@lru_cache(maxsize=256)  # Outcomes share the few results that there are.
def _result(won: bool, void_factor: str | None, dead_heat_factor: str | None) -> Result:
    factors = {"void_factor": void_factor, "dead_heat_factor": dead_heat_factor}
    try:
        check_sent_result(result := Result.model_validate({"won": won, **factors}), "result")
    except (ValidationError, InvalidMessageError):
        raise FeedError("has a void_factor or a dead_heat_factor that cannot be used") from None
    return result


def _read_parts(outcome: Element) -> dict[str, str]:
    """How these relate to `probabilities` is not documented, so they are used only if complete."""
    parts = {
        part: _decimal(outcome, name, _PROBABILITY) or "0"
        for name, part in _PART_ATTRIBUTES.items()
    }
    lose = Fraction(parts.pop("lose"))
    others = sum(map(Fraction, parts.values()))
    if others > 1 or abs(others + lose - 1) > _SUM_TOLERANCE:
        raise FeedError("has win, lose and refund probabilities that do not add up to 1")
    return parts


def _decimal(outcome: Element, name: str, kind: TypeAdapter[Decimal]) -> str | None:
    if (text := outcome.get(name)) is None:
        return None
    try:
        return f"{kind.validate_python(text):f}"
    except ValidationError:
        raise FeedError(f"has {name} that cannot be used: {text[:40]!r}") from None
