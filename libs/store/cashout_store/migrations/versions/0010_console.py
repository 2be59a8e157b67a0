"""Add controls' notes, expiry and history, and the indexes and views that the console reads."""

from alembic import op

revision = "0010"
down_revision = "0009"

# Commands wait while the first three indexes are built. An operator can build them beforehand,
# without a lock: see docs/pages.md.
_STATEMENTS = """
CREATE INDEX IF NOT EXISTS operations_by_key ON operations (key)
    WHERE kind IN ('cashout', 'place');

CREATE INDEX IF NOT EXISTS operations_by_correlation_id ON operations (correlation_id)
    WHERE kind IN ('cashout', 'place');

CREATE INDEX IF NOT EXISTS attempts_by_correlation_id ON attempts (correlation_id);

CREATE INDEX markets_by_event ON markets (event_id);

CREATE INDEX markets_by_event_name ON markets USING gin (to_tsvector('simple', names ->> 'event'));

CREATE INDEX markets_by_group ON markets USING gin (CAST(groups AS jsonb));

CREATE VIEW source_view AS SELECT sources.* FROM sources, (SELECT) AS read_only;

LOCK switched_off_view, offer_view;

ALTER TABLE controls ADD note text, ADD expires_at timestamptz;

CREATE OR REPLACE VIEW control_view AS
    SELECT scope, id, sequence, enabled, actor, set_at, note, expires_at
    FROM controls, (SELECT) AS read_only;

CREATE OR REPLACE VIEW switched_off_view AS
    SELECT scope, id FROM control_view
    WHERE NOT enabled AND (expires_at IS NULL OR expires_at > clock_timestamp());

CREATE TABLE control_history (
    scope      text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    sequence   bigint NOT NULL,
    enabled    boolean NOT NULL,
    actor      text,
    set_at     timestamptz NOT NULL DEFAULT now(),
    note       text,
    expires_at timestamptz,
    PRIMARY KEY (scope, id, sequence, enabled)
);

INSERT INTO control_history SELECT * FROM control_view;

CREATE INDEX control_history_by_time ON control_history (set_at);

CREATE VIEW control_history_view AS
    SELECT control_history.* FROM control_history, (SELECT) AS read_only;

ALTER TABLE offers ADD correlation_id text;

CREATE INDEX offers_by_correlation_id ON offers (correlation_id);

CREATE OR REPLACE VIEW offer_view AS SELECT offers.* FROM offers, (SELECT) AS read_only;

CREATE VIEW unconfirmed_transfer_view AS
    SELECT event_id, bet_id, account_id, amount, currency, state, created_at
    FROM transfers, (SELECT) AS read_only WHERE state <> 'confirmed';

CREATE VIEW ledger_queue_view AS SELECT id, bet_id, source FROM ledger_queue, (SELECT) AS read_only
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
