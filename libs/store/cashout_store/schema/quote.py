"""The tables in which the quote service stores markets, and their views."""

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    literal_column,
    select,
    text,
)

from cashout_store.schema.base import (
    TRANSACTION_ID,
    Key,
    Timestamp,
    append_only,
    check,
    metadata,
    read_only_view,
    required,
)

STUCK_AFTER_UPDATES = 3
"""A market is stuck once this many newer updates in a row have lost to its stored sequence."""

PRICE_SCOPE = "price"
"""In `offer_changes`, the scope of markets whose prices have changed."""
CANCEL_SCOPE = "cancel"
"""In `offer_changes`, the scope of a stop that cancels the orders of a group or of all bets."""
OFFER_CHANGES_KEPT_SECONDS = 60

markets = Table(
    "markets",
    metadata,
    Column("market_id", Key, primary_key=True),
    required("sequence", BigInteger),
    # The time that the feed stated, but never later than the update's arrival.
    required("as_of", Timestamp),
    required("stated_as_of", Timestamp),
    required("arrived_at", Timestamp),
    required("status", Text),
    required("delay_seconds", Double),
    required("groups", JSON),
    required("selections", JSON),
    Column("halted", JSON),
    # `StoredMarket` describes the other columns.
    Column("orders_wait_until", Timestamp),
    required("halted_by_feed", Boolean),
    Column("recent_prices", JSON),
    required("groups_sequence", BigInteger),
    Column("ignored_updates", BigInteger),
    Column("ignored_as_of", Timestamp),
    Column("reset_at", Timestamp),
    Column("event_id", Text),
    Column("deductions", JSON),
    Column("inactive", JSON),
    Column("deductions_sequence", BigInteger),
    Column("source", Key),
    Column("partition", Integer),
    Column("names", JSON),
    Column("winners", BigInteger),
    Column("starts_at", Timestamp),
    Column("can_refund", Boolean),
    Column("book", Text),
    Column("book_held_until", Timestamp),
    Column("missed_update", JSON),
    Column("kept_from", JSON),
    Column("last_halt_at", Timestamp),
    Column("voids", JSON),
    Column("depends_on", JSON),
    Column("priced_at", Timestamp),
    Column("decided_at", Timestamp),
    Column("last_selections", JSON),
    # A new price changes no indexed column, so PostgreSQL can update the row in place.
    Index("markets_by_event", "event_id"),
    Index(
        "markets_by_event_name",
        text("to_tsvector('simple', names ->> 'event')"),
        postgresql_using="gin",
    ),
    Index("markets_by_group", text("(groups::jsonb)"), postgresql_using="gin"),
    Index(
        "markets_by_part",
        text("jsonb_path_query_array(CAST(depends_on AS jsonb), '$[*].market_id')"),
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
        postgresql_where=text("depends_on IS NOT NULL"),
    ),
    Index("markets_ignoring_updates", "market_id", postgresql_where=text("ignored_updates > 0")),
    check("markets_status_is_known", "status IN ('open', 'suspended', 'closed')"),
    check("markets_halt_is_recorded", "status = 'open' OR halted IS NOT NULL"),
    postgresql_with={"fillfactor": 50},
)

# Records of `markets` that quote has read but not yet applied. Their markets are in doubt.
deferred_updates = Table(
    "deferred_updates",
    metadata,
    Column("market_id", Key, primary_key=True),
    required("partition", Integer),
    required("record_offset", BigInteger),
    required("arrived_at_ms", BigInteger),
    required("value", LargeBinary),
)

# Each source's last heartbeat on each partition of `markets`.
sources = Table(
    "sources",
    metadata,
    Column("source", Key, primary_key=True),
    Column("partition", Integer, primary_key=True),
    required("as_of", Timestamp),
    required("arrived_at", Timestamp),
    Column("down_as_of", Timestamp),  # The `as_of` when it was last down.
    Column("down_until", Timestamp),  # When it was last known to be down, by our clock.
    postgresql_with={"fillfactor": 10},
)

market_resets = Table(
    "market_resets",
    metadata,
    Column("market_id", Key, primary_key=True),
    Column("set_at", Timestamp, primary_key=True),
)

# Whose offers may have changed, or will at `changes_at`. Commit finds met orders from this.
offer_changes = Table(
    "offer_changes",
    metadata,
    required("scope", Text),  # A control's scope, or `PRICE_SCOPE`.
    required("ids", ARRAY(Text)),
    required("changes_at", Timestamp),
    required("written_by", BigInteger, default=TRANSACTION_ID),
    Index("offer_changes_by_time", "changes_at"),
    Index("offer_changes_by_transaction", "written_by"),
)

_ON_ITS_PARTITION = (sources.c.source == markets.c.source) & (
    sources.c.partition == markets.c.partition
)


def _source_is_down(source: str) -> ColumnElement[bool]:
    """A `down` on any partition counts on this one, until this one has a later `up`."""
    condition = f"""EXISTS (
        SELECT FROM sources AS anywhere WHERE anywhere.source = {source}
            AND anywhere.down_as_of >= coalesce(sources.as_of, '-infinity')
    )"""
    return literal_column(condition, Boolean)


_SOURCE_DOWN_UNTIL = literal_column(
    "(SELECT max(down_until) FROM sources AS anywhere WHERE anywhere.source = markets.source)",
    Timestamp,
)

market_view = read_only_view(
    "market_view",
    select(
        *markets.c["market_id", "sequence", "as_of", "status", "delay_seconds", "groups"],
        *markets.c["selections", "halted", "orders_wait_until"],
        *markets.c["event_id", "deductions", "inactive", "source", "names"],
        sources.c.as_of.label("vouched_at"),
        _source_is_down("markets.source").label("source_is_down"),
        _SOURCE_DOWN_UNTIL.label("source_down_until"),
        *markets.c["winners", "starts_at", "can_refund", "book", "book_held_until"],
        *markets.c["missed_update", "last_halt_at", "voids"],
        *markets.c["depends_on", "priced_at", "decided_at"],
    ).select_from(markets.outerjoin(sources, _ON_ITS_PARTITION)),
)
_ARRIVED_AT = literal_column("to_timestamp(arrived_at_ms / 1000.0)", Timestamp).label("arrived_at")
deferred_update_view = read_only_view(
    "deferred_update_view", select(deferred_updates.c.market_id, _ARRIVED_AT)
)
offer_change_view = read_only_view("offer_change_view", select(offer_changes))
source_view = read_only_view(
    "source_view", select(sources, _source_is_down("sources.source").label("is_down"))
)
append_only("market_resets")
