"""The pricing formula, worked by listing every line. It imports nothing of the product.

It takes a case in the form of the pricing vectors. Its stake has all the currency's decimal places.
"""

from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from math import ceil, floor, prod

_LOST_BY_A_PART = {"won": False, "void_factor": "0", "dead_heat_factor": "1"}


def lines_of(case):
    legs, sizes = list(map(_after_parts, case["legs"])), case.get("system")
    bankers = [leg for leg in legs if leg.get("banker")]
    others = [leg for leg in legs if not leg.get("banker")]
    lines = [[*bankers, *rest] for size in sizes or () for rest in combinations(others, size)]
    lines = lines or [legs]
    return lines + [[leg["place"] for leg in line] for line in lines if case.get("each_way")]


def _after_parts(leg):
    """A bet builder is lost with any of its parts."""
    place = {"place": _after_parts(leg["place"])} if leg.get("place") else {}
    lost = {"result": _LOST_BY_A_PART} if "result" not in leg and _has_a_lost_part(leg) else {}
    return leg | place | lost


def _has_a_lost_part(leg):
    results = [part["result"] for part in leg.get("parts", ()) if "result" in part]
    return any(not each["won"] and not Fraction(each["void_factor"]) for each in results)


def best_return(case):
    """Of the whole stake, before the cap."""
    lines = lines_of(case)
    return Fraction(case["stake"]) / len(lines) * sum(prod(map(_at_best, line)) for line in lines)


def amount(case):
    """As text, or the cause for there being none."""
    if best_return(case) == 0:
        return "bet_lost"
    if not (open_legs := [leg for line in lines_of(case) for leg in line if "result" not in leg]):
        return "bet_decided"
    if not all(map(_has_price, open_legs)) or any(map(_is_impossible, _priced_legs(case))):
        return "price_missing"
    if any(map(_is_outdated, open_legs)) or any(map(_is_contradicted, _priced_legs(case))):
        return "price_missing"
    places = len(case["stake"].partition(".")[2])
    minor = floor(value(case, Fraction(case["margin"])) * 10**places)
    return f"{Decimal(minor).scaleb(-places):f}" if minor > 0 else "below_minimum"


def value(case, margin):
    """Of the stake that is cashed out, not rounded."""
    lines, stake = lines_of(case), Fraction(case["stake"])
    per_line = stake / len(lines)
    decided_lines = [line for line in lines if all("result" in leg for leg in line)]
    open_lines = [line for line in lines if not all("result" in leg for leg in line)]
    won = per_line * sum(prod(map(_at_best, line)) for line in decided_lines)
    worth = per_line * sum(
        prod(map(leg_value, line)) * (1 - margin) ** max(1, sum(map(_is_unmeasured, line)))
        for line in open_lines
    )
    if "max_payout" in case:
        cap, at_best = Fraction(case["max_payout"]), best_return(case) - won
        worth *= min(1, max(0, cap - won) / at_best) if at_best else 1
        won = min(won, cap)
    if case.get("free_bet"):
        won = max(0, won - per_line * sum(all(map(_at_best, line)) for line in decided_lines))
        worth = max(0, worth - per_line * sum(all(map(_at_best, line)) for line in open_lines))
    least = min(stake, Fraction(case.get("max_payout", stake))) if _is_in_grace(case) else 0
    return max(won + worth, least) * Fraction(case.get("cashout_stake", stake)) / stake


def _is_in_grace(case):
    is_new = case.get("placed_seconds_ago", 0) < case.get("grace_seconds", 0)
    return is_new and not case.get("free_bet") and all(map(_is_no_worse, _priced_legs(case)))


def _is_no_worse(leg):
    for each in (leg, *leg.get("parts", ())):
        if "result" in each or each.get("market", {}).get("delay_seconds"):
            return False
    if "now" in leg and _odds(leg["now"]) > 1:
        is_plausible = not _has_own_chance(leg) or leg_value(leg) >= Fraction(3, 4)
        return is_plausible and _odds(leg["now"]) * 100 <= ceil(_taken(leg) * 100)
    return leg_value(leg) >= 1


def _is_outdated(leg):
    """A vector's builder was priced before its parts' results."""
    results = [part.get("result") for part in leg.get("parts", ())]
    is_cut = any(each and _at_best({"odds": "2", "result": each}) < 2 for each in results)
    return is_cut or (bool(results) and all(results))


def _is_contradicted(leg):
    result = leg.get("result")
    return (
        result and result["won"] and Fraction(result["void_factor"]) < 1 and _has_a_lost_part(leg)
    )


def _priced_legs(case):
    return [leg for line in lines_of(case) for leg in line]


def _has_own_chance(leg):
    return "probability" in leg or "probabilities" in leg


def _has_price(leg):
    return _has_own_chance(leg) or _odds(leg["now"]) > 1


def _odds_in_book(leg):
    """A builder that is lost by a part has no result in its own market yet, so it still counts."""
    own = [leg["now"]] if leg.get("result", _LOST_BY_A_PART) is _LOST_BY_A_PART else []
    return [_odds(each) for each in [*own, *leg["others"]]]


def _book(leg):
    """Its sum, and how many winners it has. That is 0 if they are not known."""
    total = sum(1 / each for each in _odds_in_book(leg))
    return total, leg.get("winners", 1 if Fraction(98, 100) <= total < 2 else 0)


def _is_impossible(leg):
    if "others" not in leg:
        return False
    total, winners = _book(leg)
    count = len(leg["others"]) + 1
    all_but_certain = winners + Fraction(9, 10) * (count - winners)
    are_winners_certain = _odds_in_book(leg).count(1) >= winners
    is_too_large = total >= min(2 * winners, all_but_certain)
    return 0 < winners < total and (is_too_large or are_winners_certain)


def _is_unmeasured(leg):
    if "result" in leg or _has_own_chance(leg) or "others" not in leg:
        return False
    total, winners = _book(leg)
    return not winners or total < winners * Fraction(98, 100)


def _chance(leg):
    implied = 1 / _odds(leg["now"])
    if "others" not in leg or _is_unmeasured(leg) or _book(leg)[0] <= _book(leg)[1]:
        return implied
    return power_method([leg["now"], *leg["others"]], _book(leg)[1])[0]


def power_method(odds, winners=1):
    """The chances of a whole market. The power is found by bisection."""
    implied, low, high = [float(1 / _odds(each)) for each in odds], 0.5, 1e6
    for _ in range(80):
        power = (low + high) / 2
        low, high = (power, high) if sum(p**power for p in implied) > winners else (low, power)
    return [round(Fraction(each**power), 12) for each in implied]


def _odds(text):
    return 1 + Fraction(text) if "/" in text else Fraction(text)


def _taken(leg):
    deducted = min(Fraction(9, 10), sum(map(Fraction, leg.get("deductions", ()))))
    return 1 + (_odds(leg.get("base_odds") or leg["odds"]) - 1) * (1 - deducted)


def _at_best(leg):
    if not (result := leg.get("result")):
        return _taken(leg)
    void, share = Fraction(result["void_factor"]), Fraction(result["dead_heat_factor"])
    return void + (1 - void) * result["won"] * _taken(leg) * share


def leg_value(leg):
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
    return odds * Fraction(leg.get("probability") or _chance(leg))
