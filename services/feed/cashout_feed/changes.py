"""What a translator makes of a provider's messages."""

from datetime import UTC, datetime, timedelta
from typing import Any

from cashout_contracts.errors import CashoutError
from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_contracts.sources import SourceHeartbeat, SourceStatus

Change = MarketUpdated | SourceHeartbeat
"""An update has a `sequence` of 0 until it is published."""

Notes = dict[str, Any]
"""JSON values by key, which are kept for the replica that follows the provider next."""

HALTED_MARKETS_KEPT = timedelta(hours=6)
"""How long an adapter remembers a market that is not open."""

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


class FeedError(CashoutError):
    """A provider cannot be reached, or what it sent cannot be read."""


def from_ms(epoch_ms: int) -> datetime:
    return _EPOCH + epoch_ms * _MILLISECOND


def to_ms(moment: datetime) -> int:
    """Rounded up, so that the next update of a market is never earlier than its last."""
    return -((_EPOCH - moment) // _MILLISECOND)


def up(source: str, as_of_ms: int) -> SourceHeartbeat:
    return SourceHeartbeat(source=source, as_of=from_ms(as_of_ms), status=SourceStatus.UP)


def down(source: str, as_of_ms: int) -> SourceHeartbeat:
    return SourceHeartbeat(source=source, as_of=from_ms(as_of_ms), status=SourceStatus.DOWN)


def suspension(market_id: str, as_of: datetime, source: str | None) -> MarketUpdated:
    """An update with no prices and no results."""
    status = MarketStatus.SUSPENDED
    return MarketUpdated(market_id=market_id, sequence=0, as_of=as_of, status=status, source=source)
