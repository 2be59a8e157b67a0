"""Name a bet's other legs and its account in its triggers, and index the queues that are polled."""

from alembic import op

revision = "0018"
down_revision = "0017"

# An each-way bet's triggers get no other legs until it next changes. They only find it more often.
FILL_IN = """
UPDATE order_triggers AS stored
SET account_id = bets.account_id,
    leg_count = json_array_length(legs) * (1 + CAST(each_way AS integer)),
    other_legs = (
        SELECT coalesce(jsonb_object_agg(leg ->> 'market_id', leg ->> 'selection_id'), '{}')
        FROM (
            SELECT leg FROM json_array_elements(legs) AS leg
            WHERE chance_ppb > 0 AND NOT each_way
                AND leg ->> 'market_id' <> stored.market_id AND leg ->> 'result' IS NULL
            LIMIT 11
        ) AS other
    )
FROM bets WHERE bets.bet_id = stored.bet_id
"""
_STATEMENTS = f"""
ALTER TABLE order_triggers
    ADD other_legs text NOT NULL DEFAULT '{{}}',
    ADD account_id text COLLATE "C" NOT NULL DEFAULT '',
    ADD leg_count smallint NOT NULL DEFAULT '1';

{FILL_IN};

DROP INDEX ready_timers_by_time;

CREATE INDEX ready_timers_by_kind ON ready_timers ((steps > 0), ready_at);

CREATE INDEX offer_changes_by_transaction ON offer_changes (written_by)
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
