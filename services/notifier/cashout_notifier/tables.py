"""The tables that the notifier writes. Their constraints are in the migrations."""

from sqlalchemy import Column, Index, Integer, LargeBinary, Table, Text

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
