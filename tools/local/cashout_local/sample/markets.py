"""A simulated market, as a feed would publish it."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal

from cashout_contracts.markets import MarketStatus, MarketUpdated, Result, Selection

SOURCE = "simulator"


def odds_for(chance: float) -> Decimal:
    return Decimal(f"{min(max(1 / max(chance, 1e-9), 1.01), 1000):.2f}")


def update(
    market_id: str,
    now: datetime,
    chances: Mapping[str, float],
    *,
    status: MarketStatus = MarketStatus.OPEN,
    delay_seconds: int = 0,
    winner: str | None = None,
    event: str,
    name: str,
) -> MarketUpdated:
    return MarketUpdated(
        market_id=market_id,
        event_id=event,
        event_name=event,
        name=name,
        source=SOURCE,
        sequence=0,  # It is numbered as it is published.
        as_of=now,
        status=MarketStatus.CLOSED if winner else status,
        delay_seconds=delay_seconds,
        selections=tuple(
            Selection(selection_id=pick, result=Result(won=pick == winner))
            if winner
            else Selection(selection_id=pick, odds=odds_for(chance))
            for pick, chance in chances.items()
        ),
    )
