"""Add the market updates that quote has deferred."""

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
    SELECT market_id, to_timestamp(arrived_at_ms / 1000.0) AS arrived_at
    FROM deferred_updates, (SELECT) AS read_only
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
