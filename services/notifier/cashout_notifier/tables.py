"""The tables that the notifier writes. Their constraints are in the migrations."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    Numeric,
    Table,
    Text,
)

from cashout_store.tables import Key, Timestamp, metadata, required

deliveries = Table(
    "deliveries",
    metadata,
    Column("event_id", Key, primary_key=True),
    required("bet_id", Key),
    required("body", LargeBinary),
    required("traceparent", Text),
    required("state", Text),
    required("tries", Integer),
    Column("next_try_at", Timestamp),
    Column("last_error", Text),
    required("created_at", Timestamp),
    Index("deliveries_due", "next_try_at"),
    Index("deliveries_ended", "state", "created_at"),
)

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
    required("state", Text),
    required("tries", Integer),
    Column("next_try_at", Timestamp),
    Column("last_error", Text),
    required("created_at", Timestamp),
    Column("ended_at", Timestamp),
    required("unannounced", Boolean),
    required("checked_at", Timestamp),
    Column("difference", Text),
    Index("transfers_by_bet", "bet_id", "bet_version", unique=True),
    Index("transfers_due", "next_try_at"),
    Index("transfers_unannounced", "ended_at"),
    Index("transfers_to_check", "checked_at"),
    Index("transfers_troubled", "created_at"),
)
