"""Add the market updates that quote has deferred, and put their markets in doubt."""

from alembic import op

revision = "0020"
down_revision = "0019"

_STATEMENTS = """
CREATE TABLE deferred_updates (
    market_id     text COLLATE "C" PRIMARY KEY,
    partition     integer NOT NULL,
    record_offset bigint NOT NULL,
    arrived_at_ms bigint NOT NULL,
    value         bytea NOT NULL
);

CREATE VIEW deferred_update_view AS
    SELECT market_id FROM deferred_updates, (SELECT) AS read_only;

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
        winners, starts_at, can_refund, book, book_held_until,
        coalesce(markets.missed_update, (
            SELECT json_build_object('reason', 'intake_behind', 'since', since, 'as_of', since)
            FROM deferred_updates AS deferred, to_timestamp(arrived_at_ms / 1000.0) AS since
            WHERE deferred.market_id = markets.market_id
        )) AS missed_update,
        last_halt_at, voids
    FROM markets
        LEFT JOIN sources
            ON sources.source = markets.source AND sources.partition = markets.partition,
        (SELECT) AS read_only
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
