"""Add triggers for stop-losses, and stops that cancel orders."""

from alembic import op

revision = "0022"
down_revision = "0021"

# Each view is locked before its table, as a reader locks them.
_STATEMENTS = """
LOCK control_view, hold_view, control_history_view;

ALTER TABLE control_history ADD cancel_orders boolean;

CREATE INDEX control_history_of_cancels ON control_history (scope, id) WHERE cancel_orders;

CREATE OR REPLACE VIEW control_history_view AS
    SELECT scope, id, sequence, enabled, actor, set_at, note, expires_at, number, cancel_orders
    FROM control_history, (SELECT) AS read_only;

CREATE VIEW order_hold_view AS
    SELECT scope, id, number, set_at,
        (SELECT off_until FROM holds WHERE holds.number = control_history.number) AS off_until
    FROM control_history, (SELECT) AS read_only
    WHERE cancel_orders AND (expires_at <= sent_at) IS NOT TRUE;

CREATE OR REPLACE VIEW hold_view AS
    SELECT hold.* FROM (
        SELECT control_history.scope, control_history.id, sequence, enabled, actor, set_at, note,
            expires_at, holds.number, off_until, cancel_orders
        FROM holds JOIN control_history ON holds.number = control_history.number
        UNION ALL
        SELECT CAST('bet' AS text) COLLATE "C", bet_id, CAST(-1 AS bigint) AS sequence,
            false AS enabled, CAST(NULL AS text) AS actor, held_from,
            CAST('A cashout was reversed' AS text) AS note, CAST(NULL AS timestamptz) AS expires_at,
            CAST(0 AS bigint) AS number, coalesce((
                SELECT min(set_at) FROM control_history
                WHERE enabled AND scope = 'bet' AND id = bets.bet_id AND sent_at > bets.held_from
            ), 'infinity'), CAST(NULL AS boolean) AS cancel_orders
        FROM bets WHERE held_from IS NOT NULL
    ) AS hold, (SELECT) AS read_only
    WHERE off_until > clock_timestamp();

CREATE OR REPLACE VIEW control_view AS
    SELECT DISTINCT ON (scope, id) scope, id, sequence, enabled, actor, set_at, note, expires_at,
        cancel_orders
    FROM (
        SELECT scope, id, sequence, enabled, actor, set_at, note, expires_at, off_until,
            set_at AS sent_at, number, cancel_orders
        FROM hold_view
        UNION ALL
        SELECT scope, id, sequence, enabled, actor, set_at, note, expires_at,
            CAST(NULL AS timestamptz) AS off_until, sent_at, number, cancel_orders
        FROM control_history
    ) AS control, (SELECT) AS read_only
    ORDER BY scope, id, off_until DESC NULLS LAST, sent_at DESC, number DESC;

DROP INDEX order_triggers_by_price;

ALTER TABLE order_triggers
    ADD is_stop_loss boolean NOT NULL DEFAULT 'false',
    ADD max_chance_ppb bigint NOT NULL DEFAULT '1000000000',
    ADD has_two_halves boolean NOT NULL DEFAULT 'false',
    ADD search_key bigint GENERATED ALWAYS AS (
        CASE WHEN is_stop_loss AND other_legs = '{}' AND NOT has_two_halves
        THEN -1 - max_chance_ppb ELSE chance_ppb END
    ) STORED,
    DROP CONSTRAINT order_triggers_pkey,
    ADD PRIMARY KEY (bet_id, market_id, is_stop_loss);

CREATE INDEX order_triggers_by_price ON order_triggers (market_id, selection_id, search_key, id)
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
