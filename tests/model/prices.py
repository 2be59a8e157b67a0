"""The most that a stake could fetch, from a bet's terms and what the engine may have known."""

from fractions import Fraction
from itertools import product
from typing import NamedTuple

from tests.model.controls import SCOPES
from tests.model.records import seconds
from tests.support import oracle

_DEFAULTS = {"margin": "0.05", "price_tolerance": "0.02"}
_WON = {"won": True, "void_factor": "0", "dead_heat_factor": "1"}


class NoOfferError(Exception):
    """Says why."""


class Limits(NamedTuple):
    value: Fraction
    """What the stake is worth."""
    tolerance: Fraction
    max_amount: Fraction | None


def priced_legs(bet):
    """Each leg and, if the bet is each way, its place."""
    places = [leg.get("place") for leg in bet["legs"]] if bet.get("each_way") else []
    return [*bet["legs"], *places]


def check_no_halt(model, bet, since, paid_at):
    """Nothing that covers the bet may have been halted or held from `since` on."""
    legs = []
    for leg in priced_legs(bet):
        depends_on = model.markets.parts(leg["market_id"], since, paid_at)
        legs += [leg, *depends_on]
        is_open = depends_on and not _may_be_decided(model, bet, leg, since, paid_at)
        for each in [] if "result" in leg else [leg, *(depends_on if is_open else ())]:
            if model.markets.was_halted(
                each["market_id"], each["selection_id"], bet["placed_at"], since, paid_at
            ):
                raise NoOfferError(f"market {each['market_id']} was halted")
    known = {
        leg["market_id"]: model.markets.states(leg["market_id"], paid_at, paid_at) for leg in legs
    }
    groups = [set.intersection(*(set(s.groups) for s in each)) for each in known.values() if each]
    for covered in _covering(bet, known, set().union(*groups)):
        if model.controls.was_held(covered, since, paid_at):
            raise NoOfferError(f"{' '.join(covered)} was held")


def least_delay(model, bet, at):
    """The shortest in-play delay that the engine may have started then."""
    legs = [leg for leg in priced_legs(bet) if not _may_be_decided(model, bet, leg, at, at)]
    delay = max((model.markets.delay(leg["market_id"], at, at) for leg in legs), default=0)
    if len(legs) < len(priced_legs(bet)):  # We cannot tell whose policies counted.
        return delay
    known = {leg["market_id"]: model.markets.states(leg["market_id"], at, at) for leg in legs}
    groups = {group for states in known.values() for state in states for group in state.groups}
    choices = _policy_choices(model, _covering(bet, known, groups), at, at)
    return delay + min(_term(chosen, "extra_delay_seconds", max) or 0 for chosen in choices)


def _may_be_decided(model, bet, leg, since, until):
    def results(each):
        name = each["selection_id"]
        states = model.markets.states(each["market_id"], since, until)
        found = (state.for_leg(name, bet["placed_at"]).selection(name) for state in states)
        return [selection["result"] for selection in found if "result" in selection]

    of_parts = (r for p in model.markets.parts(leg["market_id"], since, until) for r in results(p))
    return "result" in leg or bool(results(leg)) or any(map(_is_lost, of_parts))


def _is_lost(result):
    return not result["won"] and not Fraction(result.get("void_factor", 0))


def limits(model, bet, stake, since, until, due_at):
    """At the best prices and on the best terms that the engine may have had in the period."""
    if not bet.get("eligible", True) or any(
        not leg or leg["odds"] == "SP" for leg in priced_legs(bet)
    ):
        raise NoOfferError("the bet is not eligible")
    open_states = {}

    def usable(each):
        named = each["market_id"], each["selection_id"]
        return list(model.markets.usable_states(*named, bet["placed_at"], since, until, due_at))

    def best(leg):
        if "result" in leg:
            return leg | {"result": _whole(leg["result"])}
        market_id, found = leg["market_id"], []
        depends_on = model.markets.parts(market_id, since, until)
        for state, *of_parts in product(*map(usable, (leg, *depends_on))):
            vector = _as_vector(bet, leg, state)
            if "result" in vector or not depends_on:
                found.append((vector, {market_id: state}))
            elif vector := _with_parts(vector, state, list(zip(depends_on, of_parts, strict=True))):
                ids = [market_id, *(part["market_id"] for part in depends_on)]
                found.append((vector, dict(zip(ids, (state, *of_parts), strict=True))))
        if not found and depends_on and _may_be_decided(model, bet, leg, since, until):
            return _as_decided(model, bet, leg, since, until)
        if not found:
            raise NoOfferError(f"market {market_id} had no price or result to trust")
        found.sort(key=lambda pair: oracle.leg_value(pair[0]), reverse=True)
        if priced := [states for vector, states in found if "result" not in vector]:
            open_states[market_id] = priced[0]
        return found[0][0]

    legs = [
        best(leg) | ({"place": best(leg["place"])} if bet.get("each_way") else {})
        for leg in bet["legs"]
    ]
    if not open_states:
        raise NoOfferError("every leg was decided")
    surely_open = (leg for leg in bet["legs"] if not _may_be_decided(model, bet, leg, since, until))
    _check_unrelated([open_states.get(leg["market_id"], {}) for leg in surely_open])
    known = {market_id: states[market_id] for market_id, states in open_states.items()}
    groups = {group for state in known.values() for group in state.groups}
    choices = _policy_choices(model, _covering(bet, known, groups), since, until)
    if all(map(_is_in_shadow, choices)):
        raise NoOfferError("the bet was in shadow")
    terms = [_terms(chosen, bet["currency"]) for chosen in choices]
    margins, tolerances, caps = zip(*terms, strict=True)
    case = bet | {"legs": legs, "cashout_stake": stake}
    case["placed_seconds_ago"] = max(since - bet["placed_at"], 0)
    case["grace_seconds"] = max(_term(chosen, "grace_seconds", min) or 0 for chosen in choices)
    value = oracle.value(case, min(margins))
    return Limits(value, max(tolerances), None if None in caps else max(caps))


def _with_parts(vector, state, states_of_parts):
    """A bet builder's vector, or None if it has lost or must be priced again."""
    found = [(each, each.selection(part["selection_id"])) for part, each in states_of_parts]
    results = [selection.get("result") for _, selection in found]
    for (each, _), result in zip(found, results, strict=True):
        if not result and state.as_of < each.halted_at <= each.priced_at:
            return None
        is_cut = each.update.get("deductions") or (result and _whole(result) != _WON)
        if (result and _is_lost(result)) or (
            (is_cut or all(results)) and state.priced_at <= each.decided_at
        ):
            return None
    return vector | {"parts": [_as_part(*each) for each in found]}


def _as_part(state, selection):
    result = {"result": _whole(selection["result"])} if "result" in selection else {}
    return {"market": {"delay_seconds": state.update.get("delay_seconds")}} | result


def _as_decided(model, bet, leg, since, until):
    """A bet builder with no price, at its own result if it may have one, and otherwise lost."""
    name = leg["selection_id"]
    states = model.markets.states(leg["market_id"], since, until)
    vectors = [_as_vector(bet, leg, state.for_leg(name, bet["placed_at"])) for state in states]
    lost = leg | {"result": _whole({"won": False})}
    return max((each for each in vectors if "result" in each), key=oracle.leg_value, default=lost)


def _policy_choices(model, covering, since, until):
    choices = product(*(model.controls.policies(each, since, until) for each in covering))
    return [[policy for policy in chosen if policy] for chosen in choices]


def _covering(bet, market_ids, groups):
    return [
        *(("bet", bet["bet_id"]), ("account", bet["account_id"]), ("all", "all")),
        *(("market", market_id) for market_id in market_ids),
        *(("group", group) for group in {*bet.get("groups", ()), *groups}),
    ]


def _check_unrelated(states_by_leg):
    shared = []
    for states in states_by_leg:
        groups = {group for state in states.values() for group in state.groups}
        shared += [*states, *(group for group in groups if group.startswith("event:"))]
    if len(set(shared)) < len(shared):
        raise NoOfferError("two open legs were on one event")


def _is_in_shadow(policies):
    given = [policy for policy in policies if "shadow" in policy]
    first = min(given, key=lambda p: (SCOPES.index(p["scope"]), not p["shadow"]), default={})
    return first.get("shadow", False)


def _terms(policies, currency):
    margin, tolerance = (
        Fraction(_DEFAULTS[name]) if (value := _term(policies, name, safest)) is None else value
        for name, safest in (("margin", max), ("price_tolerance", min))
    )
    caps = [p | {"cap": p.get("max_amount", {}).get(currency)} for p in policies]
    return margin, tolerance, _term(caps, "cap", min)


def _term(policies, name, safest):
    for scope in SCOPES:
        found = [policy.get(name) for policy in policies if policy["scope"] == scope]
        if given := [Fraction(value) for value in found if value is not None]:
            return safest(given)
    return None


def _as_vector(bet, leg, state):
    """The leg in the form of the pricing vectors."""
    update, selection = state.update, state.selection(leg["selection_id"])
    since = (d for d in update.get("deductions", ()) if seconds(d["at"]) > bet["odds_fixed_at"])
    vector = {name: leg.get(name) for name in ("odds", "base_odds", "banker")}
    vector["market"] = {"delay_seconds": update.get("delay_seconds")}
    vector["deductions"] = [deduction["fraction"] for deduction in since]
    if "result" in selection:
        return vector | {"result": _whole(selection["result"])}
    if own := {n: selection[n] for n in ("probability", "probabilities") if n in selection}:
        return vector | own | ({"now": selection["odds"]} if "odds" in selection else {})
    others = [s for s in update["selections"] if s is not selection and "result" not in s]
    winners = {"winners": update["winners"]} if "winners" in update else {}
    prices = {"now": selection["odds"], "others": [s["odds"] for s in others if "odds" in s]}
    return vector | winners | prices


def _whole(result):
    return {"void_factor": "0", "dead_heat_factor": "1", **result}
