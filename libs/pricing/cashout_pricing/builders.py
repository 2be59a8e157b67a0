"""What a bet builder takes on from its parts. Its price is always its own market's."""

from collections.abc import Iterator

from cashout_contracts.reasons import Cause
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import Market, MarketSnapshot, Part, Result
from cashout_pricing.doubt import cause_for_result, cause_for_selection
from cashout_pricing.legs import has_lost, is_voided, parts_of, selection_state
from cashout_pricing.terms import Terms


def causes_from_parts(
    bet: Bet, leg: Leg, snapshot: MarketSnapshot, terms: Terms
) -> Iterator[Cause | None]:
    """For a leg on a bet builder, each reason that its parts give for making no offer."""
    parts = parts_of(leg, snapshot)
    lost = [part for part in parts if has_lost(bet, part, snapshot)]
    if isinstance(own := selection_state(bet, leg, snapshot), Result):
        if lost and own.won and own.void_factor < 1:  # One of the two results is wrong.
            yield Cause.PRICE_MISSING
        return
    for part in lost or parts:
        yield _cause_for_part(bet, part, snapshot, terms)
    if lost:
        return
    builder = snapshot.markets[leg.market_id]
    if _needs_new_price(bet, builder, snapshot):
        yield Cause.PRICE_MISSING
    if any(_needs_update(builder, part, snapshot) for part in open_parts(bet, leg, snapshot)):
        yield Cause.PRICE_STALE


def open_parts(bet: Bet, leg: Leg, snapshot: MarketSnapshot) -> list[Part]:
    parts = parts_of(leg, snapshot)
    return [part for part in parts if not isinstance(selection_state(bet, part, snapshot), Result)]


def _cause_for_part(bet: Bet, part: Part, snapshot: MarketSnapshot, terms: Terms) -> Cause | None:
    if (market := snapshot.markets.get(part.market_id)) is None:
        return Cause.MARKET_UNKNOWN
    # We do not follow a part's own parts. And a builder's one price cannot be right both for the
    # bets that a period of `voids` covers and for the rest.
    if market.depends_on or is_voided(bet, market):
        return cause_for_result(market, snapshot, terms) or Cause.PRICE_MISSING
    return cause_for_selection(market, part.selection_id, snapshot, terms)


def _needs_new_price(bet: Bet, builder: Market, snapshot: MarketSnapshot) -> bool:
    """Whether its price is from before a part was void or cut, or before its last part won."""
    parts = [part for part in builder.depends_on or () if part.market_id in snapshot.markets]
    states = [selection_state(bet, part, snapshot) for part in parts]
    all_decided = all(isinstance(state, Result) for state in states)
    for part, state in zip(parts, states, strict=True):
        market = snapshot.markets[part.market_id]
        is_cut = market.deductions or (isinstance(state, Result) and not state.is_full_win)
        is_newer = (market.decided_at or market.as_of) >= (builder.priced_at or builder.as_of)
        if is_newer and (is_cut or all_decided):
            return True
    return False


def _needs_update(builder: Market, part: Part, snapshot: MarketSnapshot) -> bool:
    """Whether the builder has had no update since something happened on an open part's market.

    That is the start of play, a change of its results, or a halt after which its prices moved.
    A heartbeat does not count, because a feed may price its builders only now and then.
    """
    if (market := snapshot.markets.get(part.market_id)) is None:
        return False
    halts = market.halted, (market.inactive or {}).get(part.selection_id)
    times = [h.as_of for h in halts if h and h.as_of <= (market.priced_at or h.as_of)]
    times += filter(None, [market.decided_at])
    if market.delay_seconds:
        times += [at for at in (builder.starts_at, market.starts_at) if at and at <= snapshot.now]
    return any(builder.as_of < at for at in times)
