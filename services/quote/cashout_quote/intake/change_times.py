"""When a market's results and a bet builder's prices last changed.

From these, pricing tells whether a builder was priced after one of its parts was void. A feed that
only repeats the old price, to keep it fresh, has not priced it again.
"""

from cashout_quote.intake.stored import StoredMarket


def with_change_times(market: StoredMarket, before: StoredMarket | None) -> StoredMarket:
    """Set `decided_at` and `priced_at` on a market that an update has just made."""
    market.decided_at = market.priced_at = None
    if outcomes := _outcomes(market):
        market.decided_at = market.as_of
        if before and outcomes == _outcomes(before):
            market.decided_at = before.decided_at or before.as_of
    if market.depends_on:
        market.priced_at = market.as_of
        if before and _prices(market) == _prices(before):
            market.priced_at = before.priced_at or before.as_of
    return market


def _outcomes(market: StoredMarket) -> set[object]:
    results = ((name, each.result) for name, each in market.selections.items() if each.result)
    return {*results, *(market.deductions or ())}


def _prices(market: StoredMarket) -> object:
    return {name: (each.odds, each.probability) for name, each in market.selections.items()}
