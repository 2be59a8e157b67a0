"""Shows how a cashout's amount was calculated, a step on each line, from its evidence alone."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

from cashout_contracts.evidence import Evidence, MarketEvidence, SelectionEvidence
from cashout_contracts.money import to_minor
from cashout_contracts.odds import shown_odds
from cashout_pricing.evidence import Repricing, price_again, priced_legs
from cashout_pricing.lines import Ratio, times
from cashout_pricing.value import amount_for

_PLACES = 6


def calculation(evidence: Evidence) -> Iterator[str]:
    repricing = price_again(evidence) if evidence.current_amount is not None else None
    legs = len(evidence.legs)
    for number, leg in enumerate(priced_legs(evidence)):
        is_banker = evidence.legs[number % legs].banker
        name = f"{'leg' if number < legs else 'place'} {number % legs + 1}"
        value = (
            f": worth {_shown(repricing.valuation.legs[number])} times its stake"
            if repricing
            else ""
        )
        yield f"{name}{' (banker)' if is_banker else ''}: {_leg(leg)}{value}"
        for part in leg.parts or ():
            yield f"  depends on {part.selection_id} in {part.market_id}, {_state(part)}"
    yield f"margin {evidence.margin:f}, from {_source(evidence, 'margin')}"
    if evidence.overround:
        yield f"overround: {evidence.overround}, from {_source(evidence, 'overround')}"
    if evidence.max_amount is not None:
        yield f"largest amount {evidence.max_amount:f}, from {_source(evidence, 'max_amount')}"
    if "extra_delay_seconds" in (evidence.policies or {}):
        yield f"extra in-play delay from {_source(evidence, 'extra_delay_seconds')}"
    if repricing:
        yield from _sum(evidence, repricing)
        yield _acceptance(evidence, repricing)


def _leg(leg: MarketEvidence) -> str:
    parts = [f"{leg.selection_id} in {leg.market_id}, taken at {shown_odds(leg.odds)}"]
    if leg.base_odds:
        parts.append(f"priced at {shown_odds(leg.base_odds)} without its boost")
    if leg.deduction:
        parts.append(f"less a deduction of {leg.deduction:f}")
    return ", ".join([*parts, _state(leg)])


def _state(leg: SelectionEvidence) -> str:
    parts = []
    if result := leg.result:
        parts.append("won" if result.won else "lost")
        if result.void_factor:
            parts.append(f"with {result.void_factor:f} void")
        if result.dead_heat_factor != 1:
            parts.append(f"with a dead heat factor of {result.dead_heat_factor:f}")
    elif leg.probabilities:
        chances = (f"{name} {p:f}" for name, p in leg.probabilities if p or name == "win")
        parts.append(f"probability of {', '.join(chances)}")
    else:
        parts.append(f"now {shown_odds(leg.current_odds)}" if leg.current_odds else "no price")
    if isinstance(leg, MarketEvidence) and leg.chance is not None:
        parts.append(f"a chance of {leg.chance.normalize():f} without the overround")
    if isinstance(leg, MarketEvidence) and leg.unmeasured:
        parts.append("with an overround that could not be measured")
    if leg.doubt and leg.doubt_since:
        since = leg.doubt_since.isoformat(" ", "milliseconds")
        parts.append(f"in doubt since {since} ({leg.doubt})")
    if leg.as_of is None:
        return f"{', '.join(parts)} (no update of the market)"
    as_of = leg.as_of.isoformat(" ", "milliseconds")
    if leg.vouched_at:
        as_of += f", heartbeat at {leg.vouched_at.isoformat(' ', 'milliseconds')}"
    return f"{', '.join(parts)} ({leg.status}, sequence {leg.sequence}, as of {as_of})"


def _sum(evidence: Evidence, repricing: Repricing) -> Iterator[str]:
    steps, stake = repricing.valuation, evidence.stake.as_integer_ratio()
    if evidence.system:
        yield f"lines of {', '.join(map(str, evidence.system))} legs, and any bankers"
    if evidence.each_way:
        yield "half the stake is on the legs, and half on their places"

    def of_stake(ratio: Ratio) -> str:
        return _shown(times(stake, ratio))

    decided, open_lines = of_stake(steps.decided_lines), of_stake(steps.open_lines)
    yield f"on the whole stake, decided lines return {decided} and open ones are worth {open_lines}"
    if sum(bool(leg.unmeasured) for leg in priced_legs(evidence)) > 1:
        open_lines = of_stake(steps.after_margin)
        yield f"the margin on each unmeasured leg, and on every open line, leaves {open_lines}"
    else:
        open_lines += f" × (1 − {evidence.margin:f})"
    if (cap := evidence.max_payout) is not None:
        share = _shown(steps.capped_share)
        yield f"the cap of {cap:f} leaves room for {share} of the open lines' best return"
        decided, open_lines = f"min({decided}, {cap:f})", f"{open_lines} × {share}"
    formula = f"{decided} + {open_lines}"
    if evidence.free_bet and evidence.formula == 1:
        formula += f" − {evidence.stake:f} for a free bet"
    elif evidence.free_bet:
        of_decided, of_open = map(of_stake, steps.free_stakes)
        yield f"a free bet keeps no stake: {of_decided} on decided lines, {of_open} on open ones"
        formula = f"max(0, {decided} − {of_decided}) + max(0, {open_lines} − {of_open})"
    if evidence.grace_seconds:
        source = _source(evidence, "grace_seconds")
        yield f"the bet is in its grace period of {evidence.grace_seconds:g} s, from {source}"
        formula = f"max({formula}, {min(evidence.stake, cap or evidence.stake):f})"
    whole, current = of_stake(steps.total), repricing.bet.money(repricing.current_minor)
    yield f"the whole stake of {evidence.stake:f} is worth {formula} = {whole}"
    yield f"{whole} × {evidence.cashout_stake:f} ÷ {evidence.stake:f}, rounded down, is {current:f}"


def _acceptance(evidence: Evidence, repricing: Repricing) -> str:
    terms = [
        f"quoted {evidence.quoted_amount:f}",
        f"accept {evidence.accept}",
        f"tolerance {evidence.price_tolerance:f} from {_source(evidence, 'price_tolerance')}",
    ]
    stake_minor = to_minor(evidence.cashout_stake, repricing.bet.exponent)
    if evidence.formula > 1:
        if decided_minor := amount_for(stake_minor, repricing.valuation.decided_part):
            terms.append(f"with none on the decided {repricing.bet.money(decided_minor):f}")
        best = repricing.bet.money(amount_for(stake_minor, repricing.valuation.at_best()))
        if best < evidence.quoted_amount:
            terms.append(f"but the stake can return at most {best:f}")
    if evidence.min_amount:
        terms.append(f"at least {evidence.min_amount:f}")
    if evidence.at_most:
        terms.append(f"a stop-loss at {evidence.at_most:f} or less")
        if repricing.bet.money(repricing.current_minor) > evidence.at_most:
            return f"{', '.join(terms)}: the price has recovered"
    if repricing.accepted_minor is None:
        return f"{', '.join(terms)}: the price has fallen too far"
    return f"{', '.join(terms)}: the amount is {repricing.bet.money(repricing.accepted_minor):f}"


def _source(evidence: Evidence, term: str) -> str:
    policy = (evidence.policies or {}).get(term)
    return (
        f"policy {policy.scope}:{policy.id}, sequence {policy.sequence}"
        if policy
        else "the settings"
    )


def _shown(ratio: Ratio) -> str:
    """Format a ratio to six decimal places. An ellipsis shows that more digits follow."""
    whole, rest = divmod(Fraction(*ratio) * 10**_PLACES, 1)
    text = f"{Decimal(f'{whole}e-{_PLACES}'):f}"
    return f"{text}..." if rest else text.rstrip("0").removesuffix(".")
