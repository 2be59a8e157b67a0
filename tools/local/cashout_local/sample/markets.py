"""A simulated market, as a feed would publish it."""

import time
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal

from cashout_contracts.markets import MarketStatus, MarketUpdated, Result, Selection

SOURCE = "simulator"

_SHORTENING = 0.95
"""A bookmaker shortens long odds the most. This power gives a match a book of about 1.05."""


def odds_for(chance: float) -> Decimal:
    return Decimal(f"{min(max(max(chance, 1e-9) ** -_SHORTENING, 1.01), 1000):.2f}")


def update(
    market_id: str,
    now: datetime,
    chances: Mapping[str, float],
    *,
    status: MarketStatus = MarketStatus.OPEN,
    delay_seconds: int = 0,
    starts_at: datetime | None = None,
    winner: str | None = None,
    event: str,
    name: str,
) -> MarketUpdated:
    """Make an update. `chances` must cover every selection, as their sum gives `winners`."""
    return MarketUpdated(
        market_id=market_id,
        event_id=event,
        event_name=event,
        name=name,
        source=SOURCE,
        sequence=time.time_ns() // 1000,
        as_of=now,
        status=MarketStatus.CLOSED if winner else status,
        delay_seconds=delay_seconds,
        starts_at=starts_at,
        winners=round(sum(chances.values())),
        selections=tuple(
            Selection(selection_id=pick, result=Result(won=pick == winner))
            if winner
            else Selection(selection_id=pick, odds=odds_for(chance))
            for pick, chance in chances.items()
        ),
    )
