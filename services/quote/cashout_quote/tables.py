"""The tables that the quote service writes. Their constraints are in the migrations."""

from sqlalchemy import JSON, BigInteger, Column, Double, Table, Text

from cashout_store.tables import Key, Timestamp, metadata, required

markets = Table(
    "markets",
    metadata,
    Column("market_id", Key, primary_key=True),
    required("sequence", BigInteger),
    required("as_of", Timestamp),
    required("stated_as_of", Timestamp),
    required("arrived_at", Timestamp),
    required("status", Text),
    required("delay_seconds", Double),
    required("groups", JSON),
    required("selections", JSON),
    Column("halted", JSON),
)
