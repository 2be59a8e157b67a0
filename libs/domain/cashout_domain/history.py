"""What a bet's events say about its settlements, and about another system's cashouts."""

from collections.abc import Iterable

from cashout_domain.events import (
    BetAmended,
    BetPaidElsewhere,
    BetRegistered,
    BetSettled,
    PastEvent,
)


def settlements(history: Iterable[PastEvent]) -> list[BetSettled | BetPaidElsewhere]:
    """By revision. The last is the one that stands."""
    found = (p.event for p in history if isinstance(p.event, BetSettled | BetPaidElsewhere))
    return sorted(found, key=lambda event: event.revision)


def cashed_elsewhere_minor(history: Iterable[PastEvent]) -> int:
    total_minor = 0
    for event, _, _ in history:
        if isinstance(event, BetRegistered):
            total_minor += event.bet.cashed_minor
        elif isinstance(event, BetAmended):
            total_minor += event.more_cashed_minor or 0
    return total_minor
