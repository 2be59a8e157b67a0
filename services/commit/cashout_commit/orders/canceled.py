"""Finding the orders that a stop with `cancel_orders` may cover, whatever their prices are.

No such order can fill, because the rules check for the stop first. This only ends it promptly.
"""

from collections.abc import Sequence

from sqlalchemy import text

from cashout_commit.orders.changes import TRIGGER_COLUMNS
from cashout_commit.rules.triggers import Trigger
from cashout_store.database import Connection
from cashout_store.states import LIVE_ORDER_STATES

_TRIGGERS_PER_PAGE = 2000

_PAGE = text(f"""
    SELECT {TRIGGER_COLUMNS} FROM order_triggers
    WHERE bet_id > :after AND (SELECT min(scope) FROM order_hold_view) IS NOT NULL
    ORDER BY bet_id LIMIT {_TRIGGERS_PER_PAGE}
""")
# An order that came after the stop was stored has been rejected already. The minute allows for
# the time that storing takes. The rules decide which bets a stop of a wider scope covers.
_LAST_STOP = "SELECT max(set_at) FROM order_hold_view WHERE"
_OLDER_THAN_A_STOP = text(f"""
    SELECT bet FROM unnest(CAST(:bets AS text[]), CAST(:accounts AS text[])) AS own (bet, account),
    LATERAL (
        SELECT greatest(
            ({_LAST_STOP} scope IN ('all', 'group', 'market')),
            ({_LAST_STOP} scope = 'account' AND id = account),
            ({_LAST_STOP} scope = 'bet' AND id = bet)
        ) + interval '1 minute' AS stored_by OFFSET 0
    ) AS stop
    WHERE stored_by IS NOT NULL AND stored_by > (
        SELECT min(placed_at) FROM orders WHERE bet_id = bet AND state IN {LIVE_ORDER_STATES}
    )
""")


async def maybe_canceled(connection: Connection, triggers: Sequence[Trigger]) -> list[Trigger]:
    """One trigger of each of these bets that has an order which a stop may have cancelled."""
    if not (by_bet := {trigger.bet_id: trigger for trigger in triggers}):
        return []
    values = {"bets": list(by_bet), "accounts": [each.account_id for each in by_bet.values()]}
    return [by_bet[bet_id] for bet_id in await connection.scalars(_OLDER_THAN_A_STOP, values)]


class CanceledSweep:
    """Goes through every bet that has triggers, a page at a time."""

    def __init__(self) -> None:
        self._after_bet_id: str | None = None

    @property
    def is_running(self) -> bool:
        return self._after_bet_id is not None

    def start(self) -> None:
        self._after_bet_id = ""

    async def next_page(self, connection: Connection) -> list[Trigger]:
        after = self._after_bet_id
        if after is None:
            return []
        page = list(map(Trigger._make, await connection.execute(_PAGE, {"after": after})))
        if self._after_bet_id == after:  # It may have been started again meanwhile.
            self._after_bet_id = page[-1].bet_id if len(page) == _TRIGGERS_PER_PAGE else None
        return await maybe_canceled(connection, page)
