"""Let an outbox row hold a bundle of messages, and store the outbox's watermark."""

from alembic import op

revision = "0017"
down_revision = "0016"

_WATERMARK = """coalesce((
    SELECT id FROM outbox_watermark WHERE store_id = concat_ws('/',
        extract(epoch FROM pg_postmaster_start_time()),
        (SELECT oid FROM pg_database WHERE datname = current_database()),
        pg_relation_filenode(to_regclass('bet_events')))
), 0)"""

# The views are locked before their table, as a reader locks them. Renaming `retry_at` stops an
# older relay, which would take a bundle for a message.
_STATEMENTS = rf"""
LOCK outbox_view, unpublished_view;

ALTER TABLE outbox RENAME retry_at TO refused_until;

ALTER VIEW outbox_view RENAME retry_at TO refused_until;

ALTER TABLE outbox ADD place integer NOT NULL DEFAULT 0, ADD unpacked_bytes integer,
    DROP CONSTRAINT outbox_pkey, ADD PRIMARY KEY (id, place);

ALTER TYPE journaled_outbox_row ADD ATTRIBUTE unpacked_bytes integer;

DROP INDEX outbox_unpublished, outbox_by_lane;

CREATE INDEX outbox_unpublished ON outbox (id) WHERE topic = 'journal';

CREATE INDEX outbox_by_lane
    ON outbox ((hashtext(encode(coalesce(key, '\x'::bytea), 'hex')) & 7), id, place);

CREATE TABLE outbox_watermark (store_id text PRIMARY KEY, id bigint NOT NULL);

CREATE OR REPLACE VIEW outbox_view AS
    SELECT id, topic, key, refused_until, place FROM outbox, (SELECT) AS read_only
    WHERE id > {_WATERMARK};

CREATE OR REPLACE VIEW unpublished_view AS
    SELECT id, bet_ids, created_at FROM outbox, (SELECT) AS read_only
    WHERE topic = 'journal' AND id > {_WATERMARK}
"""


def upgrade() -> None:
    for statement in _STATEMENTS.split(";\n\n"):
        op.execute(statement)
