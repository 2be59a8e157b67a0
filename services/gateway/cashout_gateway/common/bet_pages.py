"""Reads the snapshots of an account's bets, for the customer or for support."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

from fastapi import Depends, Query
from pydantic import AfterValidator, BeforeValidator

from cashout_contracts.bets import BetState
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import read_id
from cashout_contracts.http import BetPage, BetSnapshot
from cashout_domain.bets import Bet
from cashout_gateway.common.bets import (
    read_bet,
    read_bet_page,
    read_changes,
    read_orders,
    read_wallet_statuses,
)
from cashout_gateway.common.dependencies import Gateway
from cashout_gateway.common.published import UnpublishedChanges
from cashout_gateway.common.snapshots import bet_snapshot
from cashout_pricing.terms import Terms
from cashout_store import views
from cashout_store.database import Connection, require_standby

_STAFF_SHARE = ""  # No account has this id.

_State = Annotated[BetState | None, BeforeValidator(lambda text: (text or "").lower() or None)]
_Cursor = Annotated[str, AfterValidator(lambda text: text and read_id(text))]


class _BetQuery(NamedTuple):
    states: list[BetState]
    limit: int
    cursor: str


async def _bet_query(
    state: _State = None, limit: Annotated[int, Query(ge=1, le=200)] = 50, cursor: _Cursor = ""
) -> _BetQuery:
    return _BetQuery([state] if state else list(BetState), limit, cursor)


BetQuery = Annotated[_BetQuery, Depends(_bet_query)]


async def bet_page(
    gateway: Gateway, account_id: str, query: BetQuery, *, for_staff: bool = False
) -> BetPage:
    database = gateway.staff_database if for_staff else gateway.database
    share = _STAFF_SHARE if for_staff else account_id
    states, limit, cursor = query
    async with database.transaction(snapshot=True) as connection:
        if cursor and not await read_bet(connection, account_id, cursor):
            raise InvalidMessageError("cursor", "is not a next_cursor of this route")
        found = await read_bet_page(connection, account_id, states, cursor, limit + 1)
        bets = found[:limit]
        snapshot_of = await read_details(connection, bets, gateway.terms)
        unpublished = await UnpublishedChanges.read(connection, [bet.bet_id for bet in bets])
    await unpublished.wait(database)
    page = [snapshot_of(bet) async for bet in gateway.pricing_limit.paced(share, bets)]
    return BetPage(bets=tuple(page), next_cursor=bets[-1].bet_id if found[limit:] else None)


async def read_details(
    connection: Connection, bets: list[Bet], terms: Terms
) -> Callable[[Bet], BetSnapshot]:
    """Returns what makes each bet's snapshot. That is slow, so call it after the transaction."""
    orders = await read_orders(connection, bets)
    wallet = await read_wallet_statuses(connection, bets)
    changes = await read_changes(connection, bets)
    market_snapshot = await views.read_market_snapshot(connection, bets)
    await require_standby(connection)
    return lambda bet: bet_snapshot(
        bet, market_snapshot, terms, orders, wallet.get(bet.bet_id), changes[bet.bet_id]
    )
