"""Add the new kinds of bet, deductions, policies, evidence, reversals and the log of offers."""

from alembic import op

revision = "0008"
down_revision = "0007"

# Nothing here reads or rewrites a table's rows. Each view is locked before its table, as a reader
# locks them, and the tables in the order in which commit uses them.
_STATEMENTS = """
LOCK bet_view, operation_view, market_view;

ALTER TABLE bets
    ADD each_way  boolean NOT NULL DEFAULT 'false',
    ADD free_bet  boolean NOT NULL DEFAULT 'false',
    ADD groups    text[] NOT NULL DEFAULT '{}',
    ADD placed_at timestamptz;

CREATE OR REPLACE VIEW bet_view AS
    SELECT bet_id, account_id, currency, exponent, stake_minor, legs, system, max_payout_minor,
        eligible, version, priced_version, cashed_minor, cashout_paid_minor, last_cashout,
        revision, outcome, settlement_paid_minor, pending, due_at, amendment, live_orders,
        registered_at, each_way, free_bet, groups, coalesce(placed_at, registered_at) AS placed_at
    FROM bets, (SELECT) AS read_only;

ALTER TABLE operations ADD evidence json;

CREATE OR REPLACE VIEW operation_view AS
    SELECT bet_id, kind, key, input_hash, status, result, correlation_id, created_at, decided_at,
        evidence
    FROM operations, (SELECT) AS read_only;

CREATE TYPE priced_operations_row AS (
    bet_id text, kind text, key text, input_hash bytea, status text, result text, parked text,
    correlation_id text, created_at timestamptz, decided_at timestamptz, evidence text);

CREATE VIEW history_view AS SELECT bet_events.* FROM bet_events, (SELECT) AS read_only;

ALTER TABLE ledger
    DROP CONSTRAINT ledger_is_between_house_and_customer,
    ADD CONSTRAINT ledger_is_between_house_and_customer CHECK (
        (debit IN ('house:cashouts', 'house:settlements') AND credit = 'customer')
        OR (debit = 'customer' AND credit = 'house:settlements')
        OR (debit = 'customer' AND credit = 'house:cashouts' AND starts_with(source, 'reversal:'))
    ) NOT VALID;

ALTER TABLE markets
    ADD event_id            text,
    ADD deductions          json,
    ADD inactive            json,
    ADD deductions_sequence bigint;

CREATE OR REPLACE VIEW market_view AS
    SELECT market_id, sequence, as_of, status, delay_seconds, groups, selections, halted,
        orders_wait_until, event_id, deductions, inactive
    FROM markets, (SELECT) AS read_only;

CREATE TABLE policies (
    scope           text COLLATE "C" NOT NULL,
    id              text COLLATE "C" NOT NULL,
    sequence        bigint NOT NULL,
    margin          numeric,
    price_tolerance numeric,
    max_amount      jsonb,
    actor           text,
    set_at          timestamptz NOT NULL DEFAULT now(),
    sent_at         timestamptz NOT NULL,
    PRIMARY KEY (scope, id),
    CONSTRAINT policies_scope_is_known CHECK (scope IN ('account', 'market', 'group', 'all')),
    CONSTRAINT policies_margin_is_a_share CHECK (margin >= 0 AND margin < 1)
);

CREATE INDEX policies_by_margin ON policies (margin);

CREATE INDEX policies_by_time ON policies (set_at);

CREATE TABLE policy_history (
    scope           text COLLATE "C" NOT NULL,
    id              text COLLATE "C" NOT NULL,
    sequence        bigint NOT NULL,
    margin          numeric,
    price_tolerance numeric,
    max_amount      jsonb,
    actor           text,
    set_at          timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (scope, id, sequence)
);

CREATE INDEX policy_history_by_time ON policy_history (set_at);

CREATE VIEW policy_view AS
    SELECT scope, id, sequence, margin, price_tolerance, max_amount, actor, set_at
    FROM policies, (SELECT) AS read_only;

CREATE VIEW policy_history_view AS
    SELECT policy_history.* FROM policy_history, (SELECT) AS read_only;

CREATE TABLE offers (
    account_id text COLLATE "C" NOT NULL,
    at         timestamptz NOT NULL,
    record_id  text COLLATE "C" NOT NULL,
    bet_id     text COLLATE "C" NOT NULL,
    answer     json NOT NULL,
    PRIMARY KEY (account_id, at, record_id)
);

CREATE INDEX offers_by_time ON offers (at);

CREATE VIEW offer_view AS SELECT offers.* FROM offers, (SELECT) AS read_only
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
