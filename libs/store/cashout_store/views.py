"""Reads of the published views, which are all that one service may see of another's data."""

from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import text

from cashout_contracts.controls import EVENT_GROUP_PREFIX
from cashout_domain.bets import Bet
from cashout_domain.book import set_chances
from cashout_domain.events import STORED_EVENT, PastEvent
from cashout_domain.markets import UNTIL_LIFTED, Market, MarketSnapshot
from cashout_domain.orders import Order, OrderId
from cashout_domain.policies import Policy
from cashout_store.bulk import columns_of
from cashout_store.database import Connection

# Rows come as one JSON document, which pydantic turns into objects faster than Python could.
BETS = TypeAdapter(list[Bet])
ORDERS = TypeAdapter(list[Order])
_MARKETS = TypeAdapter(list[Market])
_POLICIES = TypeAdapter(list[Policy])

_READ_BETS = text("""
    SELECT CAST(coalesce(json_agg(bet), '[]') AS text)
    FROM bet_view AS bet WHERE bet_id = ANY(:ids)
""")
INTAKE_CAUGHT_UP_AT = """(
    SELECT CASE WHEN count(DISTINCT topic) = 2 THEN min(caught_up_at) ELSE 'epoch' END
    FROM intake_view WHERE topic IN ('markets', 'controls')
)"""
"""SQL for the time up to which quote has stored every market update and every control."""

PART_IDS = "jsonb_path_query_array(CAST(depends_on AS jsonb), '$[*].market_id')"
"""SQL for the markets of a bet builder's parts, as the index `markets_by_part` has them."""
BUILDERS_ON_PART = f"""
    SELECT market_id, status FROM market_view
    WHERE depends_on IS NOT NULL AND {PART_IDS} ? part_id OFFSET 0
"""
"""SQL for a lateral join: the bet builders that have a part on the market `part_id`."""
_PARTS = "CAST((SELECT ids FROM parts) AS text[])"
_MARKET_IDS = f"CAST(:markets AS text[]) || {_PARTS}"

_COVERING = f"""
    SELECT * FROM {{holds}} WHERE scope IN ('all', 'group')
    UNION ALL
    SELECT * FROM {{holds}} WHERE scope = 'market' AND id = ANY({_MARKET_IDS})
    UNION ALL
    SELECT * FROM {{holds}} WHERE scope = 'account' AND id = ANY(:accounts)
    UNION ALL
    SELECT * FROM {{holds}} WHERE scope = 'bet' AND id = ANY(:bets)
"""
# A policy's numbers go as text, because a JSON number would be read as a float.
# Each scope has its own SELECT, because an OR would read every policy.
_READ_SNAPSHOT = text(f"""
    WITH named AS (SELECT * FROM market_view WHERE market_id = ANY(:markets)), parts (ids) AS (
        SELECT ARRAY(
            SELECT jsonb_array_elements_text({PART_IDS}) FROM named WHERE depends_on IS NOT NULL
        )
    ), market AS (
        TABLE named UNION ALL SELECT * FROM market_view WHERE market_id = ANY({_PARTS})
    )
    SELECT clock_timestamp(), (
        SELECT CAST(coalesce(json_agg(market), '[]') AS text) FROM market
    ), (
        SELECT CAST(coalesce(json_agg(policy), '[]') AS text) FROM (
            SELECT scope, id, sequence, CAST(margin AS text), CAST(price_tolerance AS text),
                max_amount, overround, shadow, grace_seconds, extra_delay_seconds
            FROM (
                SELECT * FROM policy_view WHERE scope = 'all'
                UNION ALL
                SELECT * FROM policy_view WHERE scope = 'account' AND id = ANY(:accounts)
                UNION ALL
                SELECT * FROM policy_view WHERE scope = 'market' AND id = ANY(:markets)
                UNION ALL
                SELECT * FROM policy_view
                WHERE scope = 'group' AND id = ANY(CAST(:groups AS text[]) || ARRAY(
                    SELECT json_array_elements_text(groups) FROM named
                    UNION SELECT '{EVENT_GROUP_PREFIX}' || event_id FROM named
                ))
            ) AS found
        ) AS policy
    ), ARRAY(
        SELECT (scope, id, least(max(off_until), CAST(:until_lifted AS timestamptz)))
        FROM (
            {_COVERING.format(holds="off_until_view")}
            UNION ALL
            SELECT 'bet', bet_id, 'infinity' FROM set_aside_view WHERE bet_id = ANY(:bets)
        ) AS hold
        WHERE off_until > least(CAST(:since AS timestamptz), now()) GROUP BY scope, id
    ), {INTAKE_CAUGHT_UP_AT}, ARRAY(
        SELECT (market_id, arrived_at) FROM deferred_update_view
        WHERE market_id = ANY({_MARKET_IDS})
    )
""")
# A statement of its own, because a parameter that skips a part would have it planned every time.
_READ_SNAPSHOT_FOR_ORDERS = text(f"""
    {_READ_SNAPSHOT.text}, ARRAY(
        SELECT (scope, id, max(off_until))
        FROM ({_COVERING.format(holds="order_hold_view")}) AS hold GROUP BY scope, id
    )
""")
_READ_UNPUBLISHED = text("""
    SELECT id, created_at, bet_id FROM unpublished_view, unnest(bet_ids) AS bet_id
    WHERE bet_id = ANY(:bet_ids)
""")
_READ_EVENTS = text("""
    SELECT bet_id, CAST(fact AS text), version, occurred_at FROM history_view
    WHERE bet_id = ANY(:bet_ids) AND fact->>'type' = ANY(:types) ORDER BY bet_id, version
""")
_READ_ORDERS = text("""
    SELECT CAST(coalesce(json_agg(order_view), '[]') AS text)
    FROM unnest(CAST(:bet_id AS text[]), CAST(:order_id AS text[])) AS wanted (bet_id, order_id)
    JOIN order_view USING (bet_id, order_id)
""")


class Unpublished(NamedTuple):
    outbox_id: int
    since: datetime
    """When the transaction that made the change began."""
    bet_id: str


async def read_bets(connection: Connection, bet_ids: Collection[str]) -> dict[str, Bet]:
    document = await connection.scalar(_READ_BETS, {"ids": list(bet_ids)})
    return {bet.bet_id: bet for bet in BETS.validate_json(document)}


async def read_events(
    connection: Connection, bet_ids: Collection[str], types: Collection[str]
) -> dict[str, list[PastEvent]]:
    """Return each bet's events of these stored types, oldest first."""
    events: dict[str, list[PastEvent]] = {bet_id: [] for bet_id in bet_ids}
    rows = await connection.execute(_READ_EVENTS, {"bet_ids": list(bet_ids), "types": list(types)})
    for bet_id, stored, version, at in rows:
        events[bet_id].append(PastEvent(STORED_EVENT.validate_json(stored), version, at))
    return events


async def read_orders(connection: Connection, ids: Collection[OrderId]) -> dict[OrderId, Order]:
    if not ids:
        return {}
    document = await connection.scalar(_READ_ORDERS, columns_of(OrderId, list(ids)))
    return {order.id: order for order in ORDERS.validate_json(document)}


async def read_market_snapshot(
    connection: Connection,
    bets: Collection[Bet],
    extra_market_ids: Iterable[str] = (),
    new_bets: Collection[tuple[str, str]] = (),
    extra_groups: Iterable[str] = (),
    holds_since: datetime | None = None,
    *,
    for_orders: bool = False,
) -> MarketSnapshot:
    """Read the database's clock, these bets' markets, holds and policies, and their freshness.

    A bet builder's parts are read with it. A bet that commit has set aside counts as held. With
    `holds_since`, holds that have ended since then are read too. With `for_orders`, so are all
    holds that cancel orders.
    `new_bets` has the bet id and account id of bets with no row yet. Controls apply to them too.
    """
    owners = [*((bet.bet_id, bet.account_id) for bet in bets), *new_bets]
    market_ids = {leg.market_id for bet in bets for leg in bet.priced_legs}
    wanted = {
        "markets": list(market_ids.union(extra_market_ids)),
        "groups": list({group for bet in bets for group in bet.groups}.union(extra_groups)),
        "accounts": [account_id for _, account_id in owners],
        "bets": [bet_id for bet_id, _ in owners],
        "since": holds_since,
        "until_lifted": UNTIL_LIFTED,
    }
    statement = _READ_SNAPSHOT_FOR_ORDERS if for_orders else _READ_SNAPSHOT
    now, document, policy_document, holds, caught_up_at, deferred, *order_holds = (
        await connection.execute(statement, wanted)
    ).one()
    markets = {market.market_id: market for market in _MARKETS.validate_json(document)}
    for market in markets.values():
        if not market.book:  # It was stored before migration 0012, and has had no update since.
            set_chances(market)
    return MarketSnapshot(
        now,
        markets,
        {(scope, id_): until for scope, id_, until in holds},
        caught_up_at=caught_up_at,
        deferred_at=dict(deferred),
        orders_canceled_until={(scope, id_): until for scope, id_, until in chain(*order_holds)},
        policies={(p.scope, p.id): p for p in _POLICIES.validate_json(policy_document)},
    )


async def read_unpublished(connection: Connection, bet_ids: Collection[str]) -> list[Unpublished]:
    """The changes to these bets that a restore could still undo, because Kafka lacks them."""
    rows = await connection.execute(_READ_UNPUBLISHED, {"bet_ids": list(bet_ids)})
    return list(map(Unpublished._make, rows))
