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

CREATE TABLE controls (
    scope    text COLLATE "C" NOT NULL,
    id       text COLLATE "C" NOT NULL,
    sequence bigint NOT NULL,
    enabled  boolean NOT NULL,
    actor    text,
    set_at   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (scope, id),
    CONSTRAINT controls_scope_is_known CHECK (scope IN ('all', 'group', 'market', 'account', 'bet'))
);

CREATE INDEX controls_off ON controls (scope, id) WHERE NOT enabled;

CREATE VIEW control_view AS SELECT controls.* FROM controls, (SELECT) AS read_only;

CREATE VIEW switched_off_view AS SELECT scope, id FROM control_view WHERE NOT enabled;
