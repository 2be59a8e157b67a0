"""The table that `cashout recover` writes. It also restores commit's tables."""

from sqlalchemy import BigInteger, Column, Identity, Table, select

from cashout_store.schema.base import NOW, Timestamp, metadata, read_only_view, required

# No service starts work while a recovery is unfinished.
recoveries = Table(
    "recoveries",
    metadata,
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    required("started_at", Timestamp, default=NOW),
    Column("finished_at", Timestamp),
)

recovery_view = read_only_view("recovery_view", select(recoveries))
