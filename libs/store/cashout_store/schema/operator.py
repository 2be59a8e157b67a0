"""The tables that `cashout recover` and `cashout redrive` write."""

from sqlalchemy import BigInteger, Column, Identity, Index, LargeBinary, Table, select

from cashout_store.schema.base import NOW, Key, Timestamp, metadata, read_only_view, required

# No service starts work while a recovery is unfinished.
recoveries = Table(
    "recoveries",
    metadata,
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    required("started_at", Timestamp, default=NOW),
    Column("finished_at", Timestamp),
)

recovery_view = read_only_view("recovery_view", select(recoveries))


# The dead letters that have been sent again.
redriven = Table(
    "redriven",
    metadata,
    Column("letter_id", Key, primary_key=True),
    # A hash of the value, to recognise a command that became a dead letter again.
    required("fingerprint", LargeBinary),
    required("sent_at", Timestamp, default=NOW),
    Index("redriven_by_fingerprint", "fingerprint"),
)
