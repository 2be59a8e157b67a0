"""Reads one page of a search, for both the gateway's route and `cashout reverse`."""

import asyncio
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from cashout_contracts.console import PaidCashout
from cashout_contracts.controls import EVERYTHING, Scope
from cashout_contracts.markets import MarketStatus
from cashout_domain.events import event_id
from cashout_domain.markets import Market, MarketSnapshot
from cashout_pricing.doubt import cause_for_selection
from cashout_pricing.terms import Terms
from cashout_reversals.preview import read_bet_cashouts
from cashout_reversals.search import Covered, Position, Search, read_covered, read_entries
from cashout_store import views
from cashout_store.database import Connection, require_standby

_MARKETS_CHECKED = 500
_BETS_BETWEEN_PAUSES = 20


class Found(NamedTuple):
    cashouts: list[PaidCashout]
    next_after: Position | None
    """A page can be short, or empty, and still have a next one."""
    is_known: bool
    """Whether any market or bet has the search's id."""
    is_offering: bool
    """Whether a market of the search still gives offers. Only the first page checks this."""


async def read_page(
    transaction: AbstractAsyncContextManager[Connection],
    search: Search,
    actor: str,
    terms: Terms,
    *,
    after: Position | None,
    limit: int,
) -> Found:
    """The transaction must be a snapshot with `SEARCH_SETTINGS`. It ends before the sums begin."""
    async with transaction as connection:
        covered = await read_covered(connection, search)
        entries = await read_entries(connection, search, covered, after, limit)
        bets = await read_bet_cashouts(connection, {each.bet_id for each in entries.positions})
        is_offering = after is None and await _is_any_offering(connection, covered, terms)
        # If a failover lost a cashout, its id would go to the bet's next event.
        await require_standby(connection)

    shown: dict[str, PaidCashout] = {}
    for number, bet in enumerate(bets):
        # The bet's cashouts on other pages count too, so that the pages add up.
        cashout_ids = [
            cashout_id
            for cashout_id, paid in bet.paid.items()
            if search.start <= paid.paid_at < search.end
            and covered.includes(bet.bet_when_paid(cashout_id))
        ]
        shown |= {each.cashout_id: each for each in bet.preview(cashout_ids, actor)}
        if number % _BETS_BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)  # The gateway serves customers meanwhile.
    on_page = (event_id(each.bet_id, int(each.version)) for each in entries.positions)
    cashouts = [shown[cashout_id] for cashout_id in on_page if cashout_id in shown]
    return Found(cashouts, entries.next_after, entries.is_known or bool(cashouts), is_offering)


async def _is_any_offering(connection: Connection, covered: Covered, terms: Terms) -> bool:
    open_ids = [id_ for id_, status in covered.statuses.items() if status == MarketStatus.OPEN]
    snapshot = await views.read_market_snapshot(connection, (), open_ids[:_MARKETS_CHECKED])
    return any(_is_offering(market, snapshot, terms) for market in snapshot.markets.values())


def _is_offering(market: Market, snapshot: MarketSnapshot, terms: Terms) -> bool:
    scopes = [(Scope.ALL, EVERYTHING), (Scope.MARKET, market.market_id)]
    scopes += [(Scope.GROUP, group) for group in market.all_groups]
    if any(snapshot.held_until.get(each, snapshot.now) > snapshot.now for each in scopes):
        return False
    return any(not cause_for_selection(market, id_, snapshot, terms) for id_ in market.selections)
