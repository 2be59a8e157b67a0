"""Polling for changes that may let a standing order fill.

There are three kinds. Quote records changed markets, controls and policies in `offer_changes`. A
changed bet has new triggers, which also covers an order placed while the price moved. And intake or
a source may have caught up after a gap. A change to a part counts for its bet builders too, and the
end of a grace period counts as a change to its bet.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import TextClause, text

from cashout_commit.rules.triggers import Trigger
from cashout_contracts.controls import Scope
from cashout_pricing.doubt import price_lifetime
from cashout_pricing.terms import Terms
from cashout_store.database import Connection, store_id
from cashout_store.queue_head import QueueHead
from cashout_store.schema.quote import CANCEL_SCOPE, OFFER_CHANGES_KEPT_SECONDS, PRICE_SCOPE
from cashout_store.views import BUILDERS_ON_PART, INTAKE_CAUGHT_UP_AT

MAX_CHANGES = 50_000
"""With more than this waiting, every market is searched instead."""

_MAX_GAP = timedelta(seconds=OFFER_CHANGES_KEPT_SECONDS / 2)
_INTAKE_KEY = ("", -1)

_UNWATCHED = "unwatched"
_MAX_EXPIRED = 2000

TRIGGER_COLUMNS = ", ".join(Trigger._fields)
_EXPIRED_ORDERS = """
    orders WHERE expires_at BETWEEN :head AND now() AND state IN ('working', 'partially_filled')
        AND bet_id NOT IN (SELECT bet_id FROM set_aside_bets)
"""

# A row is new if its transaction had not ended at the last poll. Row ids and times cannot show
# that, because transactions commit out of order. Rows restored from a dump can have transaction ids
# from the future, so those are left out.
_NEXT_TRANSACTION_ID = "CAST(CAST(pg_snapshot_xmax(pg_current_snapshot()) AS text) AS bigint)"
_STARTED_SINCE = f"written_by >= :next_id AND written_by < (SELECT {_NEXT_TRANSACTION_ID})"
_WAS_RUNNING = "written_by = ANY(CAST(:running_ids AS bigint[]))"
_NEW_TRIGGERS = f"""
    (SELECT {TRIGGER_COLUMNS} FROM order_triggers WHERE {_STARTED_SINCE} ORDER BY written_by)
    UNION ALL
    SELECT {TRIGGER_COLUMNS} FROM order_triggers WHERE {_WAS_RUNNING}
"""
# `OFFSET 0` and `IS TRUE` leave each lookup only one index that it can use.
_POLL = text(f"""
    WITH noted AS (
        SELECT DISTINCT scope, unnest(ids) AS id FROM (
            SELECT scope, ids FROM offer_change_view WHERE changes_at > :at AND changes_at <= now()
            UNION ALL
            SELECT scope, ids FROM offer_change_view
            WHERE {_STARTED_SINCE} AND (changes_at <= least(:at, now())) IS TRUE
            UNION ALL
            SELECT scope, ids FROM offer_change_view
            WHERE {_WAS_RUNNING} AND (changes_at <= least(:at, now())) IS TRUE
        ) AS recent
    ), change AS (
        SELECT scope, id FROM noted
        UNION
        SELECT scope, market_id
        FROM noted AS part (scope, part_id), LATERAL ({BUILDERS_ON_PART}) AS builder
        WHERE scope IN ('{PRICE_SCOPE}', 'market')
    )
    SELECT now(), clock_timestamp(), {_NEXT_TRANSACTION_ID}, ARRAY(
        SELECT CAST(CAST(id AS text) AS bigint) FROM pg_snapshot_xip(pg_current_snapshot()) AS id
    ), ARRAY(
        SELECT (CASE WHEN scope = '{PRICE_SCOPE}' AND (
            SELECT min(selection_id) FROM order_triggers WHERE market_id = change.id
        ) IS NULL THEN '{_UNWATCHED}' ELSE scope END, id) FROM change
        UNION ALL
        SELECT (CAST('bet' AS text), bet_id) FROM change, LATERAL (
            SELECT bet_id FROM order_triggers WHERE market_id = change.id
            ORDER BY selection_id OFFSET 0
        ) AS watching WHERE scope = 'market'
        UNION ALL
        SELECT (CAST('bet' AS text), bet_id) FROM order_triggers
        WHERE grace_ends_at > :at AND grace_ends_at <= now()
        LIMIT {MAX_CHANGES}
    ), ARRAY(
        SELECT (source, partition, as_of, is_down, max(down_as_of) OVER (PARTITION BY source))
        FROM source_view
    ), {INTAKE_CAUGHT_UP_AT}, EXISTS ({_NEW_TRIGGERS}),
    (SELECT expires_at FROM {_EXPIRED_ORDERS} ORDER BY expires_at LIMIT 1)
""")
_READ_NEW_TRIGGERS = text(f"{_NEW_TRIGGERS} LIMIT {MAX_CHANGES}")
_BETS_WITH_ORDERS = text(f"""
    SELECT bet_id FROM bets WHERE account_id = ANY(:account_ids) AND live_orders <> '{{}}'
    LIMIT {MAX_CHANGES}
""")
# A bet in its delay has no triggers, and its orders are checked when the delay ends.
_ONE_TRIGGER_EACH = f"""
    SELECT found.* FROM ({{bet_ids}}) AS wanted (wanted_id), LATERAL (
        SELECT {TRIGGER_COLUMNS} FROM order_triggers WHERE bet_id = wanted_id
        ORDER BY market_id LIMIT 1
    ) AS found
"""
_OF_BETS = text(_ONE_TRIGGER_EACH.format(bet_ids="SELECT unnest(CAST(:bet_ids AS text[]))"))
_OF_EXPIRED = text(
    _ONE_TRIGGER_EACH.format(bet_ids=f"SELECT bet_id FROM {_EXPIRED_ORDERS} ORDER BY expires_at")
    + f"LIMIT {_MAX_EXPIRED}"
)


class Changes(NamedTuple):
    must_sweep: bool
    """Any order may have been met."""
    market_ids: set[str]
    """The markets that have triggers and a new price."""
    other_market_ids: set[str]
    """The other markets that have changed."""
    new_triggers: list[Trigger]
    affected: list[Trigger]
    """One trigger of each bet that a changed control, policy, deduction or void applies to."""
    expired: list[Trigger]
    """One trigger of each bet that has an expired order, as far as the limit allows."""
    must_find_canceled: bool
    """A stop may have cancelled orders of bets that are not in `affected`."""


class _Heartbeat(NamedTuple):
    """The time up to which intake, or a source on one partition, is known to be current."""

    as_of: datetime
    is_down: bool = False
    down_as_of: datetime | None = None

    def is_alive(self, oldest_allowed: datetime) -> bool:
        return self.as_of >= oldest_allowed and not self.is_down


class _Poll(NamedTuple):
    store_id: str
    at: datetime | None
    next_id: int | None
    running_ids: Sequence[int]
    heartbeats: dict[tuple[str, int], _Heartbeat]


class ChangeReader:
    def __init__(self, terms: Terms) -> None:
        self._intake_limits = [terms.max_intake_lag]
        self._source_limits = [
            price_lifetime(terms, in_play=in_play, can_detect_start=True, has_source=True)
            for in_play in (True, False)
        ]
        self._last = _Poll("", None, None, (), {})
        self._expiries = QueueHead()

    async def read(self, connection: Connection) -> Changes:
        last, head = self._last, self._expiries.start(connection)
        values = {"at": last.at, "next_id": last.next_id, "running_ids": last.running_ids}
        now, read_at, next_id, running_ids, changes, sources, caught_up_at, has_new, expired_at = (
            await connection.execute(_POLL, values | {"head": head})
        ).one()
        self._expiries.found(expired_at, now)
        ids: dict[str, set[str]] = defaultdict(set)
        for scope, id_ in changes:
            ids[scope].add(id_)
        if account_ids := list(ids[Scope.ACCOUNT]):
            found = await connection.scalars(_BETS_WITH_ORDERS, {"account_ids": account_ids})
            ids[Scope.BET].update(found)
        bet_ids = list(ids[Scope.BET])
        new = await _triggers(connection, _READ_NEW_TRIGGERS, values) if has_new else []
        affected = await _triggers(connection, _OF_BETS, {"bet_ids": bet_ids}) if bet_ids else []
        expired = await _triggers(connection, _OF_EXPIRED, {"head": head}) if expired_at else []

        heartbeats = {(source, partition): _Heartbeat(*at) for source, partition, *at in sources}
        heartbeats[_INTAKE_KEY] = _Heartbeat(caught_up_at)
        self._last = _Poll(store_id(connection), now, next_id, running_ids, heartbeats)
        has_missed_some = (
            last.store_id != self._last.store_id
            or not (last.at and last.at <= now <= last.at + _MAX_GAP)
            or max(len(changes), len(bet_ids), len(new)) >= MAX_CHANGES
        )
        must_sweep = (
            has_missed_some
            or bool(ids[Scope.ALL] or ids[Scope.GROUP])
            or any(self._has_resumed(key, last, read_at) for key in heartbeats)
        )
        other_market_ids = ids[_UNWATCHED] | ids[Scope.MARKET]
        must_find_canceled = has_missed_some or bool(ids[CANCEL_SCOPE])
        return Changes(
            must_sweep,
            ids[PRICE_SCOPE],
            other_market_ids,
            new,
            affected,
            expired,
            must_find_canceled,
        )

    def _has_resumed(self, key: tuple[str, int], last: _Poll, now: datetime) -> bool:
        """Whether intake or a source is current again after a gap since the last poll."""
        before, after = last.heartbeats.get(key), self._last.heartbeats[key]
        if before and before.down_as_of != after.down_as_of:
            before = None
        return any(
            after.is_alive(now - limit) and not (before and before.is_alive(now - limit))
            for limit in (self._intake_limits if key == _INTAKE_KEY else self._source_limits)
        )


async def _triggers(
    connection: Connection, statement: TextClause, values: dict[str, Any]
) -> list[Trigger]:
    return list(map(Trigger._make, await connection.execute(statement, values)))
