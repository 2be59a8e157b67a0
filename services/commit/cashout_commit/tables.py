"""The tables that the commit service writes. Their constraints are in the migrations."""

from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    Column,
    Identity,
    Index,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import JSONB

from cashout_store.tables import Key, Timestamp, metadata, required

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
    required("live_orders", ARRAY(Text)),
    required("registered_at", Timestamp),
    Index("bets_by_account", "account_id", "registered_at", "bet_id"),
    Index("bets_due", "due_at"),
)

bet_events = Table(
    "bet_events",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    required("fact", JSON),
    required("correlation_id", Text),
    required("occurred_at", Timestamp),
    info={"row_type": "bet_events_row"},
)

operations = Table(
    "operations",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("kind", Key, primary_key=True),
    Column("key", Key, primary_key=True),
    required("input_hash", LargeBinary),
    required("status", Text),
    required("result", JSON),
    Column("parked", JSON),
    required("correlation_id", Text),
    required("created_at", Timestamp),
    Column("decided_at", Timestamp),
    Index("operations_pending", "bet_id"),
    info={"row_type": "operations_row"},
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
    required("placed_at", Timestamp),
    Index("orders_expiring", "expires_at"),
)

order_triggers = Table(
    "order_triggers",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("market_id", Key, primary_key=True),
    required("selection_id", Key),
    required("chance_ppb", BigInteger),
    Column("id", BigInteger, Identity(always=True), nullable=False),
    Index("order_triggers_by_price", "market_id", "selection_id", "chance_ppb", "id"),
)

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
)

ledger = Table(
    "ledger",
    metadata,
    Column("bet_id", Key, primary_key=True),
    Column("source", Key, primary_key=True),
    required("bet_version", BigInteger),
    required("event_id", Text),
    required("account_id", Key),
    required("debit", Text),
    required("credit", Text),
    required("amount_minor", BigInteger),
    required("currency", Text),
    required("exponent", SmallInteger),
    required("posted_at", Timestamp),
    Index("ledger_by_time", "posted_at"),
    info={"row_type": "ledger_row"},
)

outbox = Table(
    "outbox",
    metadata,
    Column("id", BigInteger, Identity(always=True), primary_key=True),
    required("topic", Text),
    Column("key", LargeBinary),
    Column("value", LargeBinary),
    required("type", Text),
    required("message_id", Text),
    required("traceparent", Text),
    Column("headers", JSON),
    required("created_at", Timestamp),
    Column("retry_at", Timestamp),
    Index("outbox_refused", "key"),
    info={"row_type": "outbox_row"},
)
