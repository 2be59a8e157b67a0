"""Add a bet's metadata, and a copy of its groups and metadata to each new transfer."""

from alembic import op

revision = "0016"
down_revision = "0015"

# The view is locked before its table, as a reader locks them.
_STATEMENTS = """
LOCK bet_view;

ALTER TABLE bets ADD metadata text;

CREATE OR REPLACE VIEW bet_view AS
    SELECT bet_id, account_id, currency, exponent, stake_minor, legs, system, max_payout_minor,
        eligible, version, priced_version, cashed_minor, cashout_paid_minor, last_cashout,
        revision, outcome, settlement_paid_minor, pending, due_at, amendment, live_orders,
        registered_at, each_way, free_bet, groups, coalesce(placed_at, registered_at) AS placed_at,
        held_from, metadata
    FROM bets, (SELECT) AS read_only;

ALTER TABLE transfers ADD groups text NOT NULL DEFAULT '[]', ADD metadata text
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
