"""Reads of the published views, which are all that one service may see of another's data."""

from collections.abc import Collection, Iterable

from pydantic import TypeAdapter
from sqlalchemy import text

from cashout_pricing.model import Bet, Board, Market
from cashout_store.database import Connection

# Rows come as one JSON document, which pydantic turns into objects faster than Python could.
BETS = TypeAdapter(list[Bet])
_MARKETS = TypeAdapter(list[Market])

_READ_BETS = text("""
    SELECT CAST(coalesce(json_agg(bet), '[]') AS text)
    FROM bet_view AS bet WHERE bet_id = ANY(:ids)
""")
_READ_BOARD = text("""
    SELECT clock_timestamp(), CAST(coalesce(json_agg(market), '[]') AS text)
    FROM market_view AS market WHERE market_id = ANY(:ids)
""")


async def read_bets(connection: Connection, bet_ids: Collection[str]) -> dict[str, Bet]:
    document = await connection.scalar(_READ_BETS, {"ids": list(bet_ids)})
    return {bet.bet_id: bet for bet in BETS.validate_json(document)}


async def read_board(
    connection: Connection, bets: Iterable[Bet], also: Iterable[str] = ()
) -> Board:
    """The time, the markets of these bets, and the markets named in `also`."""
    market_ids = {leg.market_id for bet in bets for leg in bet.legs}.union(also)
    now, document = (await connection.execute(_READ_BOARD, {"ids": list(market_ids)})).one()
    return Board(now, {market.market_id: market for market in _MARKETS.validate_json(document)})
