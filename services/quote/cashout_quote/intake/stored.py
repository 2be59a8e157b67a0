"""A market as intake stores it, and halting one."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from cashout_contracts.markets import MarketStatus
from cashout_domain.markets import Book, Market, Position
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
    """Whether a valid update halted it, and not a tombstone, an invalid update or a reset."""
    recent_prices: RecentPrices = field(default_factory=dict)
    """What the jump guard compares the next prices with."""
    groups_sequence: int = -1
    """The sequence of the update that gave the groups."""
    deductions_sequence: int = -1
    """The sequence of the update that gave the deductions."""
    kept_from: dict[str, int] | None = None
    """For each other field that is kept from an earlier update, the sequence of that update."""
    ignored_updates: int = 0
    """How many updates in a row were newer than the stored one, and lost on their sequence."""
    ignored_as_of: datetime | None = None
    """The time of the last of those, so that none is counted twice."""
    reset_at: datetime | None = None
    """When an operator reset the market. Updates from before then have no effect."""


def unknown_market(market_id: str) -> StoredMarket:
    return StoredMarket(
        *(market_id, -1, NEVER, MarketStatus.SUSPENDED, 0, (), {}),
        book=Book.UNMEASURED,
        stated_as_of=NEVER,
        arrived_at=NEVER,
    )


def halt(stored: StoredMarket, status: MarketStatus, arrived_at: datetime) -> StoredMarket:
    """The halt takes the stored sequence, so any later update lifts it."""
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
