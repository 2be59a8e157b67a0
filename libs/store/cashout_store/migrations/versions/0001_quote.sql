-- Written by the quote service alone.

CREATE TABLE markets (
    market_id     text COLLATE "C" PRIMARY KEY,
    sequence      bigint NOT NULL,
    -- As the feed stated it, but never later than its arrival.
    as_of         timestamptz NOT NULL,
    stated_as_of  timestamptz NOT NULL,
    arrived_at    timestamptz NOT NULL,
    status        text NOT NULL,
    delay_seconds double precision NOT NULL,
    groups        json NOT NULL,
    selections    json NOT NULL,
    halted        json,
    CONSTRAINT markets_status_is_known CHECK (status IN ('open', 'suspended', 'closed')),
    CONSTRAINT markets_halt_is_recorded CHECK (status = 'open' OR halted IS NOT NULL)
) WITH (fillfactor = 50);

CREATE VIEW market_view AS
    SELECT market_id, sequence, as_of, status, delay_seconds, groups, selections, halted
    FROM markets, (SELECT) AS read_only;
