"""Looks up names and groups in the API's descriptions, fixtures and profiles.

If a name needs a document that we lack, the name is left out and the document is queued to fetch.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element

from cashout_contracts.times import read_time
from cashout_feed.common.changes import to_ms
from cashout_feed.uof.documents import kind_of

DESCRIPTIONS = ("descriptions/en/markets.xml", "descriptions/en/variants.xml")

_PLACEHOLDER = re.compile(r"\{([-+!%$]?)([^{}]*)\}")
_NUMBER = re.compile(r"([-+]?)(\d+(?:\.\d+)?)", re.ASCII)
_SUM = re.compile(r"\((\w+)([-+]\d{1,9})\)", re.ASCII)
_SCORE = re.compile(r"(\d{1,9}):(\d{1,9})", re.ASCII)
_PROFILES = {"sr:player": "players", "sr:competitor": "competitors"}


class Description(NamedTuple):
    name: str | None
    groups: frozenset[str]
    outcomes: dict[str, str]
    is_flex_score: bool = False
    """Whether its outcomes are the goals that are scored on top of the `score` specifier."""


class Fixture(NamedTuple):
    names: dict[str, str]
    """What `{$event}`, `{$competitor1}` and so on stand for."""
    sport_id: str | None
    starts_ms: int | None = None


class MarketNames(NamedTuple):
    event: str | None
    market: str | None
    outcomes: dict[str, str | None]


_UNDESCRIBED = Description(None, frozenset(), {})


class Names:
    def __init__(self) -> None:
        self.to_fetch: dict[str, None] = {}
        """The paths of the documents to fetch, in order."""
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
                    self._markets[market.get("id", ""), market.get("variant")] = _described(market)
            case "variant_descriptions":
                for variant in root.iterfind("{*}variant"):
                    self._variants[variant.get("id", "")] = _outcome_names(variant)
            case "fixtures_fixture":
                for fixture in root.iterfind("{*}fixture"):
                    self.fixtures[fixture.get("id", "")] = _fixture(fixture)
                    self._profiles |= _names_by_id(fixture.iterfind("{*}competitors/*"))
            case "tournament_info":  # What an outright has for a fixture.
                for part in (*root.iterfind("{*}tournament"), *root.iterfind("{*}season")):
                    name = {"event": part.attrib["name"]} if part.get("name") else {}
                    self.fixtures[part.get("id", "")] = Fixture(name, _sport_id(root))
            case "player_profile" | "competitor_profile":
                self._profiles |= _names_by_id(root)
            case _:
                return False
        return True

    def forget_details(self) -> None:
        """Drop the profiles and variants that were fetched one by one, to fetch them afresh."""
        self._profiles.clear()
        self._markets = {key: found for key, found in self._markets.items() if key[1] is None}

    def want_fixture(self, event_id: str, *, again: bool = False) -> None:
        path = f"sports/en/sport_events/{in_path(event_id)}/fixture.xml"
        self._want(path, event_id)
        if again:
            self.to_fetch[path] = None

    def groups(self, type_id: str) -> frozenset[str]:
        """Return the groups that a bet stop may name, or none if the market is not described."""
        return self._markets.get((type_id, None), _UNDESCRIBED).groups

    def of(
        self,
        event_id: str,
        described: Description,
        specifiers: Mapping[str, str],
        outcome_ids: Iterable[str],
    ) -> MarketNames:
        if (fixture := self.fixtures.get(event_id)) is None:
            self.want_fixture(event_id)
        in_fixture = fixture.names if fixture else {}

        def value(operator: str, name: str) -> str | None:
            if operator == "$":
                return in_fixture.get(name)
            if (text := _operand(name, specifiers)) is None:
                return None
            return self._profile(text, event_id) if operator == "%" else _format(operator, text)

        def fill(template: str | None) -> str | None:
            if not template or "{" not in template:
                return template
            values = [value(*found) for found in _PLACEHOLDER.findall(template)]
            if None in values:
                return None
            return _PLACEHOLDER.sub(lambda _: values.pop(0) or "", template)

        def outcome_name(id_: str) -> str | None:
            name = fill(described.outcomes.get(id_)) or self._profile(id_, event_id)
            return _add_score(name, specifiers) if name and described.is_flex_score else name

        outcomes = {id_: outcome_name(id_) for id_ in outcome_ids}
        return MarketNames(in_fixture.get("event"), fill(described.name), outcomes)

    def describe(self, event_id: str, type_id: str, variant: str | None) -> Description:
        general = self._markets.get((type_id, None), _UNDESCRIBED)
        if variant is None:
            return general
        if own := self._markets.get((type_id, variant)):
            return own
        if variant not in self._variants:
            path = f"descriptions/en/markets/{in_path(type_id)}/variants/{in_path(variant)}"
            self._want(path, event_id)
        return general._replace(outcomes=self._variants.get(variant, {}))

    def _profile(self, urn: str, event_id: str) -> str | None:
        kind, _, digits = urn.rpartition(":")
        if urn not in self._profiles and kind in _PROFILES and digits.isdecimal():
            self._want(f"sports/en/{_PROFILES[kind]}/{in_path(urn)}/profile.xml", event_id)
        return self._profiles.get(urn)

    def _want(self, path: str, event_id: str) -> None:
        if path not in self.waiting:
            self.to_fetch[path] = None
        self.waiting.setdefault(path, set()).add(event_id)


def in_path(text: str) -> str:
    return quote(text, safe=":+").replace("..", "%2E%2E")


def _names_by_id(elements: Iterable[Element]) -> dict[str, str]:
    return {e.attrib["id"]: e.attrib["name"] for e in elements if {"id", "name"} <= e.attrib.keys()}


def _outcome_names(parent: Element) -> dict[str, str]:
    return _names_by_id(parent.iterfind("{*}outcomes/{*}outcome"))


def _described(market: Element) -> Description:
    groups = frozenset(market.get("groups", "").split("|")) - {""}
    is_flex = market.find("{*}attributes/{*}attribute[@name='is_flex_score']") is not None
    return Description(market.get("name"), groups, _outcome_names(market), is_flex)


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
    starts = []
    for name in ("start_time", "scheduled"):
        with suppress(ValueError):
            starts.append(to_ms(read_time(fixture.get(name, ""))))
    named = {key: name for key, name in names.items() if name}
    return Fixture(named, _sport_id(fixture), next(iter(starts), None))


def _sport_id(parent: Element) -> str | None:
    sport = parent.find("{*}tournament/{*}sport")
    return None if sport is None else sport.get("id")


def _operand(expression: str, specifiers: Mapping[str, str]) -> str | None:
    """Return a specifier, or the result of a sum such as `(inningnr+1)`."""
    if not (found := _SUM.fullmatch(expression)):
        return specifiers.get(expression)
    text = specifiers.get(found[1], "")
    return f"{Decimal(text) + int(found[2]):f}" if _NUMBER.fullmatch(text) else None


def _add_score(name: str, specifiers: Mapping[str, str]) -> str | None:
    if not (more := _SCORE.fullmatch(name)):
        return name
    if not (score := _SCORE.fullmatch(specifiers.get("score", ""))):
        return None
    return ":".join(str(int(score[side]) + int(more[side])) for side in (1, 2))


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
