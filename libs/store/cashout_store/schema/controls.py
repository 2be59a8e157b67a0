"""The tables in which the quote service stores controls and policies, and their views."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Identity,
    Index,
    Numeric,
    Table,
    Text,
    cast,
    false,
    func,
    literal,
    literal_column,
    null,
    select,
    text,
    union_all,
)
from sqlalchemy.dialects.postgresql import JSONB, distinct_on

from cashout_contracts.controls import Scope
from cashout_contracts.policies import PolicyScope
from cashout_domain.controls import NO_SEQUENCE
from cashout_store.schema.base import (
    NOW,
    Key,
    Timestamp,
    append_only,
    check,
    metadata,
    read_only_view,
    required,
    sql_list,
)
from cashout_store.schema.commit import bets

# Every stop and every lift. `cashout_domain.controls` describes the columns.
control_history = Table(
    "control_history",
    metadata,
    required("scope", Key),
    required("id", Key),
    required("sequence", BigInteger),
    required("enabled", Boolean),
    Column("actor", Text),
    required("set_at", Timestamp, default=NOW),
    Column("note", Text),
    Column("expires_at", Timestamp),
    required("sent_at", Timestamp),
    required("sent_offset", BigInteger),
    Column("number", BigInteger, Identity(), primary_key=True),
    Column("cancel_orders", Boolean),
    check("control_history_scope_is_known", f"scope IN {sql_list(Scope)}"),
    Index("control_history_by_time", "set_at"),
    Index("control_history_by_sequence", "scope", "id", "sequence"),
    Index("control_history_of_lifts", "scope", "id", "sent_at", postgresql_where=text("enabled")),
    Index("control_history_of_cancels", "scope", "id", postgresql_where=text("cancel_orders")),
)

# When each stop ends.
holds = Table(
    "holds",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    required("scope", Key),
    required("id", Key),
    required("off_until", Timestamp),
    Index("holds_by_id", "scope", "id", "off_until"),
    Index("holds_of_many_bets", "off_until", postgresql_where=text("scope IN ('all', 'group')")),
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
        Column("overround", Text),
        Column("shadow", Boolean),
        Column("grace_seconds", Double),
        Column("extra_delay_seconds", Double),
    ]


# The latest version of each policy. One that has been removed has no terms.
policies = Table(
    "policies",
    metadata,
    *_policy_columns(keyed_by_sequence=False),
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
    Index("policy_history_by_time", "set_at"),
)

append_only("control_history")
append_only("policy_history")

_SHOWN = ("scope", "id", "sequence", "enabled", "actor", "set_at", "note", "expires_at")

# A reversal's hold is stored with its bet, in the same transaction. Any later lift ends it.
_LIFTED_AT = literal_column(
    """coalesce((
        SELECT min(set_at) FROM control_history
        WHERE enabled AND scope = 'bet' AND id = bets.bet_id AND sent_at > bets.held_from
    ), 'infinity')""",
    Timestamp,
)
_BET_SCOPE = literal_column("""CAST('bet' AS text) COLLATE "C" """, Text)
_IS_HELD = bets.c.held_from.is_not(None)
_ENDS = union_all(
    select(*holds.c["scope", "id", "off_until"]),
    select(_BET_SCOPE, bets.c.bet_id, _LIFTED_AT).where(_IS_HELD),
).subquery("hold")
_STOPS = union_all(
    select(
        *control_history.c[*_SHOWN],
        *holds.c["number", "off_until"],
        control_history.c.cancel_orders,
    ).select_from(holds.join(control_history, holds.c.number == control_history.c.number)),
    select(
        _BET_SCOPE,
        bets.c.bet_id,
        cast(literal(NO_SEQUENCE), BigInteger).label("sequence"),
        false().label("enabled"),
        cast(null(), Text).label("actor"),
        bets.c.held_from,
        cast(literal("A cashout was reversed"), Text).label("note"),
        cast(null(), Timestamp).label("expires_at"),
        cast(literal(0), BigInteger).label("number"),
        _LIFTED_AT,
        cast(null(), Boolean).label("cancel_orders"),
    ).where(_IS_HELD),
).subquery("hold")

off_until_view = read_only_view("off_until_view", select(_ENDS))
hold_view = read_only_view(
    "hold_view", select(_STOPS).where(_STOPS.c.off_until > func.clock_timestamp())
)
control_history_view = read_only_view(
    "control_history_view", select(*control_history.c[*_SHOWN, "number", "cancel_orders"])
)

# The holds that cancel orders, with those that have ended. A stop that came expired never held.
_HOLD_END = select(holds.c.off_until).where(holds.c.number == control_history.c.number)
order_hold_view = read_only_view(
    "order_hold_view",
    select(
        *control_history.c["scope", "id", "number", "set_at"],
        _HOLD_END.scalar_subquery().label("off_until"),
    ).where(control_history.c.cancel_orders, text("(expires_at <= sent_at) IS NOT TRUE")),
)

# For each scope and id: the stop that holds longest, or else the last control.
_STATES = union_all(
    select(
        *hold_view.c[*_SHOWN, "off_until"],
        hold_view.c.set_at.label("sent_at"),
        *hold_view.c["number", "cancel_orders"],
    ),
    select(
        *control_history.c[*_SHOWN],
        cast(null(), Timestamp).label("off_until"),
        *control_history.c["sent_at", "number", "cancel_orders"],
    ),
).subquery("control")
control_view = read_only_view(
    "control_view",
    select(*_STATES.c[*_SHOWN, "cancel_orders"])
    .ext(distinct_on(_STATES.c.scope, _STATES.c.id))
    .order_by(
        *_STATES.c["scope", "id"],
        _STATES.c.off_until.desc().nulls_last(),
        *(column.desc() for column in _STATES.c["sent_at", "number"]),
    ),
)

policy_view = read_only_view("policy_view", select(policies))
policy_history_view = read_only_view("policy_history_view", select(policy_history))
