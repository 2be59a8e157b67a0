"""What a market keeps from an update that another has beaten."""

from typing import Any

from cashout_domain.markets import Names, Position
from cashout_quote.intake.jumps import Selections
from cashout_quote.intake.stored import StoredMarket, latest

_KEPT_FIELDS = ("event_id", "winners", "starts_at", "can_refund")
_NOT_GIVEN, INFERRED = -3, -2
"""In place of a sequence. Both are below that of a market that was reset, which is -1."""


def kept_fields(winner: StoredMarket, loser: StoredMarket) -> tuple[dict[str, Any], dict[str, int]]:
    """Each field's value from the latest update that gave it, and the market's `kept_from`."""
    values, kept_from = {}, {}
    for name in _KEPT_FIELDS:
        giver, sequence = winner, _sequence_of(name, winner)
        if sequence != winner.sequence and (other := _sequence_of(name, loser)) > sequence:
            giver, sequence = loser, other
        values[name] = getattr(giver, name)
        if values[name] is not None and sequence != winner.sequence:
            kept_from[name] = sequence
    return values, kept_from


def _sequence_of(name: str, market: StoredMarket) -> int:
    if getattr(market, name) is None:
        return _NOT_GIVEN
    return market.kept_from.get(name, market.sequence) if market.kept_from else market.sequence


def merge_inactive(
    selections: Selections, stored: StoredMarket, incoming: StoredMarket
) -> dict[str, Position] | None:
    """Like a halt, an inactive selection is recorded even from an update that loses."""
    merged = dict(stored.inactive or {})
    for name, position in (incoming.inactive or {}).items():
        merged[name] = latest(position, merged.get(name))
    return {name: last for name, last in merged.items() if name in selections} or None


def merge_names(selections: Selections, new: Names | None, old: Names | None) -> Names | None:
    """A name that the winner leaves out is kept."""
    if not (new and old) or new == old:
        return new or old
    kept = {id_: name for id_, name in old.selections.items() if id_ in selections}
    return Names(new.event or old.event, new.market or old.market, kept | new.selections)
