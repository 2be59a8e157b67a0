"""The tables that the quote service writes. Their constraints are in the migrations."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Table, Text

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

controls = Table(
    "controls",
    metadata,
    Column("scope", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    required("sequence", BigInteger),
    required("enabled", Boolean),
    Column("actor", Text),
    required("set_at", Timestamp),
    Index("controls_off", "scope", "id"),
)
