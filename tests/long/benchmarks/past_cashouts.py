"""Fills a store with a month of cashed-out bets. Paying a million would take too long, so SQL does.

Each bet has its own stake, odds and chances. The rows are as large as real ones, and each table
is filled in the order of its own times, so a report does not find a bet's rows side by side.
The amounts paid are made up, and do not follow from the evidence.
"""

DAYS = 30

# One bet in 4 is a treble with a leg won, one in 16 has six legs, and one in 5 is half cashed out.
# One in 10 is unsettled, and one in 200 has its cashout reversed.
_PLAN = f"""
    CREATE UNLOGGED TABLE plan AS
    SELECT md5('past ' || n) AS id, md5('account ' || n / 20) AS account, n, stake, cashed, paid,
        currency, paid_at, paid_at - interval '1 minute' * (luck % 4000) AS placed_at,
        paid_at + interval '1 second' * (luck % 40000) AS ended_at,
        outcome, n % 200 = 7 AS is_reversed,
        CASE outcome WHEN 'won' THEN stake * 3 WHEN 'void' THEN stake ELSE 0 END AS full_return,
        ARRAY['brand:' || luck % 7, 'shop:' || luck % 211] AS groups, legs.*
    FROM generate_series(1, $1::int) AS n,
        abs(hashint4(n)::bigint) AS luck,
        LATERAL (SELECT 100 + luck % 50000 AS stake) AS staked,
        LATERAL (SELECT CASE WHEN n % 5 = 0 THEN stake / 2 ELSE stake END AS cashed) AS part,
        LATERAL (SELECT
            cashed * (50 + luck % 97) / 100 AS paid,
            (ARRAY['EUR', 'EUR', 'GBP', 'SEK', 'USD'])[1 + luck / 7 % 5] AS currency,
            date_trunc('day', now()) - interval '{DAYS} days' * n / $1::int AS paid_at,
            CASE WHEN n % 10 = 7 THEN NULL WHEN luck % 50 = 0 THEN 'void'
                WHEN luck % 3 = 0 THEN 'won' ELSE 'lost' END AS outcome
        ) AS own,
        LATERAL (
            SELECT json_agg(leg) AS legs, json_agg(leg || found || state) AS priced_legs
            FROM generate_series(
                    1, CASE WHEN n % 16 = 1 THEN 6 WHEN n % 4 = 0 THEN 3 ELSE 1 END) AS place,
                abs(hashint8(luck + place)::bigint) AS draw,
                jsonb_build_object('market_id', 'past-' || draw % 20000, 'selection_id', 'home',
                    'odds', round(1.1 + draw % 900 / 100.0, 2)::text) AS leg,
                jsonb_build_object('sequence', draw, 'as_of', paid_at, 'status', 'open') AS found,
                LATERAL (SELECT CASE WHEN place = 2 THEN jsonb_build_object('result',
                    '{{"won": true, "void_factor": "0", "dead_heat_factor": "1"}}'::jsonb)
                ELSE jsonb_build_object(
                    'current_odds', round(1.1 + draw % 887 / 100.0, 2)::text,
                    'chance', round(0.95 / (1.1 + draw % 887 / 100.0) - draw % 9973 / 1e6, 12)::text
                ) END AS state) AS priced
        ) AS legs
"""
_BETS = """
    INSERT INTO bets (bet_id, account_id, currency, exponent, stake_minor, legs, system, eligible,
        version, priced_version, cashed_minor, cashout_paid_minor, last_cashout, revision, outcome,
        settlement_paid_minor, groups, registered_at, placed_at)
    SELECT id, account, currency, 2, stake, legs, '{}', true, version, version, cashed * stands,
        paid * stands, json_build_object('cashout_id', id, 'cashout_stake', cashed, 'amount', paid,
            'currency', currency, 'committed_at', paid_at),
        CASE WHEN outcome IS NOT NULL THEN 1 END, outcome, full_return * (stake - cashed) / stake,
        groups, placed_at, placed_at
    FROM plan, LATERAL (
        SELECT 2 + (outcome IS NOT NULL OR is_reversed)::int AS version,
            (NOT is_reversed)::int AS stands
    ) AS own ORDER BY placed_at
"""
_EVENTS = """
    INSERT INTO bet_events
    SELECT id, {version}, json_build_object({fields}), md5(id || {version}), {at}
    FROM plan WHERE {where} ORDER BY {at}
"""
_OPERATIONS = """
    INSERT INTO operations (
        bet_id, kind, key, input_hash, status, result, correlation_id, created_at, decided_at)
    SELECT id, '{kind}', {key}, decode(id, 'hex'), '{status}', '{{}}', md5(id || {version}), {at},
        {at}
    FROM plan WHERE {where} ORDER BY {at}
"""
_STEPS = [
    {
        "kind": "register",
        "key": "''",
        "status": "applied",
        "version": 1,
        "at": "placed_at",
        "where": "true",
        "fields": """'type', 'registered', 'bet', json_build_object('bet_id', id,
            'account_id', account, 'currency', currency, 'exponent', 2, 'stake_minor', stake,
            'legs', legs, 'groups', groups, 'placed_at', placed_at)""",
    },
    {
        "kind": "cashout",
        "key": "id",
        "status": "committed",
        "version": 2,
        "at": "paid_at",
        "where": "true",
        "fields": """'idempotency_key', id, 'stake_minor', cashed, 'amount_minor', paid,
            'evidence', json_build_object('formula', 2, 'currency', currency,
                'stake', round(stake / 100.0, 2)::text,
                'cashout_stake', round(cashed / 100.0, 2)::text, 'legs', priced_legs,
                'margin', '0.05', 'price_tolerance', '0.02',
                'current_amount', round(paid / 100.0, 2)::text,
                'quoted_amount', round(paid / 100.0, 2)::text, 'accept', 'higher'),
            'type', 'cashed_out'""",
    },
    {
        "kind": "settle",
        "key": "'1'",
        "status": "applied",
        "version": 3,
        "at": "ended_at",
        "where": "outcome IS NOT NULL",
        "fields": """'revision', 1, 'outcome', outcome, 'full_return_minor', full_return,
            'payout_minor', full_return * (stake - cashed) / stake, 'type', 'settled'""",
    },
    {
        "kind": "reverse",
        "key": "id",
        "status": "applied",
        "version": 3,
        "at": "ended_at",
        "where": "is_reversed",
        "fields": """'cashout_id', id, 'idempotency_key', id, 'stake_minor', cashed,
            'amount_minor', paid, 'payout_minor', 0, 'type', 'reversed'""",
    },
]
_LEDGER = """
    INSERT INTO ledger (bet_id, account_id, currency, exponent, source, bet_version, event_id,
        debit, credit, amount_minor, posted_at)
    SELECT id, account, currency, 2, entry.* FROM plan, LATERAL (VALUES
        ('cashout:' || id, 2, id, 'house:cashouts', 'customer', paid, paid_at),
        ('settlement:1', 3, md5(id), 'house:settlements', 'customer',
            full_return * (stake - cashed) / stake, ended_at),
        ('reversal:' || id, 3, md5(id), 'customer', 'house:cashouts',
            paid * is_reversed::int, ended_at)
    ) AS entry (source, version, event_id, debit, credit, amount, at)
    WHERE amount > 0 ORDER BY at
"""


def add_past_cashouts(bed, bets):
    bed.query(_PLAN, bets)
    steps = [table.format(**step) for table in (_EVENTS, _OPERATIONS) for step in _STEPS]
    for statement in (_BETS, *steps, _LEDGER, "DROP TABLE plan"):
        bed.query(statement)
    bed.query("TRUNCATE ledger_queue")  # As a notifier would have left it.
    bed.query("VACUUM ANALYZE")
    bed.query("CHECKPOINT")
