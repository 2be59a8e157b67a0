"""How updates become a market's stored state, in whatever order they arrive."""

from dataclasses import replace
from datetime import datetime

from cashout_contracts import markets as wire
from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_domain.book import set_chances
from cashout_domain.markets import Book, Deduction, Names, Part, Position, Result, Selection, Void
from cashout_quote.intake.change_times import with_change_times
from cashout_quote.intake.jumps import JumpGuard, has_unchecked_price
from cashout_quote.intake.missed import ends_doubt, note_ignored_update
from cashout_quote.intake.stored import (
    STRICTNESS,
    StoredMarket,
    halt,
    latest,
    stricter,
    unknown_market,
)

_KEPT_FIELDS = ("event_id", "winners", "starts_at", "can_refund", "voids", "depends_on")
_NOT_GIVEN, _INFERRED = -3, -2
"""Sequences for a field that is absent, or inferred. Both are below a reset market's -1."""


def apply_update(
    stored: StoredMarket | None,
    update: MarketUpdated,
    guard: JumpGuard,
    arrived_at: datetime,
    now: datetime,
    partition: int | None = None,
) -> StoredMarket:
    """Return the market after the update, which may have come late or have been read before."""
    incoming = _market_of(update, arrived_at, partition, stored.reset_at if stored else None)
    if stored is None:
        return _with_chances(with_change_times(incoming, None))
    if stored.reset_at and incoming.as_of <= stored.reset_at:
        return stored
    # Both branches make a new object, so the rest can change it in place. Copying is slow.
    if wins := _supersedes(incoming, stored):
        market, loser = _keep_halt(incoming, stored), stored
        if stored.missed_update and not ends_doubt(incoming, stored.missed_update, stored):
            market.missed_update = stored.missed_update
        _guard_jumps(stored, market, guard, now)
    else:
        market, loser = (
            replace(_keep_halt(note_ignored_update(stored, incoming), incoming)),
            incoming,
        )

    def update_that_gave(is_given: bool, stored_sequence: int) -> StoredMarket:
        """Return the latest update that gave an optional field: the incoming or the stored."""
        return incoming if is_given and (wins or update.sequence > stored_sequence) else stored

    groups_from = update_that_gave(update.has_groups, stored.groups_sequence)
    market.groups, market.groups_sequence = groups_from.groups, groups_from.groups_sequence
    deductions_from = update_that_gave(update.deductions is not None, stored.deductions_sequence)
    market.deductions = deductions_from.deductions
    market.deductions_sequence = deductions_from.deductions_sequence
    market.inactive = _merge_inactive(market, stored, incoming)
    market.names = _merge_names(market, loser)
    _keep_fields(market, loser)
    return _with_chances(with_change_times(market, stored))


def apply_tombstone(
    stored: StoredMarket | None, market_id: str, arrived_at: datetime
) -> StoredMarket:
    """Close the market. Its results are kept."""
    stored = stored or unknown_market(market_id)
    is_read_again = arrived_at < stored.arrived_at
    return stored if is_read_again else halt(stored, MarketStatus.CLOSED, arrived_at)


def _with_chances(market: StoredMarket) -> StoredMarket:
    was_given = market.winners is not None
    set_chances(market)
    if market.winners and not was_given:
        market.kept_from = (market.kept_from or {}) | {"winners": _INFERRED}
    if market.book is Book.IMPOSSIBLE:  # Record a halt, so that waiting cashouts are rejected.
        market.halted = latest(market.position, market.halted)
    return market


def _market_of(
    update: MarketUpdated, arrived_at: datetime, partition: int | None, reset_at: datetime | None
) -> StoredMarket:
    as_of, is_halt = min(update.as_of, arrived_at), update.status is not MarketStatus.OPEN
    position = Position(update.sequence, as_of)
    inactive = {s.selection_id: position for s in update.selections if s.active is False}
    return StoredMarket(
        market_id=update.market_id,
        sequence=update.sequence,
        as_of=as_of,
        status=update.status,
        delay_seconds=update.delay_seconds,
        groups=update.groups,
        selections={s.selection_id: _selection(s) for s in update.selections},
        halted=position if is_halt else None,
        event_id=update.event_id,
        deductions=tuple(Deduction(d.at, d.fraction) for d in update.deductions or ()) or None,
        deductions_sequence=-1 if update.deductions is None else update.sequence,
        inactive=inactive or None,
        source=update.source,
        names=_names(update),
        winners=update.winners,
        starts_at=update.starts_at,
        can_refund=update.can_refund,
        voids=None if update.voids is None else tuple(Void(v.from_, v.to) for v in update.voids),
        depends_on=_parts(update),
        partition=partition,
        stated_as_of=update.as_of,
        arrived_at=arrived_at,
        halted_by_feed=is_halt,
        groups_sequence=update.sequence if update.has_groups else -1,
        reset_at=reset_at,
    )


def _keep_halt(winner: StoredMarket, loser: StoredMarket) -> StoredMarket:
    """Record the losing update's halt. If its `as_of` is later, also take its stricter status."""
    if loser.halted is None:
        return winner
    if loser.status is MarketStatus.OPEN or loser.as_of <= winner.as_of:
        return replace(winner, halted=latest(loser.halted, winner.halted))
    return replace(
        winner,
        status=stricter(winner.status, loser.status),
        as_of=loser.as_of,
        stated_as_of=loser.stated_as_of,
        halted=latest(Position(winner.sequence, loser.as_of), winner.halted),
        halted_by_feed=winner.halted_by_feed or loser.halted_by_feed,
    )


def _guard_jumps(
    before: StoredMarket, after: StoredMarket, guard: JumpGuard, now: datetime
) -> None:
    """Block the prices that have jumped. A suspension by the feed resets the guard."""
    if after.halted_by_feed:
        return
    if not before.halted_by_feed:
        after.selections, after.recent_prices = guard.check(
            after.selections, before.selections, before.recent_prices, after.arrived_at, now
        )
    reopens = before.status is not MarketStatus.OPEN
    must_wait = reopens or has_unchecked_price(after.selections, before.selections)
    after.orders_wait_until = now + guard.order_wait if must_wait else before.orders_wait_until


def _supersedes(incoming: StoredMarket, stored: StoredMarket) -> bool:
    stricter_by = STRICTNESS[incoming.status] - STRICTNESS[stored.status]
    # Two updates with the same sequence and stated time are a tie, and the stricter status wins.
    # Their `as_of` can still differ: if the feed's clock is fast, each is capped at its arrival.
    if stricter_by and (incoming.sequence, incoming.stated_as_of) == (
        stored.sequence,
        stored.stated_as_of,
    ):
        return stricter_by > 0
    if incoming.position != stored.position:
        return incoming.position > stored.position
    return stricter_by > 0 if stricter_by else incoming.stated_as_of > stored.stated_as_of


def _names(update: MarketUpdated) -> Names | None:
    selections = {s.selection_id: s.name for s in update.selections if s.name}
    has_any = selections or update.name or update.event_name
    return Names(update.event_name, update.name, selections) if has_any else None


def _parts(update: MarketUpdated) -> tuple[Part, ...] | None:
    if update.depends_on is None:
        return None
    return tuple(Part(part.market_id, part.selection_id) for part in update.depends_on)


def _selection(selection: wire.Selection) -> Selection:
    result = Result.of(selection.result)
    if selection.active is False and selection.odds == 1:
        return Selection(result=result)  # Odds of 1 are a placeholder. Leave them out of the book.
    if selection.probabilities:
        return Selection.of(selection.odds, selection.probabilities, result)
    return Selection(selection.odds, selection.probability, result)


def _keep_fields(market: StoredMarket, loser: StoredMarket) -> None:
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


def _merge_inactive(
    market: StoredMarket, stored: StoredMarket, incoming: StoredMarket
) -> dict[str, Position] | None:
    """Record when each selection was last inactive, even from an update that is out of date."""
    merged = dict(stored.inactive or {})
    for name, position in (incoming.inactive or {}).items():
        merged[name] = latest(position, merged.get(name))
    return {name: last for name, last in merged.items() if name in market.selections} or None


def _merge_names(market: StoredMarket, loser: StoredMarket) -> Names | None:
    """A name that the winner leaves out is kept."""
    new, old = market.names, loser.names
    if not (new and old) or new == old:
        return new or old
    kept = {id_: name for id_, name in old.selections.items() if id_ in market.selections}
    return Names(new.event or old.event, new.market or old.market, kept | new.selections)
