"""Checks that stored answers match the events, every row has its bet, and no work is overdue."""

from cashout_operator.audit.model import EVENTS, sql_number, sql_rule

_AMOUNT = """CASE kind WHEN 'cashout' THEN result->'cashout'->>'amount'
    WHEN 'reverse' THEN coalesce(result->>'payout', '0') ELSE result->>'payout' END"""

# The ledger's rules match events to entries. This matches operations to events, and so to entries.
APPLIED_ONCE = sql_rule(
    "operation_has_its_event",
    f"""
    WITH happened AS (
        SELECT bet_id, version, coalesce(payout_minor, amount_minor) AS paid_minor,
            CASE type WHEN 'registered' THEN 'register' WHEN 'settled' THEN 'settle'
                WHEN 'paid_elsewhere' THEN 'settle' WHEN 'amended' THEN 'amend'
                WHEN 'reversed' THEN 'reverse' ELSE 'cashout' END AS kind,
            coalesce(cashout_id, idempotency_key, revision, '') AS key
        FROM ({EVENTS}) AS events
        WHERE type IN ('registered', 'amended', 'cashed_out', 'settled') AND order_id IS NULL
            OR type IN ('reversed', 'paid_elsewhere')
    ), answered AS (
        SELECT bet_id, kind, key, status,
            trim_scale({sql_number("amount")} * power(CAST(10 AS numeric), exponent)) AS paid_minor
        FROM operations LEFT JOIN bets USING (bet_id),
            LATERAL (SELECT {_AMOUNT} OFFSET 0) AS a (amount)
        WHERE status IN ('applied', 'committed')
            AND kind IN ('register', 'amend', 'settle', 'cashout', 'reverse')
    )
    SELECT bet_id, trim(kind || ' ' || key) || CASE
        WHEN version IS NULL THEN format(' was answered %s and has no event', status)
        WHEN status IS NULL THEN format(' is event %s, and no stored answer says so', version)
        ELSE format(' was answered with %s minor units, and its event has %s',
            answered.paid_minor, happened.paid_minor) END
    FROM happened FULL JOIN answered USING (bet_id, kind, key)
    WHERE version IS NULL OR status IS NULL
        OR answered.paid_minor IS DISTINCT FROM happened.paid_minor
    """,
    """
    SELECT bet_id, format('%s is stored as %s, and its answer says %s',
        trim(kind || ' ' || key), status, result->>'status')
    FROM operations WHERE status IS DISTINCT FROM result->>'status'
    """,
)

_NO_BET = "NOT EXISTS (SELECT FROM bets WHERE bets.bet_id = child.bet_id)"
_WAITS_FOR_BET = "status = 'pending' AND parked IS NOT NULL"

ORPHANS = sql_rule(
    "no_orphans",
    f"""
    SELECT bet_id, format('it has no row in bets, but %s in %s', count(*), place)
    FROM (
        SELECT bet_id, 'bet_events' AS place FROM bet_events
        UNION ALL SELECT bet_id, 'ledger' FROM ledger
        UNION ALL SELECT bet_id, 'orders' FROM orders
        UNION ALL SELECT bet_id, 'operations' FROM operations WHERE NOT ({_WAITS_FOR_BET})
    ) AS child
    WHERE {_NO_BET} GROUP BY bet_id, place
    """,
)

PENDING = sql_rule(
    "pending_can_finish",
    """
    SELECT bet_id, format(CASE WHEN on_bet.key IS NULL
        THEN 'cashout %s is pending, and the bet is not waiting for it'
        ELSE 'it waits for cashout %s, which is not pending' END, key)
    FROM (
        SELECT bet_id, coalesce(pending->'claim'->>'idempotency_key', '') AS key
        FROM bets WHERE due_at IS NOT NULL AND pending->'claim'->>'order_id' IS NULL
    ) AS on_bet
    FULL JOIN (
        SELECT bet_id, key FROM operations WHERE status = 'pending' AND parked IS NULL
    ) AS stored USING (bet_id, key)
    WHERE on_bet.key IS NULL OR stored.key IS NULL
    """,
    f"""
    SELECT bet_id, format('%s %s still waits for the bet, which is registered', kind, key)
    FROM operations JOIN bets USING (bet_id) WHERE {_WAITS_FOR_BET}
    """,
)

OVERDUE = sql_rule(
    "nothing_overdue",
    """
    SELECT bet_id, format('a cashout was due at %s and is not decided', due_at)
    FROM bets WHERE due_at < now() - CAST(:grace AS interval)
    """,
    """
    SELECT coalesce(bet_id, encode(substr(key, 1, 255), 'escape'), '(none)'),
        format('its outbox rows, %s in all, have been unsent since %s', count(*), min(created_at))
    FROM outbox LEFT JOIN unnest(bet_ids) AS bet_id ON true
    WHERE created_at < now() - CAST(:grace AS interval) GROUP BY 1
    """,
)

PARKED = f"SELECT count(*) FROM operations AS child WHERE {_WAITS_FOR_BET} AND {_NO_BET}"
"""Counts the parked commands. They are reported, and do not fail the audit."""
