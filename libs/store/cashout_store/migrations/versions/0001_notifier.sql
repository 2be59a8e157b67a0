-- Written by the notifier alone.

CREATE TABLE deliveries (
    event_id    text COLLATE "C" PRIMARY KEY,
    bet_id      text COLLATE "C" NOT NULL,
    body        bytea NOT NULL,
    traceparent text NOT NULL,
    state       text NOT NULL DEFAULT 'waiting',
    tries       integer NOT NULL DEFAULT 0,
    next_try_at timestamptz DEFAULT now(),
    last_error  text,
    created_at  timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT deliveries_state_is_known CHECK (state IN ('waiting', 'delivered', 'given_up')),
    CONSTRAINT deliveries_waiting_is_scheduled CHECK ((state = 'waiting') = (next_try_at IS NOT NULL))
);

CREATE INDEX deliveries_due ON deliveries (next_try_at) WHERE next_try_at IS NOT NULL;

CREATE INDEX deliveries_ended ON deliveries (state, created_at) WHERE state <> 'waiting';

-- Never deleted: a row is the record that an event has been paid.
CREATE TABLE transfers (
    event_id       text COLLATE "C" PRIMARY KEY,
    bet_id         text COLLATE "C" NOT NULL,
    bet_version    bigint NOT NULL,
    account_id     text NOT NULL,
    amount         numeric NOT NULL,
    currency       text NOT NULL,
    correlation_id text NOT NULL,
    traceparent    text NOT NULL,
    state          text NOT NULL DEFAULT 'new',
    tries          integer NOT NULL DEFAULT 0,
    next_try_at    timestamptz DEFAULT now(),
    last_error     text,
    created_at     timestamptz NOT NULL DEFAULT now(),
    ended_at       timestamptz,
    unannounced    boolean NOT NULL DEFAULT false,
    checked_at     timestamptz NOT NULL DEFAULT '-infinity',
    -- What the wallet said when it was last asked, if that is not what we hold.
    difference     text,
    CONSTRAINT transfers_state_is_known CHECK (
        state IN ('new', 'unknown', 'pending', 'confirmed', 'refused')),
    CONSTRAINT transfers_are_never_dropped CHECK (
        (state IN ('confirmed', 'refused')) = (next_try_at IS NULL)),
    CONSTRAINT transfers_end_at_a_time CHECK ((next_try_at IS NULL) = (ended_at IS NOT NULL)),
    CONSTRAINT transfers_move_money CHECK (amount <> 0)
);

CREATE UNIQUE INDEX transfers_by_bet ON transfers (bet_id, bet_version);

CREATE INDEX transfers_due ON transfers (next_try_at) WHERE next_try_at IS NOT NULL;

CREATE INDEX transfers_unannounced ON transfers (ended_at) WHERE unannounced;

CREATE INDEX transfers_to_check ON transfers (checked_at) WHERE ended_at IS NOT NULL;

CREATE INDEX transfers_troubled ON transfers (created_at)
    WHERE state <> 'confirmed' OR difference IS NOT NULL;

CREATE VIEW transfer_view AS
    SELECT event_id, bet_id, bet_version, amount, currency, state, ended_at
    FROM transfers, (SELECT) AS read_only;
