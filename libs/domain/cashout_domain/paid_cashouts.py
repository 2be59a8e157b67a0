"""Works out from a bet's events which cashouts it has paid, and which were reversed."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from cashout_domain.events import CashoutCommitted, CashoutReversed, PastEvent, event_id


class PaidCashout(NamedTuple):
    event: CashoutCommitted
    version: int
    paid_at: datetime
    reversal: CashoutReversed | None = None
    reversed_at: datetime | None = None


def paid_cashouts(bet_id: str, history: Iterable[PastEvent]) -> dict[str, PaidCashout]:
    """Return the bet's cashouts by id, oldest first. One that was reversed has a `reversal`."""
    paid: dict[str, PaidCashout] = {}
    for event, version, at in history:
        if isinstance(event, CashoutCommitted):
            paid[event_id(bet_id, version)] = PaidCashout(event, version, at)
        elif isinstance(event, CashoutReversed):
            paid[event.cashout_id] = paid[event.cashout_id]._replace(reversal=event, reversed_at=at)
    return paid
