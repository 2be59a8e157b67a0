"""Drop what nothing uses, fill two columns of markets, and show whether a source is down."""

from alembic import op

revision = "0014"
down_revision = "0013"

# Each view is locked before its table, as a reader locks them.
_STATEMENTS = """
DROP TYPE operations_row, ledger_row, outbox_row;

DROP VIEW switched_off_view;

LOCK market_view, source_view;

UPDATE markets SET groups_sequence = coalesce(groups_sequence, sequence),
    halted_by_feed = halted_by_feed IS TRUE AND status <> 'open'
WHERE groups_sequence IS NULL OR halted_by_feed IS NULL OR (halted_by_feed AND status = 'open');

ALTER TABLE markets ALTER groups_sequence SET NOT NULL, ALTER halted_by_feed SET NOT NULL;

CREATE OR REPLACE VIEW source_view AS
    SELECT source, partition, as_of, arrived_at, down_as_of, down_until,
        EXISTS (
            SELECT FROM sources AS anywhere WHERE anywhere.source = sources.source
                AND anywhere.down_as_of >= coalesce(sources.as_of, '-infinity')
        ) AS is_down
    FROM sources, (SELECT) AS read_only
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
