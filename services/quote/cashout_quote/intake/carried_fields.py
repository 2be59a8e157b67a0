"""Carrying optional fields over from an earlier update when a later one leaves them out."""

from cashout_domain.markets import Names, Position
from cashout_quote.intake.stored import StoredMarket, latest

_KEPT_FIELDS = ("event_id", "winners", "starts_at", "can_refund")
_NOT_GIVEN, INFERRED = -3, -2
"""Sequences for a field that is absent, or inferred. Both are below a reset market's -1."""


def keep_fields(market: StoredMarket, loser: StoredMarket) -> None:
    """Copy each optional field from `loser` if its value there has the higher sequence."""
    for name in _KEPT_FIELDS:
        value = getattr(loser, name)
        if value is not None and (given := _sequence_of(name, loser)) > _sequence_of(name, market):
            setattr(market, name, value)
            market.kept_from = (market.kept_from or {}) | {name: given}


def _sequence_of(name: str, market: StoredMarket) -> int:
    if getattr(market, name) is None:
        return _NOT_GIVEN
    return market.kept_from.get(name, market.sequence) if market.kept_from else market.sequence


def merge_inactive(
    market: StoredMarket, stored: StoredMarket, incoming: StoredMarket
) -> dict[str, Position] | None:
    """Record when each selection was last inactive, even from an update that is out of date."""
    merged = dict(stored.inactive or {})
    for name, position in (incoming.inactive or {}).items():
        merged[name] = latest(position, merged.get(name))
    return {name: last for name, last in merged.items() if name in market.selections} or None


def merge_names(market: StoredMarket, loser: StoredMarket) -> Names | None:
    """A name that the winner leaves out is kept."""
    new, old = market.names, loser.names
    if not (new and old) or new == old:
        return new or old
    kept = {id_: name for id_, name in old.selections.items() if id_ in market.selections}
    return Names(new.event or old.event, new.market or old.market, kept | new.selections)
