"""The tables that the feed service writes."""

from sqlalchemy import JSON, Column, Table

from cashout_store.schema.base import NOW, Key, Timestamp, metadata, required

# Only the replica that holds a provider's lease follows it.
feed_leases = Table(
    "feed_leases",
    metadata,
    Column("feed", Key, primary_key=True),
    required("taken_at", Timestamp),
    required("expires_at", Timestamp),
)

# What the next holder must know, and cannot learn from the stored markets.
feed_notes = Table(
    "feed_notes",
    metadata,
    Column("feed", Key, primary_key=True),
    Column("key", Key, primary_key=True),
    required("value", JSON),
    required("saved_at", Timestamp, default=NOW),
)
