"""Add a market's voids, and an index from a market to its bets."""

from alembic import op

revision = "0015"
down_revision = "0014"

# The view is locked before its table, as a reader locks them.
_STATEMENTS = """
CREATE INDEX IF NOT EXISTS bets_by_market ON bets
    USING gin (jsonb_path_query_array(CAST(legs AS jsonb), 'strict $.**.market_id'))
    WITH (fastupdate = off);

LOCK market_view;

ALTER TABLE markets ADD voids json;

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
        winners, starts_at, can_refund, book, book_held_until, missed_update, last_halt_at, voids
    FROM markets
        LEFT JOIN sources
            ON sources.source = markets.source AND sources.partition = markets.partition,
        (SELECT) AS read_only
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
