"""The table that `cashout redrive` writes: the dead letters that it has dealt with."""

from sqlalchemy import Column, Index, LargeBinary, Table

from cashout_store.schema.base import NOW, Key, Timestamp, metadata, required

redriven = Table(
    "redriven",
    metadata,
    Column("letter_id", Key, primary_key=True),
    # A hash of the value, to recognise a command that became a dead letter again.
    required("fingerprint", LargeBinary),
    required("sent_at", Timestamp, default=NOW),
    Index("redriven_by_fingerprint", "fingerprint"),
)
