"""The pricing formula, worked by listing every line. It imports nothing of the product.

It takes a case in the form of the pricing vectors. Its stake has all the currency's decimal places.
"""

from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from math import floor, prod


def lines_of(case):
    legs, sizes = case["legs"], case.get("system")
    bankers = [leg for leg in legs if leg.get("banker")]
    others = [leg for leg in legs if not leg.get("banker")]
    lines = [[*bankers, *rest] for size in sizes or () for rest in combinations(others, size)]
    lines = lines or [legs]
    return lines + [[leg["place"] for leg in line] for line in lines if case.get("each_way")]


def best_return(case):
    """Of the whole stake, before the cap."""
    lines = lines_of(case)
    return Fraction(case["stake"]) / len(lines) * sum(prod(map(_at_best, line)) for line in lines)


def amount(case):
    """As text, or the cause for there being none."""
    lines, stake = lines_of(case), Fraction(case["stake"])
    open_lines = [line for line in lines if not all("result" in leg for leg in line)]
    if best_return(case) == 0:
        return "bet_lost"
    if not open_lines:
        return "bet_decided"
    per_line = stake / len(lines)
    at_best = per_line * sum(prod(map(_at_best, line)) for line in open_lines)
    won = best_return(case) - at_best
    value = per_line * sum(prod(map(_now, line)) for line in open_lines)
    value *= 1 - Fraction(case["margin"])
    if "max_payout" in case:
        cap = Fraction(case["max_payout"])
        value *= min(1, max(0, cap - won) / at_best) if at_best else 1
        won = min(won, cap)
    part = Fraction(case.get("cashout_stake", stake))
    exact = (won + value) * part / stake - (part if case.get("free_bet") else 0)
    places = len(case["stake"].partition(".")[2])
    minor = floor(exact * 10**places)
    return f"{Decimal(minor).scaleb(-places):f}" if minor > 0 else "below_minimum"


def _odds(text):
    return 1 + Fraction(text) if "/" in text else Fraction(text)


def _taken(leg):
    deducted = min(Fraction(9, 10), sum(map(Fraction, leg.get("deductions", ()))))
    return 1 + (_odds(leg["odds"]) - 1) * (1 - deducted)


def _at_best(leg):
    if not (result := leg.get("result")):
        return _taken(leg)
    void, share = Fraction(result["void_factor"]), Fraction(result["dead_heat_factor"])
    return void + (1 - void) * result["won"] * _taken(leg) * share


def _now(leg):
    if "result" in leg:
        return _at_best(leg)
    odds = _taken(leg)
    if chances := leg.get("probabilities"):
        returns = {
            "win": odds,
            "half_win": (odds + 1) / 2,
            "refund": 1,
            "half_lose": Fraction(1, 2),
        }
        return sum(Fraction(chance) * returns[name] for name, chance in chances.items())
    return odds * Fraction(leg.get("probability") or 1 / _odds(leg["now"]))
