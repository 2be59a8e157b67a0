"""Defines the market updates and heartbeats that a provider's messages are translated into."""

from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from cashout_contracts.errors import CashoutError
from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_contracts.sources import SourceHeartbeat, SourceStatus


class Unreadable(NamedTuple):
    """A part of a provider's data that was left out. The rest of the data is still used."""

    where: str
    """Which outcome, market, message or line it is."""
    error: str


Change = MarketUpdated | SourceHeartbeat | Unreadable
"""An update has a `sequence` of 0 until it is published."""

Notes = dict[str, Any]
"""A provider's state, as JSON values by key, for the replica that takes over. None deletes one."""

HALTED_MARKETS_KEPT = timedelta(hours=6)
"""How long an adapter remembers a market that is not open."""

_EPOCH = datetime.fromtimestamp(0, UTC)
_MILLISECOND = timedelta(milliseconds=1)


class FeedError(CashoutError):
    """A provider cannot be reached, or what it sent cannot be read."""


def from_ms(epoch_ms: int) -> datetime:
    return _EPOCH + epoch_ms * _MILLISECOND


def to_ms(moment: datetime) -> int:
    """Round up to epoch milliseconds, so that a market's next update is never before its last."""
    return -((_EPOCH - moment) // _MILLISECOND)


def up(source: str, as_of_ms: int) -> SourceHeartbeat:
    return SourceHeartbeat(source=source, as_of=from_ms(as_of_ms), status=SourceStatus.UP)


def down(source: str, as_of_ms: int) -> SourceHeartbeat:
    return SourceHeartbeat(source=source, as_of=from_ms(as_of_ms), status=SourceStatus.DOWN)


def suspension(market_id: str, as_of: datetime, source: str | None) -> MarketUpdated:
    """Make an update that suspends a market, with no prices and no results."""
    status = MarketStatus.SUSPENDED
    return MarketUpdated(market_id=market_id, sequence=0, as_of=as_of, status=status, source=source)
