"""Bets and snapshots for the pure pricing code, written the way the pricing vectors are.

A leg is `{"odds": "4.00", "now": "2.00"}`, with the other fields of contracts/vectors/README.md
where it has them.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from pydantic import TypeAdapter

from cashout_contracts.fields import Odds
from cashout_contracts.markets import MarketStatus, Probabilities
from cashout_contracts.money import exponent_of, to_minor
from cashout_contracts.reasons import Cause
from cashout_domain.bets import Bet, Leg
from cashout_domain.book import set_chances
from cashout_domain.markets import Book, Deduction, Market, MarketSnapshot, Part, Result, Selection
from cashout_domain.policies import Policy
from cashout_pricing.price import price
from cashout_pricing.terms import Terms

NOW = datetime(2026, 12, 25, 12, tzinfo=UTC)
PLACED_AT = NOW - timedelta(hours=1)

_POLICY_TERMS = ("grace_seconds", "extra_delay_seconds")
_odds = TypeAdapter(Odds).validate_python


def bet_and_snapshot(legs, stake_minor=1000, **bet_fields):
    """Leg n is on `home` in market `m{n}`, and its place in `p{n}`. Its parts are in `m{n}.0` on.

    A leg's `market` entry overrides that market's fields.
    """
    defaults = {"bet_id": "b1", "account_id": "a1", "currency": "EUR", "exponent": 2}
    bet = Bet(
        **defaults | {"placed_at": PLACED_AT} | bet_fields,
        stake_minor=stake_minor,
        legs=tuple(_leg(f"m{n}", leg) for n, leg in enumerate(legs)),
    )
    parts = {f"m{n}": leg for n, leg in enumerate(legs)}
    parts |= {f"p{n}": leg["place"] for n, leg in enumerate(legs) if "place" in leg}
    parts |= {
        f"{name}.{n}": part
        for name, leg in parts.items()
        for n, part in enumerate(leg.get("parts", ()))
    }
    markets = {name: _market(name, leg) for name, leg in parts.items() if not leg.get("unknown")}
    return bet, MarketSnapshot(NOW, markets)


def from_vector(case):
    """The arguments of `price` for a vector."""
    exponent = exponent_of(case["currency"])

    def minor(name):
        return to_minor(Decimal(case[name]), exponent) if name in case else None

    bet, snapshot = bet_and_snapshot(
        case["legs"],
        minor("stake"),
        currency=case["currency"],
        exponent=exponent,
        system=tuple(case.get("system", ())),
        max_payout_minor=minor("max_payout"),
        each_way=case.get("each_way", False),
        free_bet=case.get("free_bet", False),
        placed_at=NOW - timedelta(seconds=case.get("placed_seconds_ago", 3600)),
    )
    if terms := {name: case[name] for name in _POLICY_TERMS if name in case}:
        snapshot = replace(snapshot, policies={("all", "all"): Policy("all", "all", 1, **terms)})
    stake_minor = minor("cashout_stake") or bet.stake_minor
    return bet, stake_minor, snapshot, Terms(margin=Decimal(case["margin"]))


def offered(case):
    """A vector's amount as text, or the cause for there being none."""
    bet, *rest = from_vector(case)
    found = price(bet, *rest)
    return found if isinstance(found, Cause) else f"{bet.money(found.amount_minor):f}"


def stored_market(market_id, home, **fields):
    defaults = {
        "sequence": 1,
        "as_of": NOW,
        "status": MarketStatus.OPEN,
        "delay_seconds": 0,
        "groups": (),
        "selections": {"home": home},
        "book": Book.FAIR,
        "starts_at": NOW + timedelta(days=1),
    }
    return Market(market_id, **defaults | fields)


def _leg(market_id, leg):
    place = _leg(f"p{market_id[1:]}", leg["place"]) if "place" in leg else None
    if leg["odds"] == "SP":
        return Leg(market_id, "home", Decimal(1), starting_price=True, place=place)
    base_odds = _odds(leg["base_odds"]) if "base_odds" in leg else None
    more = {"banker": leg.get("banker") or None, "place": place, "base_odds": base_odds}
    return Leg(market_id, "home", _odds(leg["odds"]), **more)


def _market(market_id, leg):
    deductions = tuple(Deduction(NOW, Decimal(each)) for each in leg.get("deductions", ()))
    parts = tuple(Part(f"{market_id}.{n}", "home") for n in range(len(leg.get("parts", ()))))
    fields = {"deductions": deductions, "depends_on": parts or None} | leg.get("market", {})
    if "others" not in leg:
        return stored_market(market_id, _selection(leg), **fields)
    others = {f"other-{n}": Selection(_odds(odds)) for n, odds in enumerate(leg["others"])}
    fields |= {"selections": {"home": _selection(leg), **others}, "winners": leg.get("winners")}
    set_chances(market := stored_market(market_id, None, **fields))
    return market


def _selection(leg):
    odds = _odds(leg["now"]) if "now" in leg else None
    result = leg.get("result")
    if result:
        result = Result(**{k: v if k == "won" else Decimal(v) for k, v in result.items()})
    if "probabilities" in leg:
        return Selection.of(odds, Probabilities(**leg["probabilities"]), result)
    return Selection(odds, Decimal(leg["probability"]) if "probability" in leg else None, result)
