"""The most that a stake could fetch, from a bet's terms and what the engine may have known."""

from fractions import Fraction
from itertools import product
from typing import NamedTuple

from tests.model.controls import SCOPES
from tests.model.records import seconds
from tests.support import oracle

_DEFAULTS = {"margin": "0.05", "price_tolerance": "0.02"}


class NoOfferError(Exception):
    """Says why."""


class Limits(NamedTuple):
    value: Fraction
    """What the stake is worth."""
    tolerance: Fraction
    max_amount: Fraction | None


def parts(bet):
    """Each leg and, if the bet is each way, its place."""
    places = [leg.get("place") for leg in bet["legs"]] if bet.get("each_way") else []
    return [*bet["legs"], *places]


def check_no_halt(model, bet, since, paid_at):
    """Nothing that covers the bet may have been halted or held from `since` on."""
    legs = parts(bet)
    for leg in (leg for leg in legs if "result" not in leg):
        if model.markets.was_halted(
            leg["market_id"], leg["selection_id"], bet["placed_at"], since, paid_at
        ):
            raise NoOfferError(f"market {leg['market_id']} was halted")
    known = {
        leg["market_id"]: model.markets.states(leg["market_id"], paid_at, paid_at) for leg in legs
    }
    groups = [set.intersection(*(set(s.groups) for s in each)) for each in known.values() if each]
    for covered in _covering(bet, known, set().union(*groups)):
        if model.controls.was_held(covered, since, paid_at):
            raise NoOfferError(f"{' '.join(covered)} was held")


def limits(model, bet, stake, since, until, due_at):
    """At the best prices and on the best terms that the engine may have had in the period."""
    if not bet.get("eligible", True) or any(not leg or leg["odds"] == "SP" for leg in parts(bet)):
        raise NoOfferError("the bet is not eligible")
    open_states = {}

    def best(leg):
        if "result" in leg:
            return leg | {"result": _whole(leg["result"])}
        market_id, name = leg["market_id"], leg["selection_id"]
        states = model.markets.usable_states(
            market_id, name, bet["placed_at"], since, until, due_at
        )
        if not (found := [(_as_vector(bet, leg, state), state) for state in states]):
            raise NoOfferError(f"market {market_id} had no price or result to trust")
        found.sort(key=lambda pair: oracle.leg_value(pair[0]), reverse=True)
        if priced := [state for vector, state in found if "result" not in vector]:
            open_states[market_id] = priced[0]
        return found[0][0]

    legs = [
        best(leg) | ({"place": best(leg["place"])} if bet.get("each_way") else {})
        for leg in bet["legs"]
    ]
    _check_unrelated(bet, open_states)
    groups = {group for state in open_states.values() for group in state.groups}
    covering = _covering(bet, open_states, groups)
    choices = product(*(model.controls.policies(each, since, until) for each in covering))
    choices = [[policy for policy in chosen if policy] for chosen in choices]
    if all(map(_is_in_shadow, choices)):
        raise NoOfferError("the bet was in shadow")
    terms = [_terms(chosen, bet["currency"]) for chosen in choices]
    margins, tolerances, caps = zip(*terms, strict=True)
    value = oracle.value(bet | {"legs": legs, "cashout_stake": stake}, min(margins))
    return Limits(value, max(tolerances), None if None in caps else max(caps))


def _covering(bet, market_ids, groups):
    return [
        *(("bet", bet["bet_id"]), ("account", bet["account_id"]), ("all", "all")),
        *(("market", market_id) for market_id in market_ids),
        *(("group", group) for group in {*bet.get("groups", ()), *groups}),
    ]


def _check_unrelated(bet, open_states):
    if not open_states:
        raise NoOfferError("every leg was decided")
    states = [open_states.get(leg["market_id"]) for leg in bet["legs"]]
    events = [g for state in states if state for g in set(state.groups) if g.startswith("event:")]
    if len(set(events)) < len(events):
        raise NoOfferError("two open legs were on one event")


def _is_in_shadow(policies):
    given = [policy for policy in policies if "shadow" in policy]
    first = min(given, key=lambda p: (SCOPES.index(p["scope"]), not p["shadow"]), default={})
    return first.get("shadow", False)


def _terms(policies, currency):
    def term(read, safest):
        for scope in SCOPES:
            found = [read(policy) for policy in policies if policy["scope"] == scope]
            if given := [Fraction(value) for value in found if value is not None]:
                return safest(given)
        return None

    margin, tolerance = (
        Fraction(_DEFAULTS[name]) if value is None else value
        for name, value in (
            ("margin", term(lambda policy: policy.get("margin"), max)),
            ("price_tolerance", term(lambda policy: policy.get("price_tolerance"), min)),
        )
    )
    return margin, tolerance, term(lambda policy: policy.get("max_amount", {}).get(currency), min)


def _as_vector(bet, leg, state):
    """The leg in the form of the pricing vectors."""
    update, selection = state.update, state.selection(leg["selection_id"])
    since = (d for d in update.get("deductions", ()) if seconds(d["at"]) > bet["odds_fixed_at"])
    vector = {"odds": leg["odds"], "banker": leg.get("banker")}
    vector["deductions"] = [deduction["fraction"] for deduction in since]
    if "result" in selection:
        return vector | {"result": _whole(selection["result"])}
    if own := {n: selection[n] for n in ("probability", "probabilities") if n in selection}:
        return vector | own
    others = [s for s in update["selections"] if s is not selection and "result" not in s]
    winners = {"winners": update["winners"]} if "winners" in update else {}
    prices = {"now": selection["odds"], "others": [s["odds"] for s in others if "odds" in s]}
    return vector | winners | prices


def _whole(result):
    return {"void_factor": "0", "dead_heat_factor": "1", **result}
