"""Reads the prices and the results of a market's outcomes."""

from decimal import Decimal, DecimalException
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from cashout_feed.uof.documents import number, required

Result = dict[str, Any]
"""The fields of a `Result` message."""

VOID: Result = {"won": False, "void_factor": "1"}

_PARTS = ("win", "half_win", "refund", "half_lose")
_SUM_TOLERANCE = Decimal("0.0001")


class Price(NamedTuple):
    """An outcome's price. It is kept as text, which takes less memory than numbers would."""

    odds: str | None = None
    probability: str | None = None
    probabilities: dict[str, str] | None = None
    active: bool | None = None


def read_prices(market: Element) -> dict[str, Price]:
    outcomes = market.findall("{*}outcome")
    # Sportradar leaves out a tiny probability. Use 0 then, since 1 ÷ odds would be far too high.
    missing = "0" if any("probabilities" in outcome.attrib for outcome in outcomes) else None
    return {required(outcome, "id"): _price(outcome, missing) for outcome in outcomes}


def read_results(market: Element) -> dict[str, Result | None]:
    """Return each outcome's result, or None for one that is undecided."""
    return {required(outcome, "id"): _result(outcome) for outcome in market.iterfind("{*}outcome")}


def _price(outcome: Element, missing_probability: str | None) -> Price:
    odds, active = outcome.get("odds"), None if number(outcome, "active") in (None, 1) else False
    parts = {part: outcome.get(f"{part}_probabilities", "") for part in (*_PARTS, "lose")}
    if not any(parts.values()):
        return Price(odds, outcome.get("probabilities", missing_probability), None, active)
    # How these relate to `probabilities` is not documented, so they are used only if complete.
    if not _add_up_to_one(list(parts.values())):
        return Price(active=active)
    return Price(odds, None, {part: parts[part] or "0" for part in _PARTS}, active)


def _add_up_to_one(parts: list[str]) -> bool:
    try:
        return abs(sum((Decimal(part or 0) for part in parts), Decimal(-1))) <= _SUM_TOLERANCE
    except DecimalException:
        return False


def _result(outcome: Element) -> Result | None:
    if (result := number(outcome, "result")) not in (0, 1):
        return None
    factors = ("void_factor", "dead_heat_factor")
    return {"won": result == 1} | {f: outcome.attrib[f] for f in factors if f in outcome.attrib}
