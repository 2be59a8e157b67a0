"""When a market's prices and results last changed.

From these, pricing tells whether a bet builder's price is older than a change to one of its parts.
A feed that only repeats a price, to keep it fresh or after a suspension, has not changed it.
"""

from collections.abc import Mapping

from cashout_domain.markets import Selection
from cashout_quote.intake.stored import StoredMarket


def with_change_times(market: StoredMarket, before: StoredMarket | None) -> StoredMarket:
    """Set `priced_at` and `decided_at` on a market that an update has just made."""
    new, old = market.selections, (before.last_selections or before.selections) if before else {}
    says_nothing = not any(each.has_price or each.result for each in new.values())
    market.last_selections = (old or None) if says_nothing else None
    market.priced_at = (before.priced_at or before.as_of) if before else market.as_of
    market.decided_at = before.decided_at if before else None
    if not says_nothing and _has_new_price(new, old):
        market.priced_at = market.as_of
    has_new_result = not says_nothing and _results(new) != _results(old)
    if has_new_result or market.deductions != (before.deductions if before else None):
        market.decided_at = market.as_of
    elif before and not market.decided_at and (market.deductions or _results(old)):
        market.decided_at = before.as_of  # It was stored before migration 0023.
    return market


def _has_new_price(new: Mapping[str, Selection], old: Mapping[str, Selection]) -> bool:
    for name, now in new.items():
        was = old.get(name)
        is_same = was and (was.odds, was.probability) == (now.odds, now.probability)
        if now.has_price and not is_same:
            return True
    return False


def _results(selections: Mapping[str, Selection]) -> object:
    return {name: each.result for name, each in selections.items() if each.result}
