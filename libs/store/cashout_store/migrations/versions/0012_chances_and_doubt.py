"""Store what a market's chances and its doubt come from, and the policy term `overround`."""

from alembic import op

revision = "0012"
down_revision = "0011"

# Each view is locked before its table, as a reader locks them.
# A market is in doubt if newer updates have lost to it, or if it is suspended and not by its feed.
_STATEMENTS = """
LOCK market_view, policy_view, policy_history_view;

ALTER TABLE markets
    ADD winners         bigint,
    ADD starts_at       timestamptz,
    ADD can_refund      boolean,
    ADD book            text,
    ADD book_held_until timestamptz,
    ADD missed_update   json,
    ADD kept_from       json;

UPDATE markets
SET missed_update = CASE
    WHEN ignored_updates > 0 THEN json_build_object(
        'reason', 'out_of_sequence', 'since', ignored_as_of, 'as_of', ignored_as_of)
    ELSE json_build_object(
        'reason', 'unreadable', 'since', arrived_at, 'as_of', arrived_at,
        'sequence', CAST(sequence AS numeric) + 1)
    END
WHERE ignored_updates > 0 OR (status = 'suspended' AND NOT halted_by_feed);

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
        winners, starts_at, can_refund, book, book_held_until, missed_update
    FROM markets
        LEFT JOIN sources
            ON sources.source = markets.source AND sources.partition = markets.partition,
        (SELECT) AS read_only;

ALTER TABLE policies ADD overround text;

CREATE INDEX policies_keeping_overround ON policies (scope) WHERE overround = 'keep';

CREATE OR REPLACE VIEW policy_view AS
    SELECT scope, id, sequence, margin, price_tolerance, max_amount, actor, set_at, overround
    FROM policies, (SELECT) AS read_only;

ALTER TABLE policy_history ADD overround text;

CREATE OR REPLACE VIEW policy_history_view AS
    SELECT policy_history.* FROM policy_history, (SELECT) AS read_only
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
