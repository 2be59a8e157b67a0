"""SQL for the states of bets, orders and outbox rows, which several services ask about."""

from sqlalchemy import case

from cashout_contracts.bets import BetState
from cashout_contracts.orders import OrderState
from cashout_domain.bets import state_conditions
from cashout_store.schema import commit as tables
from cashout_store.schema.base import sql_list

_bet = tables.bet_view.alias("bet")
_state = case(
    *((condition, state.value) for condition, state in state_conditions(_bet.c)),
    else_=BetState.OPEN.value,
)

BET_STATE = str(_state.compile(compile_kwargs={"literal_binds": True}))
"""An expression for a bet's state. The query must name its row of `bets` or `bet_view` `bet`."""

BET_IS_LIVE = f"{BET_STATE} IN {sql_list([BetState.OPEN, BetState.PARTIALLY_CASHED_OUT])}"
"""A condition: `bet` is not settled, and has stake left to cash out."""

LIVE_ORDER_STATES = sql_list(state for state in OrderState if state.live)
"""The list for `state IN ...` that matches the orders that may still fill."""


def outbox_row_is_ready(table: str, is_refused: str) -> str:
    """A condition: neither `row` nor an earlier row of its topic and key is refused."""
    return f"""(row.{is_refused}) IS NOT TRUE AND NOT EXISTS (
        SELECT FROM {table} AS refused
        WHERE refused.{is_refused} AND refused.key = row.key AND refused.topic = row.topic
            AND (refused.id, refused.place) < (row.id, row.place)
    )"""
