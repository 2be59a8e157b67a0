"""Walks through an event message, so that a part that cannot be read costs only that part."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar
from xml.etree.ElementTree import Element

from cashout_contracts.fields import read_id
from cashout_feed.common.changes import FeedError, Unreadable
from cashout_feed.uof.documents import required
from cashout_feed.uof.markets import Event, Market
from cashout_feed.uof.state import State

_SHOWN_CHARACTERS = 100

_Read = TypeVar("_Read")


@dataclass
class Message:
    root: Element
    event: Event
    producer: int | None
    at_ms: int
    """When it was sent, by Sportradar's clock."""
    now_ms: int
    state: State
    unreadable: list[Unreadable] = field(default_factory=list)

    def markets(self, path: str) -> Iterator[tuple[Market, Element]]:
        """Yield each market at this path. One with no id could be any, so that is an error."""
        for element in self.root.iterfind(path):
            key = market_key(element)
            try:
                check_id(f"{self.event.id}/{key}")
            except FeedError as error:  # No bet can have such an id.
                self.report(key[:_SHOWN_CHARACTERS], error)
            else:
                market = self.event.market(key)
                market.producer = market.producer or self.producer
                yield market, element

    def outcomes(
        self, market: Market, element: Element, read: Callable[[Element], _Read], otherwise: _Read
    ) -> dict[str, _Read]:
        """Read each outcome of the market. One that cannot be read gets `otherwise`."""
        found = {}
        for outcome in element.iterfind("{*}outcome"):
            id_ = required(outcome, "id")
            try:
                found[check_id(id_)] = otherwise
                found[id_] = read(outcome)
            except FeedError as error:
                self.report(f"{market.key}, outcome {id_[:_SHOWN_CHARACTERS]}", error)
        return found

    def report(self, part: str, error: FeedError) -> None:
        self.unreadable.append(Unreadable(f"{self.event.id}/{part}", str(error)))


def market_key(element: Element) -> str:
    pairs = [pair for pair in element.get("specifiers", "").split("|") if pair]
    specifiers = "|".join(sorted(pairs, key=lambda pair: pair.partition("=")))
    return required(element, "id") + (specifiers and f"/{specifiers}")


def check_id(text: str) -> str:
    try:
        return read_id(text)
    except ValueError:
        raise FeedError("has an id that is too long, or has a control character") from None
