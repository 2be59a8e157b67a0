"""A market as intake stores it, and helpers that halt it."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from cashout_contracts.markets import MarketStatus
from cashout_domain.markets import Book, Market, Position, Selection
from cashout_quote.intake.jumps import RecentPrices

NEVER = datetime.fromtimestamp(0, UTC)
STRICTNESS = {MarketStatus.OPEN: 0, MarketStatus.SUSPENDED: 1, MarketStatus.CLOSED: 2}


@dataclass(slots=True, kw_only=True)
class StoredMarket(Market):
    stated_as_of: datetime
    """The time that the feed gave. `as_of` is this or `arrived_at`, whichever is earlier."""
    arrived_at: datetime
    """When Kafka received the update."""
    partition: int | None = None
    """The partition that the update came on. Only a heartbeat there can vouch for it."""
    halted_by_feed: bool = False
    """True if the feed halted it. False if a tombstone, an invalid update or a reset did."""
    recent_prices: RecentPrices = field(default_factory=dict)
    """What the jump guard compares the next prices with."""
    groups_sequence: int = -1
    """The sequence of the update that gave the groups."""
    deductions_sequence: int = -1
    """The sequence of the update that gave the deductions."""
    kept_from: dict[str, int] | None = None
    """For each optional field that came from an earlier update, that update's sequence."""
    ignored_updates: int = 0
    """How many updates in a row were ignored for a lower sequence, despite a later time."""
    ignored_as_of: datetime | None = None
    """The time of the last of those, so that none is counted twice."""
    reset_at: datetime | None = None
    """When an operator reset the market. Updates from before then have no effect."""
    last_selections: dict[str, Selection] | None = None
    """While its updates have no price or result, the selections from before."""


def unknown_market(market_id: str) -> StoredMarket:
    return StoredMarket(
        *(market_id, -1, NEVER, MarketStatus.SUSPENDED, 0, (), {}),
        book=Book.UNMEASURED,
        stated_as_of=NEVER,
        arrived_at=NEVER,
    )


def halt(stored: StoredMarket, status: MarketStatus, arrived_at: datetime) -> StoredMarket:
    """Suspend or close the market. Its sequence is unchanged, so any later update reopens it."""
    return replace(
        stored,
        status=stricter(status, stored.status),
        halted=latest(stored.position, stored.halted),
        arrived_at=max(arrived_at, stored.arrived_at),
    )


def stricter(one: MarketStatus, other: MarketStatus) -> MarketStatus:
    return max(one, other, key=STRICTNESS.__getitem__)


def latest(one: Position, other: Position | None) -> Position:
    other = other or one
    return Position(max(one.sequence, other.sequence), max(one.as_of, other.as_of))
