"""Finds the ledger entries of the cashouts that may have been priced on a market or a group.

Usually an index gives the few bets that were ever on it, and their entries are read. If there are
too many such bets, the period's entries are read instead, a bounded number for each page.
"""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import text

from cashout_contracts.controls import EVENT_GROUP_PREFIX, Scope
from cashout_contracts.times import EARLIEST, LATEST
from cashout_domain.bets import Bet
from cashout_domain.events import HOUSE_CASHOUTS
from cashout_store.database import Connection
from cashout_store.schema.commit import EVENT_SCOPE_IDS, EVENT_SETS_LEGS
from cashout_store.views import BUILDERS_ON_PART

MAX_BETS = 10_000
MAX_ENTRIES = 10_000

_MARKETS_OF = {
    Scope.MARKET: text("SELECT market_id, status FROM market_view WHERE market_id = :id"),
    # As for a stop, a group covers the bet builders that have a part in it.
    Scope.GROUP: text(f"""
        WITH listed AS (
            SELECT market_id, status FROM market_view
            WHERE CAST(groups AS jsonb) ? CAST(:id AS text) OR event_id = :event_id
        )
        TABLE listed UNION
        SELECT builder.* FROM listed AS part (part_id), LATERAL ({BUILDERS_ON_PART}) AS builder
    """),
}
# `OFFSET 0` makes the planner look each id up in the index.
_NAMING_EVENTS = f"""
    unnest(CAST(:ids AS text[])) AS wanted (id), LATERAL (
        SELECT bet_id, occurred_at FROM history_view
        WHERE {EVENT_SETS_LEGS} AND {EVENT_SCOPE_IDS} ? wanted.id OFFSET 0
    ) AS event
"""
_BETS = text(f"SELECT ARRAY(SELECT bet_id FROM {_NAMING_EVENTS} LIMIT :limit)")
_FIRST_BET_AT = text(f"SELECT min(occurred_at) FROM {_NAMING_EVENTS}")
_IS_THEIR_GROUP = text(
    "SELECT EXISTS (SELECT FROM bet_view WHERE bet_id = ANY(:bet_ids) AND :id = ANY(groups))"
)

_POSITION = "posted_at, bet_id, lpad(CAST(bet_version AS text), 19, '0')"
_IS_WANTED = f"""
    debit = '{HOUSE_CASHOUTS}' AND NOT starts_with(source, 'reversal:')
    AND posted_at >= :start AND posted_at < :end AND ({_POSITION}) > (:at, :bet_id, :version)
"""
_ENTRIES_OF_BETS = text(f"""
    SELECT {_POSITION} FROM unnest(CAST(:bet_ids AS text[])) AS bet (id), LATERAL (
        SELECT * FROM ledger_view WHERE bet_id = bet.id OFFSET 0
    ) AS entry
    WHERE {_IS_WANTED} ORDER BY 1, 2, 3 LIMIT :limit
""")
_ENTRIES_OF_PERIOD = text(
    f"SELECT {_POSITION} FROM ledger_view WHERE {_IS_WANTED} ORDER BY 1, 2, 3 LIMIT :limit"
)
_FIRST_THAT_MATCH = text(f"""
    SELECT number - 1 FROM unnest(CAST(:bet_ids AS text[])) WITH ORDINALITY AS bet (id, number)
    WHERE EXISTS (
        SELECT FROM history_view, jsonb_array_elements_text({EVENT_SCOPE_IDS}) AS named (id)
        WHERE bet_id = bet.id AND {EVENT_SETS_LEGS} AND named.id = ANY(:ids) OFFSET 0
    )
    ORDER BY number LIMIT :limit
""")


class Search(NamedTuple):
    """The cashouts of a market or a group, from `start` up to, but not including, `end`."""

    scope: Scope
    id: str
    start: datetime = EARLIEST
    end: datetime = LATEST


class Position(NamedTuple):
    """A cashout's place in a list, which has the oldest first."""

    paid_at: datetime
    bet_id: str
    version: str
    """The bet's version, padded with zeros so that it sorts as text."""


class Covered(NamedTuple):
    """What a search covers."""

    market_ids: frozenset[str]
    group: str | None
    statuses: dict[str, str]
    """By market id. Quote deletes old markets, whose cashouts can still be found by their id."""

    def includes(self, bet: Bet) -> bool:
        return self.group in bet.groups or any(
            leg.market_id in self.market_ids and not leg.result for leg in bet.priced_legs
        )


class Entries(NamedTuple):
    positions: list[Position]
    next_after: Position | None
    """Where the next page starts. None on the last page."""
    is_known: bool
    """Whether any market or bet has the search's id, as the kind of id that was asked for."""


async def read_covered(connection: Connection, search: Search) -> Covered:
    is_event = search.id.startswith(EVENT_GROUP_PREFIX)
    event_id = search.id.removeprefix(EVENT_GROUP_PREFIX) if is_event else None
    values = {"id": search.id, "event_id": event_id}
    rows = await connection.execute(_MARKETS_OF[search.scope], values)
    statuses = {row.market_id: row.status for row in rows}
    if search.scope is Scope.MARKET:
        return Covered(frozenset([search.id]), None, statuses)
    return Covered(frozenset(statuses), search.id, statuses)


async def read_entries(
    connection: Connection, search: Search, covered: Covered, after: Position | None, limit: int
) -> Entries:
    """Read a page of the cashouts of bets that were covered at any time, even if not when paid."""
    ids = list({search.id, *covered.market_ids})
    bet_ids = await connection.scalar(_BETS, {"ids": ids, "limit": MAX_BETS + 1})
    is_crowded, start = len(bet_ids) > MAX_BETS, search.start
    if after:
        start = max(start, after.paid_at)
    elif is_crowded and start == EARLIEST:
        start = await connection.scalar(_FIRST_BET_AT, {"ids": ids})
    at, bet_id, version = after or (start, "", "")
    period = {"start": start, "end": search.end, "at": at, "bet_id": bet_id, "version": version}

    next_after = None
    if is_crowded:
        rows = await connection.execute(_ENTRIES_OF_PERIOD, period | {"limit": MAX_ENTRIES})
        read = list(map(Position._make, rows))
        wanted = {"bet_ids": [each.bet_id for each in read], "ids": ids, "limit": limit + 1}
        found = [read[number] for number in await connection.scalars(_FIRST_THAT_MATCH, wanted)]
        next_after = read[-1] if len(read) == MAX_ENTRIES else None
    else:
        wanted = {"bet_ids": list(set(bet_ids)), "limit": limit + 1}
        found = list(
            map(Position._make, await connection.execute(_ENTRIES_OF_BETS, period | wanted))
        )
    if len(found) > limit:
        next_after = found[limit - 1]
    is_known = bool(covered.statuses)
    if bet_ids and not is_known:  # The index has both the markets and the groups of a bet.
        some = {"bet_ids": bet_ids[:10], "id": search.id}
        is_group = await connection.scalar(_IS_THEIR_GROUP, some)
        is_known = is_group == (search.scope is Scope.GROUP)
    return Entries(found[:limit], next_after, is_known)
