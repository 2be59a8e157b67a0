"""The tables that the commit service writes, and their views.

There are no foreign keys: all of a bet's rows are written in one transaction under its lock, and
`cashout audit` checks them.
"""

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    Column,
    Computed,
    Identity,
    Index,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    func,
    select,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from cashout_contracts.orders import OrderState
from cashout_store.schema.base import (
    NOW,
    STORE_ID,
    TRANSACTION_ID,
    Key,
    Timestamp,
    append_only,
    check,
    create_after_tables,
    metadata,
    read_only_view,
    required,
    sql_list,
)

BET_MARKET_IDS = "jsonb_path_query_array(CAST(legs AS jsonb), 'strict $.**.market_id')"
"""SQL for a JSON array of the ids of a bet's markets, including those of its places."""

bets = Table(
    "bets",
    metadata,
    Column("bet_id", Key, primary_key=True),
    required("account_id", Key),
    required("currency", Text),
    required("exponent", SmallInteger),
    required("stake_minor", BigInteger),
    required("legs", JSON),
    required("system", ARRAY(SmallInteger)),
    Column("max_payout_minor", BigInteger),
    required("eligible", Boolean),
    required("version", BigInteger),
    required("priced_version", BigInteger),
    required("cashed_minor", BigInteger),
    required("cashout_paid_minor", BigInteger),
    Column("last_cashout", JSON),
    Column("revision", BigInteger),
    Column("outcome", Text),
    required("settlement_paid_minor", BigInteger),
    Column("pending", JSONB),
    Column("due_at", Timestamp),
    Column("amendment", BigInteger),
    required("live_orders", ARRAY(Text), default="{}"),
    required("registered_at", Timestamp, default=NOW),
    required("each_way", Boolean, default="false"),
    required("free_bet", Boolean, default="false"),
    required("groups", ARRAY(Text), default="{}"),
    Column("placed_at", Timestamp),  # Null if an early version registered the bet.
    Column("held_from", Timestamp),
    Column("metadata", Text),
    required("paid_elsewhere_minor", BigInteger, default="0"),
    required("cashed_twice_minor", BigInteger, default="0"),
    Column("is_undated", Boolean),
    check("bets_stake_is_positive", "stake_minor > 0"),
    check("bets_stake_is_sold_once", "cashed_minor BETWEEN 0 AND stake_minor"),
    check(
        "bets_cashouts_pay_for_stake",
        "cashout_paid_minor = 0 OR (cashout_paid_minor > 0 AND cashed_minor > 0)",
    ),
    check(
        "bets_settlement_pays_for_stake",
        "settlement_paid_minor = 0 OR (settlement_paid_minor > 0 AND cashed_minor < stake_minor"
        " AND coalesce(outcome, '') IN ('won', 'void'))",
    ),
    check("bets_outcome_has_revision", "(outcome IS NULL) = (revision IS NULL)"),
    check("bets_pending_is_due", "(pending IS NULL) = (due_at IS NULL)"),
    check(
        "bets_pending_only_while_open",
        "pending IS NULL"
        " OR (cashed_minor < stake_minor AND coalesce(outcome, 'reopened') = 'reopened')",
    ),
    Index("bets_by_account", "account_id", "registered_at", "bet_id"),
    # With a pending list, a search for many markets would read that list once for each.
    Index(
        "bets_by_market",
        text(BET_MARKET_IDS),
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
    ),
    Index("bets_held", "bet_id", postgresql_where=text("held_from IS NOT NULL")),
    Index("bets_due", "due_at", postgresql_where=text("due_at IS NOT NULL")),
    postgresql_with={"fillfactor": 70},
)

EVENT_SETS_LEGS = """(version = 1 OR strpos(CAST(fact AS text), '"amended"') > 0)"""
"""SQL that is true of each registration and amendment. It spares a cashout from parsing JSON."""
EVENT_SCOPE_IDS = (
    "(jsonb_path_query_array(CAST(fact AS jsonb), 'strict $.**.market_id')"
    " || jsonb_path_query_array(CAST(fact AS jsonb), '$.bet.groups[*]'))"
)
"""SQL for a JSON array of the markets and groups that such an event names."""

bet_events = Table(
    "bet_events",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    required("fact", JSON),
    required("correlation_id", Text),
    required("occurred_at", Timestamp),
    # Unlike `bets_by_market`, this still finds a bet that was amended to another market.
    Index(
        "bet_events_by_scope",
        text(EVENT_SCOPE_IDS),
        postgresql_using="gin",
        postgresql_with={"fastupdate": "off"},
        postgresql_where=text(EVENT_SETS_LEGS),
    ),
    info={"row_type": "bet_events_row"},
)

_FROM_A_CUSTOMER = text("kind IN ('cashout', 'place')")

operations = Table(
    "operations",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("kind", Key, primary_key=True),
    Column("key", Key, primary_key=True),
    required("input_hash", LargeBinary),
    required("status", Text),
    required("result", JSON),
    # The command itself, while it waits for its bet, or a reversal for its second operator.
    Column("parked", JSON),
    required("correlation_id", Text),
    required("created_at", Timestamp),
    Column("decided_at", Timestamp),
    # Only for a cashout that was rejected at once. Any other has its evidence in its event.
    Column("evidence", JSON),
    check(
        "operations_status_is_known",
        "status IN ('applied', 'committed', 'rejected', 'pending', 'invalid')",
    ),
    check("operations_pending_is_undecided", "(status = 'pending') = (decided_at IS NULL)"),
    Index("operations_pending", "bet_id", postgresql_where=text("status = 'pending'")),
    Index("operations_by_key", "key", postgresql_where=_FROM_A_CUSTOMER),
    Index("operations_by_correlation_id", "correlation_id", postgresql_where=_FROM_A_CUSTOMER),
    info={"row_type": "priced_operations_row"},
)

orders = Table(
    "orders",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("order_id", Key, primary_key=True),
    required("state", Text),
    required("correlation_id", Text),
    required("traceparent", Text),
    required("steps", JSON),
    required("fills_minor", ARRAY(BigInteger)),
    Column("expires_at", Timestamp),
    Column("reason", Text),
    Column("cause", Text),
    required("placed_at", Timestamp, default=NOW),
    check("orders_state_is_known", f"state IN {sql_list(OrderState)}"),
    check("orders_fill_each_step_once", "cardinality(fills_minor) <= json_array_length(steps)"),
    check(
        "orders_filled_means_every_step",
        "state <> 'filled' OR cardinality(fills_minor) = json_array_length(steps)",
    ),
    Index(
        "orders_expiring",
        "expires_at",
        postgresql_where=text(
            "expires_at IS NOT NULL AND state IN ('working', 'partially_filled')"
        ),
    ),
)

# Derived from bets and orders, and rewritten whenever either changes.
order_triggers = Table(
    "order_triggers",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("market_id", Key, primary_key=True),
    required("selection_id", Key),
    required("chance_ppb", BigInteger),
    Column("id", BigInteger, Identity(always=True), nullable=False),
    # Null in a row that was stored before the column was added.
    Column("written_by", BigInteger, server_default=TRANSACTION_ID),
    required("other_legs", Text, default="{}"),
    required("account_id", Key, default=""),
    required("leg_count", SmallInteger, default="1"),
    Column("is_stop_loss", Boolean, primary_key=True, server_default="false"),
    required("max_chance_ppb", BigInteger, default="1000000000"),
    required("has_two_halves", Boolean, default="false"),
    # A search reads downwards from a price. So a stop-loss that one price decides gets a negative
    # key, which falls as its threshold rises.
    Column(
        "search_key",
        BigInteger,
        Computed(
            "CASE WHEN is_stop_loss AND other_legs = '{}' AND NOT has_two_halves "
            "THEN -1 - max_chance_ppb ELSE chance_ppb END",
            persisted=True,
        ),
    ),
    Column("grace_ends_at", Timestamp),
    Index(
        "order_triggers_in_grace",
        "grace_ends_at",
        postgresql_where=text("grace_ends_at IS NOT NULL"),
    ),
    Index("order_triggers_by_transaction", "written_by"),
    # It ends in `id`, not `bet_id`: three ids at their longest would not fit an index entry.
    Index("order_triggers_by_price", "market_id", "selection_id", "search_key", "id"),
    postgresql_with={"autovacuum_vacuum_scale_factor": 0.02},
)

# Every request that made no operation: a repeat, a reused key, an unknown bet.
attempts = Table(
    "attempts",
    metadata,
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    required("bet_id", Key),
    Column("account_id", Key),
    required("kind", Text),
    Column("key", Text),
    required("status", Text),
    Column("reason", Text),
    required("replayed", Boolean),
    required("correlation_id", Text),
    required("attempted_at", Timestamp),
    Index("attempts_by_account", "account_id", "attempted_at"),
    Index("attempts_by_correlation_id", "correlation_id"),
)

# One row holds both sides of an entry, so half of one can never be stored.
ledger = Table(
    "ledger",
    metadata,
    required("bet_id", Key),
    required("source", Key),
    required("bet_version", BigInteger),
    required("event_id", Text),
    required("account_id", Key),
    required("debit", Text),
    required("credit", Text),
    required("amount_minor", BigInteger),
    required("currency", Text),
    required("exponent", SmallInteger),
    required("posted_at", Timestamp),
    Column("traceparent", Text),
    PrimaryKeyConstraint("bet_id", "source", name="ledger_pays_a_source_once"),
    check("ledger_amount_is_positive", "amount_minor > 0"),
    Index("ledger_by_time", "posted_at"),
    Index(
        "ledger_by_cashout_id",
        "event_id",
        postgresql_using="hash",
        postgresql_where=text("debit = 'house:cashouts'"),
    ),
    info={"row_type": "traced_ledger_row"},
)

OUTBOX_LANES = 8
OUTBOX_LANE = rf"(hashtext(encode(coalesce(key, '\x'::bytea), 'hex')) & {OUTBOX_LANES - 1})"

# A row is one message, or a bundle of them: see `cashout_commit.batch.bundles`.
outbox = Table(
    "outbox",
    metadata,
    # With a larger cache, a later transaction on another connection could draw a lower id.
    Column("id", BigInteger, Identity(always=True, cache=1), primary_key=True),
    required("topic", Text),
    Column("key", LargeBinary),
    Column("value", LargeBinary),
    required("type", Text),
    required("message_id", Text),
    required("traceparent", Text),
    Column("headers", JSON),
    required("created_at", Timestamp, default=NOW),
    Column("refused_until", Timestamp),  # When to try again, if Kafka has refused the row.
    Column("bet_ids", ARRAY(Text)),  # The bets of a journal record or a bundle.
    # The messages of a bundle that is split keep its id, and are numbered from 1.
    Column("place", Integer, primary_key=True, server_default="0"),
    Column("unpacked_bytes", Integer),  # The size of a bundle's messages.
    Index("outbox_unpublished", "id", postgresql_where=text("topic = 'journal'")),
    Index("outbox_by_lane", text(OUTBOX_LANE), "id", "place"),
    Index("outbox_refused_in_order", "id", postgresql_where=text("refused_until IS NOT NULL")),
    # A hash index has no limit on the size of a key, and a dead letter's key can be anything.
    Index(
        "outbox_refused",
        "key",
        postgresql_using="hash",
        postgresql_where=text("refused_until IS NOT NULL"),
    ),
    postgresql_with={
        "autovacuum_vacuum_scale_factor": 0,
        "autovacuum_vacuum_threshold": 20000,
        # Truncating the emptied table would lock out the commit transaction.
        "vacuum_truncate": "false",
    },
    info={"row_type": "journaled_outbox_row"},
)

# No outbox row has an id at or below this one, and no running transaction can add one. Readers
# start above it. Otherwise they would scan every deleted row that PostgreSQL has not vacuumed.
outbox_watermark = Table(
    "outbox_watermark",
    metadata,
    Column("store_id", Text, primary_key=True),  # A restored copy may count its ids from 1 again.
    required("id", BigInteger),
)
OUTBOX_WATERMARK = f"coalesce((SELECT id FROM outbox_watermark WHERE store_id = {STORE_ID}), 0)"

# For each partition of `events` and `journal`: the store has every record below `next_offset`.
published_offsets = Table(
    "published_offsets",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    required("topic_id", Text),
    required("next_offset", BigInteger),
    required("recovered_offset", BigInteger, default="0"),
    required("store_id", Text),
)

# How many of a topic's partitions the relay uses. Partitions that are added later stay empty.
pinned_partitions = Table(
    "pinned_partitions",
    metadata,
    Column("topic", Text, primary_key=True),
    required("partitions", Integer),
)

# Bets whose decision raised an error.
set_aside_bets = Table(
    "set_aside_bets",
    metadata,
    Column("bet_id", Key, primary_key=True),
    required("error", Text),
    required("set_aside_at", Timestamp, default=NOW),
    required("tried_at", Timestamp, default=NOW),
)

# The commands that wait for a bet that is set aside.
held_commands = Table(
    "held_commands",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    required("kind", Text),
    required("message", JSON),
    required("correlation_id", Text),
    required("traceparent", Text),
    Column("queued_at", Timestamp),
    Column("record_id", Text),
    Column("partition", Integer),
)

# The `invalid` answers, which leave their keys free. A record that is read again gets the same one.
refusals = Table(
    "refusals",
    metadata,
    Column("record_id", Key, primary_key=True),
    required("bet_id", Key),
    required("result", JSON),
    required("refused_at", Timestamp),
    Index("refusals_by_time", "refused_at"),
)

# The partitions of `commands` that a bet's timers wait for.
bet_partitions = Table(
    "bet_partitions",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("from_sportsbook", Boolean, primary_key=True),
)

# Due cashouts and met orders that wait until the commands from before `ready_at` are decided.
ready_timers = Table(
    "ready_timers",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("bet_version", BigInteger, primary_key=True),
    required("steps", Integer),  # How many steps were met, or 0 for a due cashout.
    required("ready_at", Timestamp, default=text("clock_timestamp()")),
    Index("ready_timers_by_kind", text("(steps > 0)"), "ready_at"),
    postgresql_with={
        "autovacuum_vacuum_scale_factor": 0,
        "autovacuum_vacuum_threshold": 5000,
        "vacuum_truncate": "false",
    },
)

# Repeats of a pending operation, each of which gets a copy of its final reply.
waiting_repeats = Table(
    "waiting_repeats",
    metadata,
    required("bet_id", Key),
    required("kind", Text),
    required("key", Text),
    required("correlation_id", Text),
    required("traceparent", Text),
    Index("waiting_repeats_by_bet", "bet_id"),
)

# A view can gain columns only at its end.
_ADDED_LATER = ("held_from", "metadata", "paid_elsewhere_minor", "cashed_twice_minor", "is_undated")
bet_view = read_only_view(
    "bet_view",
    select(
        *(column for column in bets.c if column.name not in ("placed_at", *_ADDED_LATER)),
        func.coalesce(bets.c.placed_at, bets.c.registered_at).label("placed_at"),
        *bets.c[_ADDED_LATER],
    ),
)
operation_view = read_only_view(
    "operation_view", select(*(column for column in operations.c if column.name != "parked"))
)
order_view = read_only_view("order_view", select(orders))
attempt_view = read_only_view("attempt_view", select(attempts))
ledger_view = read_only_view(
    "ledger_view", select(*(column for column in ledger.c if column.name != "traceparent"))
)
_ABOVE_WATERMARK = text(f"id > {OUTBOX_WATERMARK}")
outbox_view = read_only_view(
    "outbox_view",
    select(*outbox.c["id", "topic", "key", "refused_until", "place"]).where(_ABOVE_WATERMARK),
)
unpublished_view = read_only_view(
    "unpublished_view",
    select(*outbox.c["id", "bet_ids", "created_at"]).where(
        outbox.c.topic == "journal", _ABOVE_WATERMARK
    ),
)
reversal_request_view = read_only_view(
    "reversal_request_view",
    select(*operations.c["bet_id", "key", "parked", "decided_at"]).where(
        operations.c.kind == "reverse", operations.c.parked.is_not(None)
    ),
)
event_view = read_only_view("event_view", select(*bet_events.c["bet_id", "version", "occurred_at"]))
history_view = read_only_view("history_view", select(bet_events))
published_offset_view = read_only_view("published_offset_view", select(published_offsets))
set_aside_view = read_only_view("set_aside_view", select(set_aside_bets))

# NOT VALID spares a migration from reading the whole ledger. Older rows met a stricter check.
create_after_tables("""
ALTER TABLE ledger ADD CONSTRAINT ledger_is_between_house_and_customer CHECK (
    (debit IN ('house:cashouts', 'house:settlements') AND credit = 'customer')
    OR (debit = 'customer' AND credit = 'house:settlements')
    OR (debit = 'customer' AND credit = 'house:cashouts' AND starts_with(source, 'reversal:'))
) NOT VALID
""")
append_only("ledger")
append_only("bet_events", "bet_events_are_append_only")

# Row types for the bulk inserts that every cashout makes. The driver encodes one array of rows in
# a quarter of the time that it needs for an array of each column.
create_after_tables("""
CREATE TYPE bet_events_row AS (
    bet_id text, version bigint, fact text, correlation_id text, occurred_at timestamptz)
""")
create_after_tables("""
CREATE TYPE priced_operations_row AS (
    bet_id text, kind text, key text, input_hash bytea, status text, result text, parked text,
    correlation_id text, created_at timestamptz, decided_at timestamptz, evidence text)
""")
create_after_tables("""
CREATE TYPE traced_ledger_row AS (
    bet_id text, source text, bet_version bigint, event_id text, account_id text, debit text,
    credit text, amount_minor bigint, currency text, exponent smallint, posted_at timestamptz,
    traceparent text)
""")
create_after_tables("""
CREATE TYPE journaled_outbox_row AS (
    topic text, key bytea, value bytea, type text, message_id text, traceparent text, headers text,
    bet_ids text[], unpacked_bytes integer)
""")
