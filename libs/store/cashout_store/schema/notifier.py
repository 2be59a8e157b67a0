"""The tables that the notifier writes, and their views."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Identity,
    Index,
    Integer,
    LargeBinary,
    Numeric,
    Table,
    Text,
    case,
    select,
    text,
)

from cashout_store.schema.base import (
    NOW,
    Key,
    Timestamp,
    check,
    create_after_tables,
    metadata,
    read_only_view,
    required,
)
from cashout_store.schema.commit import bet_events, ledger

deliveries = Table(
    "deliveries",
    metadata,
    Column("event_id", Key, primary_key=True),
    required("bet_id", Key),
    required("body", LargeBinary),
    required("traceparent", Text),
    required("state", Text, default="waiting"),
    required("tries", Integer, default="0"),
    Column("next_try_at", Timestamp, server_default=NOW),
    Column("last_error", Text),
    required("created_at", Timestamp, default=NOW),
    required("account_id", Text, default=""),  # Empty if an earlier version stored the row.
    check("deliveries_state_is_known", "state IN ('waiting', 'delivered', 'given_up')"),
    check("deliveries_waiting_is_scheduled", "(state = 'waiting') = (next_try_at IS NOT NULL)"),
    Index("deliveries_due", "next_try_at", postgresql_where=text("next_try_at IS NOT NULL")),
    Index("deliveries_ended", "state", "created_at", postgresql_where=text("state <> 'waiting'")),
)

# No webhook goes to this URL until `ends_at`, which is infinity after a 410.
webhook_pauses = Table(
    "webhook_pauses",
    metadata,
    Column("url_hash", Text, primary_key=True),  # The URL itself may hold a secret.
    required("ends_at", Timestamp),
)

# Each answer to a request for a quote, for support.
offers = Table(
    "offers",
    metadata,
    Column("account_id", Key, primary_key=True),
    Column("at", Timestamp, primary_key=True),
    Column("record_id", Key, primary_key=True),  # The same however often its record is read.
    required("bet_id", Key),
    required("answer", JSON),
    Column("correlation_id", Text),
    Index("offers_by_time", "at"),
    Index("offers_by_correlation_id", "correlation_id"),
)

# Never deleted: a row is the record that an event has been paid.
transfers = Table(
    "transfers",
    metadata,
    Column("event_id", Key, primary_key=True),
    required("bet_id", Key),
    required("bet_version", BigInteger),
    required("account_id", Text),
    required("amount", Numeric),
    required("currency", Text),
    required("correlation_id", Text),
    required("traceparent", Text),
    required("state", Text, default="new"),
    required("tries", Integer, default="0"),
    Column("next_try_at", Timestamp, server_default=NOW),
    Column("last_error", Text),
    required("created_at", Timestamp, default=NOW),
    Column("ended_at", Timestamp),
    # True from when the transfer ends until its outcome is published to Kafka.
    required("unannounced", Boolean, default="false"),
    required("checked_at", Timestamp, default="-infinity"),
    # How the wallet's status differed from `state` at the last reconciliation, if it did.
    Column("difference", Text),
    # JSON, copied from the bet when the transfer is made, so that every try sends the same body.
    required("groups", Text, default="[]"),
    Column("metadata", Text),
    check(
        "transfers_state_is_known", "state IN ('new', 'unknown', 'pending', 'confirmed', 'refused')"
    ),
    check(
        "transfers_are_never_dropped", "(state IN ('confirmed', 'refused')) = (next_try_at IS NULL)"
    ),
    check("transfers_end_at_a_time", "(next_try_at IS NULL) = (ended_at IS NOT NULL)"),
    check("transfers_move_money", "amount <> 0"),
    Index("transfers_by_bet", "bet_id", "bet_version", unique=True),
    Index("transfers_due", "next_try_at", postgresql_where=text("next_try_at IS NOT NULL")),
    Index("transfers_unannounced", "ended_at", postgresql_where=text("unannounced")),
    Index("transfers_to_check", "checked_at", postgresql_where=text("ended_at IS NOT NULL")),
    Index(
        "transfers_troubled",
        "created_at",
        postgresql_where=text("state <> 'confirmed' OR difference IS NOT NULL"),
    ),
    # A query must say IS TRUE too, which keeps it from using the larger index above.
    Index(
        "transfers_to_repair",
        "event_id",
        postgresql_where=text("(state = 'refused' OR difference IS NOT NULL) IS TRUE"),
    ),
)

# Where paying starts. It has no row until the wallet is first switched on.
wallet_start = Table(
    "wallet_start",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default="true"),
    # Entries posted from this time on are paid. It is infinity once paying has been stopped.
    required("pay_from", Timestamp),
    # Every entry from this time on has a transfer or is queued. It follows `pay_from`.
    required("queued_from", Timestamp, default="infinity"),
    check("wallet_start_has_one_row", "only_row"),
)

# Ledger entries that the notifier has yet to turn into transfers, or to drop.
ledger_queue = Table(
    "ledger_queue",
    metadata,
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    required("bet_id", Key),
    required("source", Key),
    required("queued_at", Timestamp, default=NOW),
    # The outbox's last id when the notifier first saw the entry. Its event has no higher id.
    Column("outbox_id", BigInteger),
    Index("ledger_queue_by_outbox_id", "outbox_id", "id"),
    postgresql_with={
        "autovacuum_vacuum_scale_factor": 0,
        "autovacuum_vacuum_threshold": 20000,
        # Truncating the emptied table would lock out the commit transaction.
        "vacuum_truncate": "false",
    },
)

# A trigger, so that commit need not know of the queue, and no entry can miss it.
create_after_tables("""
CREATE FUNCTION queue_ledger_entries() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ledger_queue (bet_id, source) SELECT bet_id, source FROM new_entries;
    RETURN NULL;
END $$
""")
create_after_tables("""
CREATE TRIGGER ledger_feeds_queue AFTER INSERT ON ledger REFERENCING NEW TABLE AS new_entries
    EXECUTE FUNCTION queue_ledger_entries()
""")

_PAY_FROM = select(wallet_start.c.pay_from).where(wallet_start.c.only_row).scalar_subquery()

# The ledger entries that are to be paid and have no transfer yet.
awaiting_transfer_view = read_only_view(
    "awaiting_transfer_view",
    select(
        *ledger.c["event_id", "bet_id", "bet_version", "source", "account_id"],
        case(
            (ledger.c.credit == "customer", ledger.c.amount_minor), else_=-ledger.c.amount_minor
        ).label("amount_minor"),
        *ledger.c["currency", "exponent", "posted_at", "traceparent"],
        select(bet_events.c.correlation_id)
        .where(bet_events.c.bet_id == ledger.c.bet_id, bet_events.c.version == ledger.c.bet_version)
        .scalar_subquery()
        .label("correlation_id"),
    ).where(
        # IS TRUE keeps PostgreSQL from using the index on `posted_at`, so it looks up by bet.
        (ledger.c.posted_at >= _PAY_FROM).is_(True),
        # With NOT EXISTS, stale statistics can make PostgreSQL read every transfer for each entry.
        select(transfers.c.event_id)
        .where(transfers.c.event_id == ledger.c.event_id)
        .scalar_subquery()
        .is_(None),
    ),
)

offer_view = read_only_view("offer_view", select(offers))

ledger_queue_view = read_only_view(
    "ledger_queue_view", select(*ledger_queue.c["id", "bet_id", "source"])
)

unconfirmed_transfer_view = read_only_view(
    "unconfirmed_transfer_view",
    select(
        *transfers.c[
            "event_id", "bet_id", "account_id", "amount", "currency", "state", "created_at"
        ]
    ).where(transfers.c.state != "confirmed"),
)

transfer_view = read_only_view(
    "transfer_view",
    select(
        *transfers.c["event_id", "bet_id", "bet_version", "amount", "currency", "state", "ended_at"]
    ),
)
