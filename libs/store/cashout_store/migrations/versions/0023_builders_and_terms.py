"""Add a bet builder's parts, and the policy terms `grace_seconds` and `extra_delay_seconds`."""

from alembic import op

revision = "0023"
down_revision = "0022"

# Each view is locked before its table, as a reader locks them.
_STATEMENTS = """
LOCK bet_view, market_view, policy_view, policy_history_view;

ALTER TABLE bets ADD is_undated boolean;

CREATE OR REPLACE VIEW bet_view AS
    SELECT bet_id, account_id, currency, exponent, stake_minor, legs, system, max_payout_minor,
        eligible, version, priced_version, cashed_minor, cashout_paid_minor, last_cashout,
        revision, outcome, settlement_paid_minor, pending, due_at, amendment, live_orders,
        registered_at, each_way, free_bet, groups, coalesce(placed_at, registered_at) AS placed_at,
        held_from, metadata, paid_elsewhere_minor, cashed_twice_minor, is_undated
    FROM bets, (SELECT) AS read_only;

ALTER TABLE order_triggers ADD grace_ends_at timestamptz;

CREATE INDEX order_triggers_in_grace ON order_triggers (grace_ends_at)
    WHERE grace_ends_at IS NOT NULL;

ALTER TABLE markets
    ADD depends_on json,
    ADD priced_at timestamptz,
    ADD decided_at timestamptz,
    ADD last_selections json;

CREATE INDEX markets_by_part ON markets
    USING gin (jsonb_path_query_array(CAST(depends_on AS jsonb), '$[*].market_id'))
    WITH (fastupdate = off) WHERE depends_on IS NOT NULL;

CREATE OR REPLACE VIEW market_view AS
    SELECT market_id, sequence, markets.as_of, status, delay_seconds, groups, selections, halted,
        orders_wait_until, event_id, deductions, inactive, markets.source, names,
        sources.as_of AS vouched_at,
        EXISTS (
            SELECT FROM sources AS anywhere WHERE anywhere.source = markets.source
                AND anywhere.down_as_of >= coalesce(sources.as_of, '-infinity')
        ) AS source_is_down,
        (
            SELECT max(down_until) FROM sources AS anywhere WHERE anywhere.source = markets.source
        ) AS source_down_until,
        winners, starts_at, can_refund, book, book_held_until, missed_update, last_halt_at, voids,
        depends_on, priced_at, decided_at
    FROM markets
        LEFT JOIN sources
            ON sources.source = markets.source AND sources.partition = markets.partition,
        (SELECT) AS read_only;

ALTER TABLE policies ADD grace_seconds float8, ADD extra_delay_seconds float8;

CREATE OR REPLACE VIEW policy_view AS SELECT policies.* FROM policies, (SELECT) AS read_only;

ALTER TABLE policy_history ADD grace_seconds float8, ADD extra_delay_seconds float8;

CREATE OR REPLACE VIEW policy_history_view AS
    SELECT policy_history.* FROM policy_history, (SELECT) AS read_only
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
