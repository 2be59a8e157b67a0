"""How updates become a market's stored state, in whatever order they arrive."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from cashout_contracts import markets as wire
from cashout_contracts.markets import MarketStatus, MarketUpdated
from cashout_domain.book import measure_book, with_chances
from cashout_domain.markets import (
    Book,
    Deduction,
    DoubtReason,
    Market,
    MissedUpdate,
    Names,
    Position,
    Result,
    Selection,
)
from cashout_quote.intake.jumps import JumpGuard, RecentPrices, Selections

_NEVER = datetime.fromtimestamp(0, UTC)
_STRICTNESS = {MarketStatus.OPEN: 0, MarketStatus.SUSPENDED: 1, MarketStatus.CLOSED: 2}

T = TypeVar("T")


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
    groups_sequence: int | None = None
    """The sequence of the update that gave the groups, or -1. None stands for `sequence`."""
    deductions_sequence: int = -1
    """The sequence of the update that gave the deductions."""
    ignored_updates: int = 0
    """How many updates in a row were newer than the stored one, and lost on their sequence."""
    ignored_as_of: datetime | None = None
    """The time of the last of those, so that none is counted twice."""
    reset_at: datetime | None = None
    """When an operator reset the market. Updates from before then have no effect."""


class Unreadable(NamedTuple):
    """An update that is not valid."""

    sequence: int | None
    """None if even that could not be read."""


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
        return _halt_if_impossible(with_chances(incoming))
    if stored.reset_at and incoming.as_of <= stored.reset_at:
        return stored
    if wins := _supersedes(incoming, stored):
        market, loser = _keep_halt(incoming, stored), stored
        if stored.missed_update and not stored.missed_update.is_replaced_by(incoming.position):
            market = replace(market, missed_update=stored.missed_update)
        guarded = _guard_jumps(stored, market, guard, now)
    else:
        market, loser = _keep_halt(_note_lost_update(stored, incoming), incoming), incoming
        guarded = _Guarded.as_in(market)

    def source_of(is_given: bool, stored_sequence: int) -> StoredMarket:
        """A field that updates may leave out comes from the latest one that gave it."""
        return incoming if is_given and (wins or update.sequence > stored_sequence) else stored

    grouped = source_of(update.has_groups, _groups_sequence(stored))
    deducted = source_of(update.deductions is not None, stored.deductions_sequence)
    market = replace(
        market,
        **measure_book(guarded.selections, market.status, _given(market.winners, loser.winners)),
        recent_prices=guarded.recent_prices,
        orders_wait_until=guarded.orders_wait_until,
        groups=grouped.groups,
        groups_sequence=_groups_sequence(grouped),
        deductions=deducted.deductions,
        deductions_sequence=deducted.deductions_sequence,
        event_id=_given(market.event_id, loser.event_id),
        starts_at=_given(market.starts_at, loser.starts_at),
        can_refund=_given(market.can_refund, loser.can_refund),
        inactive=_merge_inactive(guarded.selections, stored, incoming),
        names=_merge_names(guarded.selections, market.names, loser.names),
    )
    return _halt_if_impossible(market)


def apply_tombstone(
    stored: StoredMarket | None, market_id: str, arrived_at: datetime
) -> StoredMarket:
    """Close the market. Its results are kept."""
    stored = stored or _unknown_market(market_id)
    is_read_again = arrived_at < stored.arrived_at
    return stored if is_read_again else _halt(stored, MarketStatus.CLOSED, arrived_at)


def apply_unreadable(
    stored: StoredMarket | None, market_id: str, update: Unreadable, arrived_at: datetime
) -> StoredMarket:
    """Suspend the market, and doubt its results, until a valid update takes this one's place."""
    stored = stored or _unknown_market(market_id)
    sequence = stored.sequence if update.sequence is None else update.sequence
    missed = MissedUpdate(DoubtReason.UNREADABLE, arrived_at, arrived_at, sequence)
    if arrived_at < stored.arrived_at and missed.is_replaced_by(stored.position):
        return stored  # The topic is being read again.
    return _miss(_halt(stored, MarketStatus.SUSPENDED, arrived_at), missed)


def _unknown_market(market_id: str) -> StoredMarket:
    return StoredMarket(
        *(market_id, -1, _NEVER, MarketStatus.SUSPENDED, 0, (), {}),
        book=Book.UNMEASURED,
        stated_as_of=_NEVER,
        arrived_at=_NEVER,
    )


def _halt(stored: StoredMarket, status: MarketStatus, arrived_at: datetime) -> StoredMarket:
    """The halt takes the stored sequence, so any later update lifts it."""
    return replace(
        stored,
        status=_stricter(status, stored.status),
        halted=_latest(stored.position, stored.halted),
        halted_by_feed=_is_halted_by_feed(stored),
        arrived_at=max(arrived_at, stored.arrived_at),
    )


def _miss(market: StoredMarket, missed: MissedUpdate) -> StoredMarket:
    """Put the market in doubt. That counts as a halt for the cashouts in their delay."""
    if earlier := market.missed_update:
        sequence = None
        if earlier.sequence is not None and missed.sequence is not None:
            sequence = max(earlier.sequence, missed.sequence)
        since, as_of = min(earlier.since, missed.since), max(earlier.as_of, missed.as_of)
        missed = MissedUpdate(missed.reason, since, as_of, sequence)
    return replace(market, missed_update=missed, halted=_latest(market.position, market.halted))


def _halt_if_impossible(market: StoredMarket) -> StoredMarket:
    """An impossible book counts as a halt, as a missed update does."""
    if market.book is Book.IMPOSSIBLE:
        return replace(market, halted=_latest(market.position, market.halted))
    return market


def _given(newer: T | None, older: T | None) -> T | None:
    return older if newer is None else newer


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
        partition=partition,
        stated_as_of=update.as_of,
        arrived_at=arrived_at,
        halted_by_feed=is_halt,
        groups_sequence=update.sequence if update.has_groups else -1,
        reset_at=reset_at,
    )


def _keep_halt(winner: StoredMarket, loser: StoredMarket) -> StoredMarket:
    """Record the loser's halt. If it has the later time it is in force, whatever its sequence."""
    if loser.halted is None:
        return winner
    if loser.status is MarketStatus.OPEN or loser.as_of <= winner.as_of:
        return replace(winner, halted=_latest(loser.halted, winner.halted))
    return replace(
        winner,
        status=_stricter(winner.status, loser.status),
        as_of=loser.as_of,
        stated_as_of=loser.stated_as_of,
        halted=_latest(Position(winner.sequence, loser.as_of), winner.halted),
        halted_by_feed=_is_halted_by_feed(winner) or loser.halted_by_feed,
    )


def _merge_inactive(
    selections: Selections, stored: StoredMarket, incoming: StoredMarket
) -> dict[str, Position] | None:
    """Like a halt, an inactive selection is recorded even from an update that loses."""
    merged = dict(stored.inactive or {})
    for name, position in (incoming.inactive or {}).items():
        merged[name] = _latest(position, merged.get(name))
    return {name: last for name, last in merged.items() if name in selections} or None


def _merge_names(selections: Selections, new: Names | None, old: Names | None) -> Names | None:
    """A name that the winner leaves out is kept."""
    if not (new and old) or new == old:
        return new or old
    kept = {id_: name for id_, name in old.selections.items() if id_ in selections}
    return Names(new.event or old.event, new.market or old.market, kept | new.selections)


class _Guarded(NamedTuple):
    """The fields that the jump guard sets. They are apart so that a market is copied only once."""

    selections: Selections
    recent_prices: RecentPrices
    orders_wait_until: datetime | None

    @staticmethod
    def as_in(market: StoredMarket) -> "_Guarded":
        return _Guarded(market.selections, market.recent_prices, market.orders_wait_until)


def _guard_jumps(
    before: StoredMarket, after: StoredMarket, guard: JumpGuard, now: datetime
) -> _Guarded:
    """Hold back the prices that have jumped. The feed's own suspension starts the guard afresh."""
    if after.halted_by_feed:
        return _Guarded.as_in(after)
    selections, recent = after.selections, after.recent_prices
    if not _is_halted_by_feed(before):
        selections, recent = guard.check(
            selections, before.selections, before.recent_prices, after.arrived_at, now
        )
    was_open = before.status is MarketStatus.OPEN
    wait_until = before.orders_wait_until if was_open else now + guard.order_wait
    return _Guarded(selections, recent, wait_until)


def _note_lost_update(stored: StoredMarket, loser: StoredMarket) -> StoredMarket:
    """The loser is missed if it is the newest update so far, and not just late or read again."""
    newest_as_of = max(stored.as_of, stored.ignored_as_of or _NEVER)
    if loser.sequence >= stored.sequence or loser.as_of <= newest_as_of:
        return stored
    market = _miss(stored, MissedUpdate(DoubtReason.OUT_OF_SEQUENCE, loser.arrived_at, loser.as_of))
    return replace(market, ignored_updates=stored.ignored_updates + 1, ignored_as_of=loser.as_of)


def _is_halted_by_feed(market: StoredMarket) -> bool:
    # An earlier release reopens a market without clearing the flag.
    return market.halted_by_feed and market.status is not MarketStatus.OPEN


def _groups_sequence(market: StoredMarket) -> int:
    return market.sequence if market.groups_sequence is None else market.groups_sequence


def _stricter(one: MarketStatus, other: MarketStatus) -> MarketStatus:
    return max(one, other, key=_STRICTNESS.__getitem__)


def _latest(halt: Position, other: Position | None) -> Position:
    other = other or halt
    return Position(max(halt.sequence, other.sequence), max(halt.as_of, other.as_of))


def _supersedes(incoming: StoredMarket, stored: StoredMarket) -> bool:
    stricter = _STRICTNESS[incoming.status] - _STRICTNESS[stored.status]
    # Two updates with the same sequence and stated time are a tie, and the stricter status wins.
    # Their `as_of` can still differ: if the feed's clock is fast, each is capped at its arrival.
    if stricter and (incoming.sequence, incoming.stated_as_of) == (
        stored.sequence,
        stored.stated_as_of,
    ):
        return stricter > 0
    if incoming.position != stored.position:
        return incoming.position > stored.position
    return stricter > 0 if stricter else incoming.stated_as_of > stored.stated_as_of


def _names(update: MarketUpdated) -> Names | None:
    selections = {s.selection_id: s.name for s in update.selections if s.name}
    has_any = selections or update.name or update.event_name
    return Names(update.event_name, update.name, selections) if has_any else None


def _selection(selection: wire.Selection) -> Selection:
    result = Result.of(selection.result)
    if selection.probabilities:
        return Selection.of(selection.odds, selection.probabilities, result)
    return Selection(selection.odds, selection.probability, result)
