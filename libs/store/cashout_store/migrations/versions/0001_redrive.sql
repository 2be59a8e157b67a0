-- Written by `cashout redrive` alone: the dead letters that it has dealt with.

CREATE TABLE redriven (
    letter_id   text COLLATE "C" PRIMARY KEY,
    -- A hash of the value, by which a command that died again is known.
    fingerprint bytea NOT NULL,
    sent_at     timestamptz NOT NULL DEFAULT now()
);

CREATE INDEX redriven_by_fingerprint ON redriven (fingerprint);
