"""Reads snapshots of an account's bets, for its customer or for support."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Annotated, NamedTuple

from fastapi import Depends, Query
from pydantic import AfterValidator, BeforeValidator
from sqlalchemy import text

from cashout_contracts.bets import BetState
from cashout_contracts.fields import read_id
from cashout_contracts.http import BetPage, BetSnapshot
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet
from cashout_gateway.common import bet_queries
from cashout_gateway.common.auth import Caller
from cashout_gateway.common.dependencies import Gateway
from cashout_gateway.common.pools import SharedDatabase
from cashout_gateway.common.problems import ProblemError, invalid_cursor
from cashout_gateway.common.snapshots import bet_snapshot
from cashout_pricing.terms import Terms
from cashout_store import views
from cashout_store.database import Connection, require_standby, store_id

_ALL_STAFF = ""
"""The staff share one pricing limit, under an id that no account can have."""

_PUBLISH_WAITS_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)
_ANY_UNPUBLISHED = text("SELECT EXISTS (SELECT FROM unpublished_view WHERE id = ANY(:ids))")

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


class _Details(NamedTuple):
    """What a transaction has read about some bets, for use after it has ended."""

    snapshot_of: Callable[[Bet], BetSnapshot]
    """Prices the bet, which is too slow to do while the transaction is open."""
    unpublished_ids: list[int]
    store_id: str


async def read_owned_bet(connection: Connection, account_id: str, bet_id: str) -> Bet:
    if bet := await bet_queries.read_bet(connection, account_id, bet_id):
        return bet
    raise ProblemError(404, Reason.BET_NOT_FOUND)


async def read_bet_snapshot(gateway: Gateway, account_id: str, bet_id: str) -> BetSnapshot:
    async with gateway.database.transaction(account_id, snapshot=True) as connection:
        bet = await read_owned_bet(connection, account_id, bet_id)
        details = await _read_details(connection, [bet], gateway.terms)
    await _wait_until_published(gateway.database, account_id, details)
    return details.snapshot_of(bet)


async def read_bet_page(
    gateway: Gateway, account_id: str, query: BetQuery, *, staff: Caller | None = None
) -> BetPage:
    database, reader = (
        (gateway.staff_database, staff.id) if staff else (gateway.database, account_id)
    )
    states, limit, cursor = query
    async with database.transaction(reader, snapshot=True) as connection:
        if cursor and not await bet_queries.read_bet(connection, account_id, cursor):
            raise invalid_cursor()
        found = await bet_queries.read_bets_after(connection, account_id, states, cursor, limit + 1)
        bets = found[:limit]
        details = await _read_details(connection, bets, gateway.terms, for_staff=bool(staff))
    await _wait_until_published(database, reader, details)
    paced = gateway.pricing_limit.paced(_ALL_STAFF if staff else account_id, bets)
    page = [details.snapshot_of(bet) async for bet in paced]
    return BetPage(bets=tuple(page), next_cursor=bets[-1].bet_id if found[limit:] else None)


async def _read_details(
    connection: Connection, bets: list[Bet], terms: Terms, *, for_staff: bool = False
) -> _Details:
    orders = await bet_queries.read_orders(connection, bets)
    wallet = await bet_queries.read_wallet_statuses(connection, bets)
    changes = await bet_queries.read_changes(connection, bets)
    markets = await views.read_market_snapshot(connection, bets)
    await require_standby(connection)
    unpublished = await views.read_unpublished(connection, [bet.bet_id for bet in bets])

    def snapshot_of(bet: Bet) -> BetSnapshot:
        own = wallet.get(bet.bet_id), changes[bet.bet_id]
        return bet_snapshot(bet, markets, terms, orders, *own, for_staff=for_staff)

    return _Details(snapshot_of, [each.outbox_id for each in unpublished], store_id(connection))


async def _wait_until_published(
    database: SharedDatabase, reader: Hashable, details: _Details
) -> None:
    """Wait until Kafka has every change that was read. Until then, a restore could undo one."""
    if not details.unpublished_ids:
        return
    for seconds in _PUBLISH_WAITS_SECONDS:
        await asyncio.sleep(seconds)
        async with database.transaction(reader) as connection:
            is_waiting = await connection.scalar(_ANY_UNPUBLISHED, {"ids": details.unpublished_ids})
            # If the store id has changed, the outbox rows may have been lost, not published.
            if not is_waiting and store_id(connection) == details.store_id:
                return
    detail = "A change to the bet is not confirmed yet"
    raise ProblemError(503, Reason.DEPENDENCY_FAILED, detail=detail)
