-- Written by the commit service alone. Ids sort as bytes (COLLATE "C"), which is faster than a
-- locale and cannot change with the operating system. There are no foreign keys: all of a bet's
-- rows are written in one transaction under its lock, and `cashout audit` checks them.

CREATE TABLE bets (
    bet_id                text COLLATE "C" PRIMARY KEY,
    account_id            text COLLATE "C" NOT NULL,
    currency              text NOT NULL,
    exponent              smallint NOT NULL,
    stake_minor           bigint NOT NULL,
    legs                  json NOT NULL,
    system                smallint[] NOT NULL,
    max_payout_minor      bigint,
    eligible              boolean NOT NULL,
    version               bigint NOT NULL,
    priced_version        bigint NOT NULL,
    cashed_minor          bigint NOT NULL,
    cashout_paid_minor    bigint NOT NULL,
    last_cashout          json,
    revision              bigint,
    outcome               text,
    settlement_paid_minor bigint NOT NULL,
    pending               jsonb,
    due_at                timestamptz,
    amendment             bigint,
    live_orders           text[] NOT NULL DEFAULT '{}',
    registered_at         timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT bets_stake_is_positive CHECK (stake_minor > 0),
    CONSTRAINT bets_stake_is_sold_once CHECK (cashed_minor BETWEEN 0 AND stake_minor),
    CONSTRAINT bets_cashouts_pay_for_stake CHECK (
        cashout_paid_minor = 0 OR (cashout_paid_minor > 0 AND cashed_minor > 0)),
    CONSTRAINT bets_settlement_pays_for_stake CHECK (
        settlement_paid_minor = 0 OR (settlement_paid_minor > 0 AND cashed_minor < stake_minor
                                      AND coalesce(outcome, '') IN ('won', 'void'))),
    CONSTRAINT bets_outcome_has_revision CHECK ((outcome IS NULL) = (revision IS NULL)),
    CONSTRAINT bets_pending_is_due CHECK ((pending IS NULL) = (due_at IS NULL)),
    CONSTRAINT bets_pending_only_while_open CHECK (
        pending IS NULL OR (cashed_minor < stake_minor
                            AND coalesce(outcome, 'reopened') = 'reopened'))
) WITH (fillfactor = 70);

CREATE INDEX bets_by_account ON bets (account_id, registered_at, bet_id);

CREATE INDEX bets_due ON bets (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE bet_events (
    bet_id         text COLLATE "C" NOT NULL,
    version        bigint NOT NULL,
    fact           json NOT NULL,
    correlation_id text NOT NULL,
    occurred_at    timestamptz NOT NULL,
    PRIMARY KEY (bet_id, version)
);

CREATE TABLE operations (
    bet_id         text COLLATE "C" NOT NULL,
    kind           text COLLATE "C" NOT NULL,
    key            text COLLATE "C" NOT NULL,
    input_hash     bytea NOT NULL,
    status         text NOT NULL,
    result         json NOT NULL,
    -- The command itself, while it waits for its bet to be registered.
    parked         json,
    correlation_id text NOT NULL,
    created_at     timestamptz NOT NULL,
    decided_at     timestamptz,
    PRIMARY KEY (bet_id, kind, key),
    CONSTRAINT operations_status_is_known CHECK (
        status IN ('applied', 'committed', 'rejected', 'pending', 'invalid')),
    CONSTRAINT operations_pending_is_undecided CHECK ((status = 'pending') = (decided_at IS NULL))
);

CREATE INDEX operations_pending ON operations (bet_id) WHERE status = 'pending';

CREATE TABLE orders (
    bet_id         text COLLATE "C" NOT NULL,
    order_id       text COLLATE "C" NOT NULL,
    state          text NOT NULL,
    correlation_id text NOT NULL,
    traceparent    text NOT NULL,
    steps          json NOT NULL,
    fills_minor    bigint[] NOT NULL,
    expires_at     timestamptz,
    reason         text,
    cause          text,
    placed_at      timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (bet_id, order_id),
    CONSTRAINT orders_state_is_known CHECK (state IN (
        'working', 'partially_filled', 'filled', 'cancel_requested', 'canceled', 'rejected', 'expired')),
    CONSTRAINT orders_fill_each_step_once CHECK (cardinality(fills_minor) <= json_array_length(steps)),
    CONSTRAINT orders_filled_means_every_step CHECK (
        state <> 'filled' OR cardinality(fills_minor) = json_array_length(steps))
);

CREATE INDEX orders_expiring ON orders (expires_at)
    WHERE expires_at IS NOT NULL AND state IN ('working', 'partially_filled');

-- Derived from bets and orders, and rewritten whenever either changes.
CREATE TABLE order_triggers (
    bet_id       text COLLATE "C" NOT NULL,
    market_id    text COLLATE "C" NOT NULL,
    selection_id text COLLATE "C" NOT NULL,
    chance_ppb   bigint NOT NULL,
    id           bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (bet_id, market_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

-- It ends in `id`, not `bet_id`: three ids at their longest would not fit an index entry.
CREATE INDEX order_triggers_by_price ON order_triggers (market_id, selection_id, chance_ppb, id);

-- Every request that made no operation: a repeat, a reused key, an unknown bet.
CREATE TABLE attempts (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bet_id         text COLLATE "C" NOT NULL,
    account_id     text COLLATE "C",
    kind           text NOT NULL,
    key            text,
    status         text NOT NULL,
    reason         text,
    replayed       boolean NOT NULL,
    correlation_id text NOT NULL,
    attempted_at   timestamptz NOT NULL
);

CREATE INDEX attempts_by_account ON attempts (account_id, attempted_at);

-- One row holds both sides of an entry, so half of one can never be stored.
CREATE TABLE ledger (
    bet_id       text COLLATE "C" NOT NULL,
    source       text COLLATE "C" NOT NULL,
    bet_version  bigint NOT NULL,
    event_id     text NOT NULL,
    account_id   text COLLATE "C" NOT NULL,
    debit        text NOT NULL,
    credit       text NOT NULL,
    amount_minor bigint NOT NULL,
    currency     text NOT NULL,
    exponent     smallint NOT NULL,
    posted_at    timestamptz NOT NULL,
    CONSTRAINT ledger_pays_a_source_once PRIMARY KEY (bet_id, source),
    CONSTRAINT ledger_amount_is_positive CHECK (amount_minor > 0),
    CONSTRAINT ledger_is_between_house_and_customer CHECK (
        (debit IN ('house:cashouts', 'house:settlements') AND credit = 'customer')
        OR (debit = 'customer' AND credit = 'house:settlements'))
);

CREATE INDEX ledger_by_time ON ledger (posted_at);

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = 'restrict_violation', MESSAGE = TG_TABLE_NAME || ' is append-only';
END $$;

CREATE TRIGGER ledger_is_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger
    EXECUTE FUNCTION refuse_change();

CREATE TRIGGER bet_events_are_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON bet_events
    EXECUTE FUNCTION refuse_change();

CREATE TABLE outbox (
    -- With a cache, a later transaction on another connection could draw a lower id.
    id          bigint GENERATED ALWAYS AS IDENTITY (CACHE 1) PRIMARY KEY,
    topic       text NOT NULL,
    key         bytea,
    value       bytea,
    type        text NOT NULL,
    message_id  text NOT NULL,
    traceparent text NOT NULL,
    headers     json,
    created_at  timestamptz NOT NULL DEFAULT now(),
    -- Set once Kafka has refused the row.
    retry_at    timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000,
        -- Truncating the emptied table would lock out the commit transaction.
        vacuum_truncate = false);

-- A hash index has no limit on the size of a key, and a dead letter's key can be anything.
CREATE INDEX outbox_refused ON outbox USING hash (key) WHERE retry_at IS NOT NULL;

-- The rows that every cashout adds, as they are sent. The driver encodes one array of these in a
-- quarter of the time that it needs for an array of each column. Running services know a type by
-- its fields, so never alter one: add another.
CREATE TYPE bet_events_row AS (
    bet_id text, version bigint, fact text, correlation_id text, occurred_at timestamptz);

CREATE TYPE operations_row AS (
    bet_id text, kind text, key text, input_hash bytea, status text, result text, parked text,
    correlation_id text, created_at timestamptz, decided_at timestamptz);

CREATE TYPE ledger_row AS (
    bet_id text, source text, bet_version bigint, event_id text, account_id text, debit text,
    credit text, amount_minor bigint, currency text, exponent smallint, posted_at timestamptz);

CREATE TYPE outbox_row AS (
    topic text, key bytea, value bytea, type text, message_id text, traceparent text, headers text);

-- A second item in FROM keeps PostgreSQL from making a view writable.
CREATE VIEW bet_view AS SELECT bets.* FROM bets, (SELECT) AS read_only;

CREATE VIEW operation_view AS
    SELECT bet_id, kind, key, input_hash, status, result, correlation_id, created_at, decided_at
    FROM operations, (SELECT) AS read_only;

CREATE VIEW order_view AS SELECT orders.* FROM orders, (SELECT) AS read_only;

CREATE VIEW attempt_view AS SELECT attempts.* FROM attempts, (SELECT) AS read_only;

CREATE VIEW ledger_view AS SELECT ledger.* FROM ledger, (SELECT) AS read_only;
