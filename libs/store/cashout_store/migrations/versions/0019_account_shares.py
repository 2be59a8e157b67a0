"""Add the account to each webhook, and keep the notifier's reads short in a backlog."""

from alembic import op

revision = "0019"
down_revision = "0018"

_STATEMENTS = """
CREATE OR REPLACE VIEW awaiting_transfer_view AS
    SELECT event_id, bet_id, bet_version, source, account_id,
        CASE WHEN credit = 'customer' THEN amount_minor ELSE -amount_minor END AS amount_minor,
        currency, exponent, posted_at, traceparent,
        (
            SELECT correlation_id FROM bet_events
            WHERE bet_events.bet_id = ledger.bet_id AND version = ledger.bet_version
        ) AS correlation_id
    FROM ledger, (SELECT) AS read_only
    WHERE (posted_at >= (SELECT pay_from FROM wallet_start WHERE only_row)) IS TRUE
        AND (SELECT event_id FROM transfers WHERE transfers.event_id = ledger.event_id) IS NULL;

CREATE INDEX transfers_to_repair ON transfers (event_id)
    WHERE (state = 'refused' OR difference IS NOT NULL) IS TRUE;

ALTER TABLE deliveries ADD account_id text NOT NULL DEFAULT '';

UPDATE deliveries SET account_id = bets.account_id FROM bets
    WHERE bets.bet_id = deliveries.bet_id AND (next_try_at IS NOT NULL OR state = 'given_up')
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
