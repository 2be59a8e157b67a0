"""Add the policy term `shadow`, and what another system has paid on a bet."""

from alembic import op

revision = "0021"
down_revision = "0020"

# Each view is locked before its table, as a reader locks them.
_STATEMENTS = """
LOCK bet_view, policy_view, policy_history_view;

ALTER TABLE bets
    ADD paid_elsewhere_minor bigint NOT NULL DEFAULT '0',
    ADD cashed_twice_minor bigint NOT NULL DEFAULT '0';

CREATE OR REPLACE VIEW bet_view AS
    SELECT bet_id, account_id, currency, exponent, stake_minor, legs, system, max_payout_minor,
        eligible, version, priced_version, cashed_minor, cashout_paid_minor, last_cashout,
        revision, outcome, settlement_paid_minor, pending, due_at, amendment, live_orders,
        registered_at, each_way, free_bet, groups, coalesce(placed_at, registered_at) AS placed_at,
        held_from, metadata, paid_elsewhere_minor, cashed_twice_minor
    FROM bets, (SELECT) AS read_only;

ALTER TABLE policies ADD shadow boolean;

CREATE OR REPLACE VIEW policy_view AS SELECT policies.* FROM policies, (SELECT) AS read_only;

ALTER TABLE policy_history ADD shadow boolean;

CREATE OR REPLACE VIEW policy_history_view AS
    SELECT policy_history.* FROM policy_history, (SELECT) AS read_only
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
