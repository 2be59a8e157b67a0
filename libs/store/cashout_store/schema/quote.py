"""The tables that the quote service writes, and their views."""

from typing import Any

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    Column,
    CreateView,
    Double,
    Index,
    Integer,
    Numeric,
    Table,
    Text,
    func,
    literal_column,
    select,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from cashout_contracts.policies import PolicyScope
from cashout_store.schema.base import (
    NOW,
    TRANSACTION_ID,
    Key,
    Timestamp,
    check,
    metadata,
    read_only_view,
    required,
    sql_list,
)

STUCK_AFTER_UPDATES = 3
"""A market is stuck once this many newer updates in a row have lost to its stored sequence."""

PRICE_SCOPE = "price"
"""In `offer_changes`, it names markets whose change affects only orders within their price."""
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
    # `StoredMarket` describes these. They are null in a row that an earlier release inserted.
    Column("orders_wait_until", Timestamp),
    Column("halted_by_feed", Boolean),
    Column("recent_prices", JSON),
    Column("groups_sequence", BigInteger),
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
    # A price changes none of these three, so it still updates its row in place.
    Index("markets_by_event", "event_id"),
    Index(
        "markets_by_event_name",
        text("to_tsvector('simple', names ->> 'event')"),
        postgresql_using="gin",
    ),
    Index("markets_by_group", text("(groups::jsonb)"), postgresql_using="gin"),
    Index("markets_ignoring_updates", "market_id", postgresql_where=text("ignored_updates > 0")),
    check("markets_status_is_known", "status IN ('open', 'suspended', 'closed')"),
    check("markets_halt_is_recorded", "status = 'open' OR halted IS NOT NULL"),
    postgresql_with={"fillfactor": 50},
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

controls = Table(
    "controls",
    metadata,
    Column("scope", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    required("sequence", BigInteger),
    required("enabled", Boolean),
    Column("actor", Text),
    required("set_at", Timestamp, default=NOW),
    # These are null in a row that an earlier release inserted.
    Column("sent_at", Timestamp),  # The Kafka timestamp of the control that is in force.
    Column("off_sequence", BigInteger),  # The highest of any switch-off, or -1.
    Column("off_until", Timestamp),  # When the control was last known to be off.
    Column("note", Text),
    Column("expires_at", Timestamp),
    Index("controls_by_off_until", "off_until"),
    check("controls_scope_is_known", "scope IN ('all', 'group', 'market', 'account', 'bet')"),
    Index("controls_off", "scope", "id", postgresql_where=text("NOT enabled")),
)

control_history = Table(
    "control_history",
    metadata,
    Column("scope", Key, primary_key=True),
    Column("id", Key, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),
    Column("enabled", Boolean, primary_key=True),
    Column("actor", Text),
    required("set_at", Timestamp, default=NOW),
    Column("note", Text),
    Column("expires_at", Timestamp),
    Index("control_history_by_time", "set_at"),
)


def _policy_columns(*, keyed_by_sequence: bool) -> list[Column[Any]]:
    return [
        Column("scope", Key, primary_key=True),
        Column("id", Key, primary_key=True),
        Column("sequence", BigInteger, primary_key=keyed_by_sequence, nullable=False),
        Column("margin", Numeric),
        Column("price_tolerance", Numeric),
        Column("max_amount", JSONB),
        Column("actor", Text),
        required("set_at", Timestamp, default=NOW),
    ]


# The latest version of each policy. One that has been removed has no terms.
policies = Table(
    "policies",
    metadata,
    *_policy_columns(keyed_by_sequence=False),
    required("sent_at", Timestamp),  # Its Kafka timestamp.
    Column("overround", Text),
    check("policies_scope_is_known", f"scope IN {sql_list(PolicyScope)}"),
    check("policies_margin_is_a_share", "margin >= 0 AND margin < 1"),
    Index("policies_by_margin", "margin"),
    Index("policies_by_time", "set_at"),
    Index("policies_keeping_overround", "scope", postgresql_where=text("overround = 'keep'")),
)

policy_history = Table(
    "policy_history",
    metadata,
    *_policy_columns(keyed_by_sequence=True),
    Column("overround", Text),
    Index("policy_history_by_time", "set_at"),
)

# Whose offers may have changed, or will when a hold ends. Commit finds met orders from this.
offer_changes = Table(
    "offer_changes",
    metadata,
    required("scope", Text),  # That of a control, or `PRICE_SCOPE`.
    required("ids", ARRAY(Text)),
    required("changes_at", Timestamp),
    required("written_by", BigInteger, default=TRANSACTION_ID),
    Index("offer_changes_by_time", "changes_at"),
)

_ON_ITS_PARTITION = (sources.c.source == markets.c.source) & (
    sources.c.partition == markets.c.partition
)
# A `down` on any partition stops a market. Only a later `up` on its own partition lifts that.
_SOURCE_IS_DOWN = literal_column(
    """EXISTS (
        SELECT FROM sources AS anywhere WHERE anywhere.source = markets.source
            AND anywhere.down_as_of >= coalesce(sources.as_of, '-infinity')
    )""",
    Boolean,
)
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
        _SOURCE_IS_DOWN.label("source_is_down"),
        _SOURCE_DOWN_UNTIL.label("source_down_until"),
        *markets.c["winners", "starts_at", "can_refund", "book", "book_held_until"],
        markets.c.missed_update,
    ).select_from(markets.outerjoin(sources, _ON_ITS_PARTITION)),
)
offer_change_view = read_only_view("offer_change_view", select(offer_changes))
source_view = read_only_view("source_view", select(sources))
control_view = read_only_view("control_view", select(*controls.c[*control_history.c.keys()]))
control_history_view = read_only_view("control_history_view", select(control_history))
policy_view = read_only_view(
    "policy_view", select(*(column for column in policies.c if column.name != "sent_at"))
)
policy_history_view = read_only_view("policy_history_view", select(policy_history))
off_until_view = read_only_view("off_until_view", select(*controls.c["scope", "id", "off_until"]))
switched_off_view = CreateView(
    select(*control_view.c["scope", "id"]).where(
        ~control_view.c.enabled,
        control_view.c.expires_at.is_(None) | (control_view.c.expires_at > func.clock_timestamp()),
    ),
    "switched_off_view",
    metadata=metadata,
).table
