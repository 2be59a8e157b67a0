"""Add sources and their heartbeats, markets' names, and the feed service's tables."""

from alembic import op

revision = "0009"
down_revision = "0008"

_STATEMENTS = """
LOCK market_view;

ALTER TABLE markets ADD source text COLLATE "C", ADD partition integer, ADD names json;

CREATE TABLE sources (
    source     text COLLATE "C" NOT NULL,
    partition  integer NOT NULL,
    as_of      timestamptz NOT NULL,
    arrived_at timestamptz NOT NULL,
    down_as_of timestamptz,
    down_until timestamptz,
    PRIMARY KEY (source, partition)
) WITH (fillfactor = 10);

CREATE OR REPLACE VIEW market_view AS
    SELECT market_id, sequence, markets.as_of, status, delay_seconds, groups, selections, halted,
        orders_wait_until, event_id, deductions, inactive, markets.source, names,
        CASE WHEN ignored_updates > 0 AND sources.as_of > markets.as_of THEN markets.as_of
            ELSE sources.as_of END AS vouched_at,
        EXISTS (
            SELECT FROM sources AS anywhere WHERE anywhere.source = markets.source
                AND anywhere.down_as_of >= coalesce(sources.as_of, '-infinity')
        ) AS source_is_down,
        down_until AS source_down_until
    FROM markets
        LEFT JOIN sources
            ON sources.source = markets.source AND sources.partition = markets.partition,
        (SELECT) AS read_only;

CREATE TABLE feed_leases (
    feed       text COLLATE "C" PRIMARY KEY,
    taken_at   timestamptz NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE TABLE feed_notes (
    feed     text COLLATE "C" NOT NULL,
    key      text COLLATE "C" NOT NULL,
    value    json NOT NULL,
    saved_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (feed, key)
)
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
