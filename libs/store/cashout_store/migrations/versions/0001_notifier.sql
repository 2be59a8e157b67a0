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
