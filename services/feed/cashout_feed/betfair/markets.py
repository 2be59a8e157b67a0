"""Converts Betfair's markets to `market.updated`.

betfairlightweight's `MarketBookCache` applies the deltas. That class is not a documented part of
the library, so only this module uses it, and pyproject.toml limits the library's version.
"""

from collections.abc import Iterable
from datetime import datetime
from decimal import ROUND_DOWN, Context, Decimal
from typing import Any

from betfairlightweight.streaming.cache import MarketBookCache

from cashout_contracts.markets import MarketStatus, MarketUpdated, Result
from cashout_feed.betfair.messages import MarketRecord
from cashout_feed.common.changes import FeedError, from_ms

Json = dict[str, Any]

_STATUSES = {"OPEN": MarketStatus.OPEN, "CLOSED": MarketStatus.CLOSED}
_BETTING_TYPES_WITHOUT_ODDS = ("LINE", "RANGE")
_RACING = ("7", "4339")  # The event types of horses and greyhounds.
_NON_RUNNERS = ("REMOVED", "REMOVED_VACANT")
_VOID = Result(won=False, void_factor=Decimal(1))
_DEAD_HEAT_ROUNDING = Context(prec=20, rounding=ROUND_DOWN)


class Books:
    def __init__(self, delay_seconds: float, source: str | None = None) -> None:
        """`delay_seconds` is for a market in play that has no delay of its own."""
        self._delay_seconds = delay_seconds
        self._source = source
        self._caches: dict[str, MarketBookCache] = {}
        self._has_order_book: set[str] = set()
        self._removed_at: dict[str, dict[str, datetime]] = {}

    def apply(self, changes: Iterable[MarketRecord], at_ms: int) -> list[str]:
        """Return the ids of the markets that have changed."""
        versions: dict[str, int] = {}
        for change in changes:
            definition = change.market_definition
            version = (definition and definition.version) or 0
            if change.img and version < versions.get(change.id, 0):
                continue  # An image can hold a market twice.
            if change.img or change.id not in self._caches:
                if not definition:
                    raise FeedError("a market starts with no marketDefinition. Is it cut off?")
                self._caches[change.id] = MarketBookCache(
                    change.id,
                    at_ms,
                    lightweight=True,
                    calculate_market_tv=False,
                    cumulative_runner_tv=False,
                )
            if any(runner.has_order_book for runner in change.rc or ()):
                self._has_order_book.add(change.id)
            fields = change.model_dump(mode="json", by_alias=True, exclude_none=True)
            self._caches[change.id].update_cache(fields, at_ms, active=True)
            versions[change.id] = version
        return list(versions)

    def update(self, market_id: str) -> MarketUpdated:
        """Raises `ValidationError` if the market has a value that the engine would refuse."""
        book = self._caches[market_id].serialise
        definition = book["marketDefinition"]
        priced = definition.get("bettingType") not in _BETTING_TYPES_WITHOUT_ODDS
        names = {(r["id"], r.get("hc", 0)): r.get("name") for r in definition["runners"]}
        return MarketUpdated.model_validate(
            {
                "market_id": market_id,
                "sequence": 0,
                "as_of": from_ms(book["publishTime"]),
                "status": _STATUSES.get(book["status"], MarketStatus.SUSPENDED),
                "delay_seconds": book["betDelay"] or (self._delay_seconds if book["inplay"] else 0),
                "groups": _groups(definition),
                "winners": definition.get("numberOfWinners", 0),
                "selections": [
                    {
                        "selection_id": _selection_id(runner),
                        "odds": _odds(runner, market_id in self._has_order_book)
                        if priced
                        else None,
                        "result": _result(runner, book),
                        "name": names.get((runner["selectionId"], runner["handicap"])),
                    }
                    for runner in book["runners"]
                    # The library keeps a runner that the latest definition leaves out.
                    if (runner["selectionId"], runner["handicap"]) in names
                ],
                "event_id": _event_id(definition),
                "deductions": self._deductions(book),
                "source": self._source,
                "name": definition.get("name"),
                "event_name": definition.get("eventName"),
            }
        )

    def forget(self, market_id: str) -> None:
        self._caches.pop(market_id, None)
        self._removed_at.pop(market_id, None)
        self._has_order_book.discard(market_id)

    def _deductions(self, book: Json) -> list[Json]:
        """List a deduction for each non-runner. Betfair gives its size as a percentage."""
        deductions = []
        for runner in book["runners"]:
            if runner["status"] in _NON_RUNNERS and (percent := runner["adjustmentFactor"]):
                first_seen_at = self._removed_at.setdefault(book["marketId"], {}).setdefault(
                    _selection_id(runner), from_ms(book["publishTime"])
                )
                at = runner["removalDate"] or first_seen_at
                deductions.append({"at": at, "fraction": Decimal(repr(percent)).scaleb(-2)})
        return deductions


def _groups(definition: Json) -> list[str]:
    keys = {"meeting" if _is_a_race(definition) else "event": "eventId", "sport": "eventTypeId"}
    return [f"{kind}:{definition[key]}" for kind, key in keys.items() if key in definition]


def _is_a_race(definition: Json) -> bool:
    return str(definition.get("eventTypeId")) in _RACING and "marketTime" in definition


def _event_id(definition: Json) -> str | None:
    """Name the market's event. Betfair's id covers a whole meeting, so a race adds its time."""
    if (event_id := definition.get("eventId")) is None:
        return None
    return f"{event_id}/{definition['marketTime']}" if _is_a_race(definition) else str(event_id)


def _selection_id(runner: Json) -> str:
    # A handicap market lists one runner once for each line.
    handicap = f":{runner['handicap']:+g}" if runner["handicap"] else ""
    return f"{runner['selectionId']}{handicap}"


def _odds(runner: Json, has_order_book: bool) -> Decimal | None:
    """Return the best lay price, which is what closing a back bet costs."""
    if runner["status"] != "ACTIVE":
        return None
    if has_order_book:
        # With nobody to lay against there is no price: the last trade may be long out of date.
        price = min((offer["price"] for offer in runner["ex"]["availableToLay"]), default=None)
    else:
        price = runner["lastPriceTraded"]
    # `repr` gives back the file's exact digits, because a price has far fewer than 15 of them.
    return Decimal(repr(price)) if price else None


def _result(runner: Json, book: Json) -> Result | None:
    """Return the runner's result, if the stream says enough to tell."""
    status = runner["status"]
    if status in _NON_RUNNERS:
        return _VOID
    # A quarter handicap can be half won or half lost, and the stream does not say which.
    if status not in ("WINNER", "LOSER") or runner["handicap"] % 0.5:
        return None
    winners = sum(other["status"] == "WINNER" for other in book["runners"])
    places = book["numberOfWinners"] or winners
    if status == "LOSER" or winners <= places:
        return Result(won=status == "WINNER")
    # A dead heat. With several places, the stream does not say who tied for the last.
    return (
        Result(won=True, dead_heat_factor=_DEAD_HEAT_ROUNDING.divide(1, winners))
        if places == 1
        else None
    )
