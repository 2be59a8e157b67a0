"""Reading what has changed since the last look, of all that can make a standing order fillable.

Quote notes changes to markets, controls and policies in `offer_changes`. A trigger names the
transaction that wrote it, so a bet is checked again after each change to it. That covers an order
that was being placed while the price moved. Intake and the sources are compared with the last look.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import text

from cashout_contracts.controls import Scope
from cashout_pricing.terms import Terms
from cashout_store.database import Connection, store_id
from cashout_store.schema.quote import OFFER_CHANGES_KEPT_SECONDS, PRICE_SCOPE

MAX_CHANGES = 50_000
"""With more than this waiting, every market is searched instead."""

_MAX_GAP = timedelta(seconds=OFFER_CHANGES_KEPT_SECONDS / 2)
_INTAKE = ("", -1)

EXPIRED_ORDERS = """
    SELECT bet_id FROM orders JOIN bets USING (bet_id)
    WHERE expires_at <= now() AND state IN ('working', 'partially_filled') AND pending IS NULL
        AND bet_id NOT IN (SELECT bet_id FROM set_aside_bets)
    ORDER BY expires_at
"""

# A row is new if its transaction had not ended at the last look. Ids and times are no guide to
# that, since transactions commit out of order. The upper limit leaves out rows from a dump, whose
# transaction ids mean nothing here.
_NEXT_ID = "CAST(CAST(pg_snapshot_xmax(pg_current_snapshot()) AS text) AS bigint)"
_STARTED_SINCE = f"written_by >= :next_id AND written_by < (SELECT {_NEXT_ID})"
_WAS_RUNNING = "written_by = ANY(CAST(:running_ids AS bigint[]))"
_LOOK = text(f"""
    WITH change AS (
        SELECT DISTINCT scope, unnest(ids) AS id FROM offer_change_view
        WHERE changes_at <= now() AND (changes_at > :at OR {_STARTED_SINCE} OR {_WAS_RUNNING})
    )
    SELECT now(), clock_timestamp(), {_NEXT_ID}, ARRAY(
        SELECT CAST(CAST(id AS text) AS bigint) FROM pg_snapshot_xip(pg_current_snapshot()) AS id
    ), ARRAY(
        SELECT (scope, id) FROM change
        WHERE scope <> '{PRICE_SCOPE}'
            OR EXISTS (SELECT FROM order_triggers WHERE market_id = change.id)
        UNION ALL
        SELECT (CAST('bet' AS text), bet_id) FROM change, order_triggers
        WHERE market_id = change.id AND scope = 'market'
        UNION ALL
        SELECT (CAST('bet' AS text), bet_id) FROM order_triggers WHERE {_STARTED_SINCE}
        UNION ALL
        SELECT (CAST('bet' AS text), bet_id) FROM order_triggers WHERE {_WAS_RUNNING}
        LIMIT {MAX_CHANGES}
    ), ARRAY(
        SELECT (source, partition, as_of, max(down_as_of) OVER (PARTITION BY source))
        FROM source_view
    ), (
        SELECT CASE WHEN count(DISTINCT topic) = 2 THEN min(caught_up_at) ELSE 'epoch' END
        FROM intake_view WHERE topic IN ('markets', 'controls')
    ), ({EXPIRED_ORDERS} LIMIT 1) IS NOT NULL
""")
_BETS_WITH_ORDERS = text(f"""
    SELECT bet_id FROM bets WHERE account_id = ANY(:account_ids) AND live_orders <> '{{}}'
    LIMIT {MAX_CHANGES}
""")


class Changes(NamedTuple):
    everything: bool
    """Any order may have been met."""
    market_ids: set[str]
    bet_ids: set[str]
    has_expired_orders: bool


class _Heartbeat(NamedTuple):
    """How far intake, or a source on one partition, is known to be current."""

    as_of: datetime
    down_as_of: datetime | None = None

    def is_alive(self, oldest_allowed: datetime) -> bool:
        return self.as_of >= oldest_allowed and not (
            self.down_as_of and self.down_as_of >= self.as_of
        )


class _Look(NamedTuple):
    store_id: str
    at: datetime | None
    next_id: int | None
    running_ids: Sequence[int]
    heartbeats: dict[tuple[str, int], _Heartbeat]


class ChangeReader:
    def __init__(self, terms: Terms) -> None:
        self._intake_limits = [terms.max_intake_lag]
        ages = terms.max_live_price_age, terms.max_price_age
        self._source_limits = [min(age, terms.max_source_silence) for age in ages]
        self._last = _Look("", None, None, (), {})

    async def read(self, connection: Connection) -> Changes:
        last = self._last
        values = {"at": last.at, "next_id": last.next_id, "running_ids": last.running_ids}
        now, read_at, next_id, running_ids, changes, sources, caught_up_at, has_expired = (
            await connection.execute(_LOOK, values)
        ).one()
        ids: dict[str, set[str]] = defaultdict(set)
        for scope, id_ in changes:
            ids[scope].add(id_)
        if account_ids := list(ids[Scope.ACCOUNT]):
            found = await connection.scalars(_BETS_WITH_ORDERS, {"account_ids": account_ids})
            ids[Scope.BET].update(found)

        heartbeats = {(source, partition): _Heartbeat(*at) for source, partition, *at in sources}
        heartbeats[_INTAKE] = _Heartbeat(caught_up_at)
        self._last = _Look(store_id(connection), now, next_id, running_ids, heartbeats)
        everything = (
            last.store_id != self._last.store_id
            or not (last.at and last.at <= now <= last.at + _MAX_GAP)
            or max(len(changes), len(ids[Scope.BET])) >= MAX_CHANGES
            or bool(ids[Scope.ALL] or ids[Scope.GROUP])
            or any(self._has_resumed(key, last, read_at) for key in heartbeats)
        )
        return Changes(everything, ids[PRICE_SCOPE], ids[Scope.BET], has_expired)

    def _has_resumed(self, key: tuple[str, int], last: _Look, now: datetime) -> bool:
        """Whether it allows some offers now that it may have stopped since the last look."""
        before, after = last.heartbeats.get(key), self._last.heartbeats[key]
        if before and before.down_as_of != after.down_as_of:
            before = None
        return any(
            after.is_alive(now - limit) and not (before and before.is_alive(now - limit))
            for limit in (self._intake_limits if key == _INTAKE else self._source_limits)
        )
