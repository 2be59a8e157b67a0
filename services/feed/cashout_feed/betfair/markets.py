"""Keeps one of Betfair's markets, and converts it to `market.updated`."""

from collections import defaultdict
from datetime import datetime
from decimal import ROUND_DOWN, Context, Decimal
from typing import NamedTuple

from cashout_contracts.markets import MarketStatus, MarketUpdated, Result
from cashout_feed.betfair.messages import MarketDefinition, RunnerChange, RunnerDefinition
from cashout_feed.betfair.prices import Prices
from cashout_feed.betfair.timeline import Timeline

_STATUSES = {"OPEN": MarketStatus.OPEN, "CLOSED": MarketStatus.CLOSED}
_VOID = Result(won=False, void_factor=Decimal(1))
_HALF = Decimal("0.5")
_DEAD_HEAT_ROUNDING = Context(prec=20, rounding=ROUND_DOWN)


class Options(NamedTuple):
    delay_seconds: float
    """For a market that has started, or is due to have, and has no delay of its own."""
    depth: Decimal
    """How much must be on offer at a price."""
    source: str | None


class Book:
    """A market's definition and prices, built from an image and the changes since."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.definition: MarketDefinition | None = None
        self.has_lost_prices = False
        self._prices: defaultdict[str, Prices] = defaultdict(Prices)
        self._has_order_book = False

    def clear_prices(self) -> None:
        self._prices.clear()
        self.has_lost_prices = False

    def change_prices(self, change: RunnerChange) -> None:
        self._has_order_book |= change.has_order_book
        self._prices[change.selection_id].apply(change)

    def lose_prices(self, selection_id: str | None = None) -> None:
        """Forget one runner's prices, or else all, because a change to them cannot be read."""
        self.has_lost_prices = True
        for prices in [self._prices[selection_id]] if selection_id else self._prices.values():
            prices.forget()

    def lose_everything(self) -> None:
        self.definition = None
        self.lose_prices()

    def update(self, market_id: str, at: datetime, options: Options) -> MarketUpdated:
        """Raises `ValidationError` if the definition has a value that the engine would refuse."""
        definition = self.definition
        assert definition
        # Races and matches often start late. The delay keeps their offers safe in the meantime.
        is_due = definition.market_time is not None and definition.market_time <= at
        may_have_started = definition.in_play or definition.bsp_reconciled or is_due
        winners = 0 if definition.has_any_number_of_winners else definition.number_of_winners or 0
        return MarketUpdated.model_validate(
            {
                "market_id": market_id,
                "sequence": 0,
                "as_of": at,
                "status": _STATUSES.get(definition.status, MarketStatus.SUSPENDED),
                "delay_seconds": definition.bet_delay
                or (options.delay_seconds if may_have_started else 0),
                "groups": _groups(definition),
                "event_id": _event_id(definition),
                "winners": winners,
                "starts_at": self.timeline.starts_at(definition),
                "can_refund": definition.market_type == "DRAW_NO_BET"
                or {_line_can_refund(each, definition) for each in definition.runners} == {True},
                "selections": [
                    {
                        "selection_id": runner.selection_id,
                        "odds": self._odds(runner, definition, options.depth),
                        "result": _result(runner, definition, winners),
                        "name": runner.name,
                    }
                    for runner in definition.runners
                ],
                "deductions": self.timeline.deductions(definition),
                "source": options.source,
                "name": definition.name,
                "event_name": definition.event_name,
            }
        )

    def _odds(
        self, runner: RunnerDefinition, definition: MarketDefinition, depth: Decimal
    ) -> Decimal | None:
        # `can_refund` is for a whole market, so a line that can refund is left with no odds.
        if runner.status != "ACTIVE" or _line_can_refund(runner, definition):
            return None
        prices = self._prices[runner.selection_id]
        # With nobody to lay against there is no price: the last trade may be long out of date.
        odds = prices.lay_price(depth) if self._has_order_book else prices.last_traded
        return odds if definition.has_odds else None


def _line_can_refund(runner: RunnerDefinition, definition: MarketDefinition) -> bool:
    """Only a half line cannot end level. A quarter line has half its stake on a whole one."""
    return definition.is_handicap and abs(runner.hc or Decimal(0)) % 1 != _HALF


def _groups(definition: MarketDefinition) -> list[str]:
    event, sport = definition.event_id, definition.event_type_id
    groups = [f"sport:{sport}"] if sport else []
    if not event:
        return groups
    if not _is_a_race(definition):
        return [f"event:{event}", *groups]
    # One race's markets can disagree about its time, but they have its runners in common.
    runners = sorted({runner.id for runner in definition.runners})
    return [f"meeting:{event}", *groups, *(f"event:{event}/runner/{id_}" for id_ in runners)]


def _is_a_race(definition: MarketDefinition) -> bool:
    return definition.is_racing and definition.market_time is not None


def _event_id(definition: MarketDefinition) -> str | None:
    """Name the market's event. Betfair's id covers a whole meeting, so a race adds its time."""
    if definition.event_id and _is_a_race(definition):
        return f"{definition.event_id}/{definition.market_time:%Y-%m-%dT%H:%M:%S}.000Z"
    return definition.event_id


def _result(runner: RunnerDefinition, definition: MarketDefinition, places: int) -> Result | None:
    """Return the runner's result, if the stream says enough to tell."""
    if runner.is_removed and not runner.fault:
        return _VOID
    # A quarter handicap can be half won or half lost, and the stream does not say which.
    is_quarter = runner.hc and runner.hc % _HALF
    if runner.status not in ("WINNER", "LOSER") or is_quarter or not definition.has_odds:
        return None
    if runner.status == "LOSER" or not places:
        return Result(won=runner.status == "WINNER")
    if any(other.fault for other in definition.runners):
        return None  # That runner may have tied with this one.
    winners = sum(other.status == "WINNER" for other in definition.runners)
    if winners <= places:
        return Result(won=True)
    # A dead heat. With several places, the stream does not say who tied for the last.
    share = _DEAD_HEAT_ROUNDING.divide(1, winners)
    return Result(won=True, dead_heat_factor=share) if places == 1 else None
