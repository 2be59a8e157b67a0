"""Record what has changed, for the search for met orders, and index the outbox by lane."""

from alembic import op

revision = "0011"
down_revision = "0010"

_STATEMENTS = """
CREATE TABLE offer_changes (
    scope      text NOT NULL,
    ids        text[] NOT NULL,
    changes_at timestamptz NOT NULL,
    written_by bigint NOT NULL DEFAULT CAST(CAST(pg_current_xact_id() AS text) AS bigint)
);

CREATE INDEX offer_changes_by_time ON offer_changes (changes_at);

CREATE VIEW offer_change_view AS SELECT offer_changes.* FROM offer_changes, (SELECT) AS read_only;

ALTER TABLE order_triggers ADD written_by bigint;

ALTER TABLE order_triggers
    ALTER written_by SET DEFAULT CAST(CAST(pg_current_xact_id() AS text) AS bigint);

CREATE INDEX order_triggers_by_transaction ON order_triggers (written_by);

CREATE INDEX outbox_by_lane ON outbox ((hashtext(encode(coalesce(key, ''), 'hex')) & 7), id);

CREATE INDEX outbox_refused_in_order ON outbox (id) WHERE retry_at IS NOT NULL
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
