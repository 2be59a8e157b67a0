"""Looks up names and groups in the API's descriptions, fixtures and profiles.

If a name needs a document that we lack, the name is left out and the document is queued to fetch.
"""

import re
from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element

from cashout_feed.uof.documents import kind_of

DESCRIPTIONS = ("descriptions/en/markets.xml", "descriptions/en/variants.xml")

_PLACEHOLDER = re.compile(r"\{([-+!%$]?)([^{}]*)\}")
_NUMBER = re.compile(r"([-+]?)(\d+(?:\.\d+)?)", re.ASCII)
_PROFILES = {"sr:player": "players", "sr:competitor": "competitors"}


class Description(NamedTuple):
    name: str | None
    groups: frozenset[str]
    outcomes: dict[str, str]


class Fixture(NamedTuple):
    names: dict[str, str]
    """What `{$event}`, `{$competitor1}` and so on stand for."""
    sport_id: str | None


class MarketNames(NamedTuple):
    event: str | None
    market: str | None
    outcomes: dict[str, str | None]


_UNDESCRIBED = Description(None, frozenset(), {})


class Names:
    def __init__(self) -> None:
        self.to_fetch: deque[str] = deque()
        """The paths of the documents to fetch."""
        self.waiting: dict[str, set[str]] = {}
        """For each missing document's path, the events that need a name from it."""
        self.fixtures: dict[str, Fixture] = {}
        self._markets: dict[tuple[str, str | None], Description] = {}
        self._variants: dict[str, dict[str, str]] = {}
        self._profiles: dict[str, str] = {}

    def learn(self, root: Element) -> bool:
        """Store the document's names. Return False if it is not of a kind that has names."""
        match kind_of(root):
            case "market_descriptions":
                for market in root.iterfind("{*}market"):
                    groups = frozenset(market.get("groups", "").split("|")) - {""}
                    described = Description(market.get("name"), groups, _outcome_names(market))
                    self._markets[market.get("id", ""), market.get("variant")] = described
            case "variant_descriptions":
                for variant in root.iterfind("{*}variant"):
                    self._variants[variant.get("id", "")] = _outcome_names(variant)
            case "fixtures_fixture":
                for fixture in root.iterfind("{*}fixture"):
                    self.fixtures[fixture.get("id", "")] = _fixture(fixture)
                    self._profiles |= _names_by_id(fixture.iterfind("{*}competitors/*"))
            case "player_profile" | "competitor_profile":
                self._profiles |= _names_by_id(root)
            case _:
                return False
        return True

    def forget_details(self) -> None:
        """Drop the profiles and variants that were fetched one by one, to fetch them afresh."""
        self._profiles.clear()
        self._markets = {key: found for key, found in self._markets.items() if key[1] is None}

    def want_fixture(self, event_id: str) -> None:
        self._want(f"sports/en/sport_events/{_in_path(event_id)}/fixture.xml", event_id)

    def groups(self, type_id: str) -> frozenset[str]:
        """Return the groups that a bet stop may name, or none if the market is not described."""
        return self._markets.get((type_id, None), _UNDESCRIBED).groups

    def outcome_ids(self, type_id: str) -> Iterable[str]:
        return self._markets.get((type_id, None), _UNDESCRIBED).outcomes

    def of(
        self, event_id: str, type_id: str, specifiers: Mapping[str, str], outcome_ids: Iterable[str]
    ) -> MarketNames:
        if (fixture := self.fixtures.get(event_id)) is None:
            self.want_fixture(event_id)
        in_fixture = fixture.names if fixture else {}

        def value(operator: str, name: str) -> str | None:
            if operator == "$":
                return in_fixture.get(name)
            if (text := specifiers.get(name)) is None:
                return None
            return self._profile(text, event_id) if operator == "%" else _format(operator, text)

        def fill(template: str | None) -> str | None:
            if not template or "{" not in template:
                return template
            values = [value(*found) for found in _PLACEHOLDER.findall(template)]
            if None in values:
                return None
            return _PLACEHOLDER.sub(lambda _: values.pop(0) or "", template)

        name, _, templates = self._describe(event_id, type_id, specifiers.get("variant"))
        outcomes = {
            id_: fill(templates.get(id_)) or self._profile(id_, event_id) for id_ in outcome_ids
        }
        return MarketNames(in_fixture.get("event"), fill(name), outcomes)

    def _describe(self, event_id: str, type_id: str, variant: str | None) -> Description:
        general = self._markets.get((type_id, None), _UNDESCRIBED)
        if variant is None:
            return general
        if own := self._markets.get((type_id, variant)):
            return own
        if variant not in self._variants:
            path = f"descriptions/en/markets/{_in_path(type_id)}/variants/{_in_path(variant)}"
            self._want(path, event_id)
        return general._replace(outcomes=self._variants.get(variant, {}))

    def _profile(self, urn: str, event_id: str) -> str | None:
        kind, _, digits = urn.rpartition(":")
        if urn not in self._profiles and kind in _PROFILES and digits.isdecimal():
            self._want(f"sports/en/{_PROFILES[kind]}/{_in_path(urn)}/profile.xml", event_id)
        return self._profiles.get(urn)

    def _want(self, path: str, event_id: str) -> None:
        if path not in self.waiting:
            self.to_fetch.append(path)
        self.waiting.setdefault(path, set()).add(event_id)


def _in_path(text: str) -> str:
    return quote(text, safe=":+").replace("..", "%2E%2E")


def _names_by_id(elements: Iterable[Element]) -> dict[str, str]:
    return {e.attrib["id"]: e.attrib["name"] for e in elements if {"id", "name"} <= e.attrib.keys()}


def _outcome_names(parent: Element) -> dict[str, str]:
    return _names_by_id(parent.iterfind("{*}outcomes/{*}outcome"))


def _fixture(fixture: Element) -> Fixture:
    listed = fixture.iterfind("{*}competitors/{*}competitor")
    home_first = sorted(listed, key=lambda competitor: competitor.get("qualifier") == "away")
    is_away = [competitor.get("qualifier") == "away" for competitor in home_first]
    names = {
        f"competitor{2 if away else place}": competitor.get("name", "")
        for place, (competitor, away) in enumerate(zip(home_first, is_away, strict=True), 1)
    }
    sides = " vs ".join(names.values()) if len(names) == 2 else ""
    names["event"] = fixture.get("name") or sides
    sport = fixture.find("{*}tournament/{*}sport")
    sport_id = None if sport is None else sport.get("id")
    return Fixture({key: name for key, name in names.items() if name}, sport_id)


def _format(operator: str, text: str) -> str | None:
    """Format a specifier. `+` adds its sign, `-` the opposite sign, and `!` makes an ordinal."""
    if not operator:
        return text
    if not (found := _NUMBER.fullmatch(text)):
        return None
    sign, digits = found.groups()
    if operator == "!":
        endings = {} if digits[-2:-1] == "1" else {"1": "st", "2": "nd", "3": "rd"}
        return digits + endings.get(digits[-1], "th")
    if not digits.strip("0."):
        return digits
    return ("-" if (sign == "-") != (operator == "-") else "+") + digits
