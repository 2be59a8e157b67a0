"""The queries behind a bet's snapshot.

Each takes an account, or bets that were read for one, so none can show another account's bet.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    Subquery,
    Text,
    any_,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    text,
    tuple_,
)

from cashout_contracts.bets import BetState, Outcome
from cashout_contracts.http import BetChange, WalletStatus
from cashout_domain.bets import Bet
from cashout_domain.events import STORED_EVENT, BetSettled, CashoutReversed
from cashout_domain.orders import Order
from cashout_store.database import Connection
from cashout_store.schema.commit import bet_view
from cashout_store.states import BET_STATE, LIVE_ORDER_STATES
from cashout_store.views import BETS, ORDERS


def json_array(rows: Subquery, *order: ColumnElement[Any]) -> Select[str]:
    """Select the rows as one JSON array, which pydantic parses faster than separate rows."""
    array = func.json_agg(rows.table_valued()).aggregate_order_by(*order)
    return select(func.coalesce(cast(array, Text), "[]"))


# The `|| ''` hides the account's index from the planner, so that it uses the bet's key.
_BET = text("""
    SELECT CAST(coalesce(json_agg(bet), '[]') AS text) FROM bet_view AS bet
    WHERE bet_id = :bet_id AND account_id || '' = :account_id
""")
_bet, _previous = bet_view.alias("bet"), bet_view.alias("previous")
# The first page has no previous bet, so it starts from the end of time.
_PREVIOUS_TIME = func.coalesce(
    select(_previous.c.registered_at)
    .where(_previous.c.bet_id == bindparam("after"))
    .scalar_subquery(),
    text("'infinity'"),
)
_page = (
    select(_bet)
    .where(
        _bet.c.account_id == bindparam("account_id"),
        literal_column(BET_STATE, Text) == any_(bindparam("states")),
        tuple_(_bet.c.registered_at, _bet.c.bet_id) < tuple_(_PREVIOUS_TIME, bindparam("after")),
    )
    .order_by(_bet.c.registered_at.desc(), _bet.c.bet_id.desc())
    .limit(bindparam("limit"))
    .subquery("page")
)
_PAGE = json_array(_page, _page.c.registered_at.desc(), _page.c.bet_id.desc())
_ORDERS = text(f"""
    SELECT CAST(coalesce(json_agg(listed), '[]') AS text)
    FROM unnest(CAST(:bet_ids AS text[])) AS bet (id), LATERAL (
        SELECT * FROM order_view WHERE bet_id = bet.id
        ORDER BY state IN {LIVE_ORDER_STATES} DESC, placed_at DESC, order_id
        LIMIT 20
    ) AS listed
""")
# For each bet: the sum that the wallet has confirmed, the state of its payments, and the sum that
# waits behind a refused transfer. A ledger entry that has no transfer yet counts as `queued`.
_WALLET = text("""
    SELECT bet_id, coalesce(sum(amount) FILTER (WHERE state = 'confirmed'), 0),
        CASE WHEN bool_or(state = 'refused') THEN 'refused'
            WHEN bool_and(state = 'confirmed') AND max(bet_version) >= (
                SELECT max(bet_version) FROM ledger_view WHERE bet_id = payment.bet_id
            ) THEN 'confirmed'
            ELSE 'in_progress' END,
        sum(amount) FILTER (WHERE amount > 0 AND bet_version > refused AND state <> 'confirmed')
    FROM (
        SELECT *, min(bet_version) FILTER (WHERE state = 'refused') OVER (PARTITION BY bet_id)
            AS refused
        FROM (
            SELECT bet_id, bet_version, amount, state
            FROM transfer_view WHERE bet_id = ANY(:bet_ids)
            UNION ALL
            SELECT bet_id, bet_version, amount_minor * CAST('1e-' || exponent AS numeric), 'queued'
            FROM awaiting_transfer_view WHERE bet_id = ANY(:bet_ids)
        ) AS entry
    ) AS payment
    GROUP BY bet_id
""")
_CHANGES = text("""
    SELECT bet_id, occurred_at, CAST(fact AS text) FROM history_view
    WHERE bet_id = ANY(:bet_ids) AND version > 1
        AND fact ->> 'type' IN ('amended', 'settled', 'reversed')
    ORDER BY bet_id, version
""")


async def read_bet(connection: Connection, account_id: str, bet_id: str) -> Bet | None:
    """Return None if the bet does not exist or belongs to another account."""
    document = await connection.scalar(_BET, {"account_id": account_id, "bet_id": bet_id})
    return next(iter(BETS.validate_json(document)), None)


async def read_bets_after(
    connection: Connection, account_id: str, states: Collection[BetState], after: str, limit: int
) -> list[Bet]:
    """Return the account's bets, newest first. `after` is empty, or the id of one of them."""
    values = {"account_id": account_id, "states": list(states), "after": after, "limit": limit}
    return BETS.validate_json((await connection.execute(_PAGE, values)).scalar_one())


async def read_orders(connection: Connection, bets: Collection[Bet]) -> list[Order]:
    document = await connection.scalar(_ORDERS, {"bet_ids": [bet.bet_id for bet in bets]})
    return ORDERS.validate_json(document)


async def read_wallet_statuses(
    connection: Connection, bets: Collection[Bet]
) -> dict[str, WalletStatus]:
    by_id = {bet.bet_id: bet for bet in bets}
    rows = await connection.execute(_WALLET, {"bet_ids": list(by_id)}) if by_id else ()
    return {
        # Adding a zero in the bet's currency gives an empty sum its decimal places.
        bet_id: WalletStatus(state=state, credited=credited + by_id[bet_id].money(0), held=held)
        for bet_id, credited, state, held in rows
    }


async def read_changes(connection: Connection, bets: Collection[Bet]) -> dict[str, list[BetChange]]:
    """Return each bet's amendments, reversals, and settlements after the first."""
    by_id, settled = {bet.bet_id: bet for bet in bets}, set[str]()
    changes: dict[str, list[BetChange]] = {bet_id: [] for bet_id in by_id}
    for bet_id, at, stored in await connection.execute(_CHANGES, {"bet_ids": list(by_id)}):
        match STORED_EVENT.validate_json(stored):
            case CashoutReversed(cashout_id=cashout_id, amount_minor=amount_minor):
                amount = by_id[bet_id].money(amount_minor)
                change = BetChange(type="reversed", at=at, cashout_id=cashout_id, amount=amount)
            case BetSettled() if bet_id not in settled:
                settled.add(bet_id)
                continue
            case BetSettled(outcome=outcome):
                kind = "reopened" if outcome is Outcome.REOPENED else "settled_again"
                change = BetChange(type=kind, at=at)
            case _:
                change = BetChange(type="amended", at=at)
        changes[bet_id].append(change)
    return changes
