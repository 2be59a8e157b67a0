"""Checks that each standing order agrees with its events and with the steps that were paid."""

from cashout_operator.audit.model import EVENTS, sql_number, sql_rule
from cashout_store.states import LIVE_ORDER_STATES

_LIVE = f"state IN {LIVE_ORDER_STATES}"

ORDERS = sql_rule(
    "order_equals_its_events",
    """
    WITH latest AS (
        SELECT DISTINCT ON (bet_id, order_id) bet_id, order_id, CAST(snapshot AS jsonb) AS snapshot
        FROM bet_events,
            LATERAL (SELECT fact->'order', fact->'order'->>'order_id') AS o (snapshot, order_id)
        WHERE fact->>'type' = 'order_changed'
        ORDER BY bet_id, order_id, version DESC
    )
    SELECT bet_id, format('order %s differs from its last event, or lacks a row or one', order_id)
    FROM latest FULL JOIN orders USING (bet_id, order_id)
    WHERE (snapshot->>'state', snapshot->'steps', snapshot->'fills_minor')
        IS DISTINCT FROM (state, CAST(steps AS jsonb), to_jsonb(fills_minor))
    """,
    f"""
    SELECT bet_id, format('order %s is live, and the bet does not list it', order_id)
    FROM orders JOIN bets USING (bet_id) WHERE {_LIVE} AND order_id <> ALL(live_orders)
    """,
)

FILLS = sql_rule(
    "step_fills_once",
    f"""
    WITH filled AS (
        SELECT bet_id, order_id || '/' || step AS idempotency_key, paid_minor,
            {sql_number("steps->CAST(step - 1 AS int)->>'at_least_minor'")} AS least_minor,
            {sql_number("steps->CAST(step - 1 AS int)->>'at_most_minor'")} AS most_minor
        FROM orders, unnest(fills_minor) WITH ORDINALITY AS fill (paid_minor, step)
    ), paid AS (
        SELECT bet_id, idempotency_key, sum(amount_minor) AS amount_minor FROM ({EVENTS}) AS events
        WHERE type = 'cashed_out' AND order_id IS NOT NULL GROUP BY bet_id, idempotency_key
    )
    SELECT bet_id, format('step %s asks for %s%s minor units, records %s and was paid %s',
        idempotency_key, coalesce(least_minor, 0), ' to ' || most_minor, coalesce(paid_minor, 0),
        coalesce(amount_minor, 0))
    FROM filled FULL JOIN paid USING (bet_id, idempotency_key)
    WHERE paid_minor IS DISTINCT FROM amount_minor OR paid_minor < least_minor
        OR paid_minor > most_minor
    """,
)
