"""Works out how many outcomes of a market win, and whether it can refund.

Sportradar states neither, so both are read from the market's description and specifiers.
"""

from collections.abc import Collection, Mapping

from cashout_feed.uof.names import Description

# For a recording that comes without descriptions.
_USUAL_NAMES = {"10": "double chance", "11": "draw no bet", "12": "no bet", "13": "no bet"}
_EITHER_COMPETITOR = {"4", "5"}
"""The outcomes of a draw no bet, and also those of a match that cannot be drawn."""


def winners(
    type_id: str, described: Description, specifiers: Mapping[str, str], outcomes: Collection[str]
) -> int | None:
    """Return 0 for any number of winners, and None if we cannot tell."""
    name, variant = _name(type_id, described), specifiers.get("variant", "")
    if (stated := specifiers.get("winners", "")).isdecimal():
        return int(stated)
    if "double chance" in name:
        return 2
    # Scorers count as any number even if only one can win, since those who do not play are void.
    if has_players(outcomes) or "multigoals" in name or variant.startswith("pre:playerprops"):
        return 0
    is_free_text = variant.startswith("pre:")
    return 1 if described.outcomes and not is_free_text else None


def can_refund(
    type_id: str, described: Description, specifiers: Mapping[str, str], outcomes: Collection[str]
) -> bool:
    name = _name(type_id, described)
    if "no bet" in name or (not name and set(outcomes) == _EITHER_COMPETITOR):
        return True
    # A result can land on a whole line, and split a quarter line. A third outcome covers that,
    # and so does a handicap that is written as a score.
    lines = (specifiers[each] for each in ("total", "hcp") if each in specifiers)
    can_land_on_line = any(
        ":" not in line and not line.rstrip("0").endswith(".5") for line in lines
    )
    return can_land_on_line and len(described.outcomes or outcomes) != 3


def has_players(outcomes: Collection[str]) -> bool:
    return any(id_.startswith("sr:player:") for id_ in outcomes)


def _name(type_id: str, described: Description) -> str:
    return (described.name or _USUAL_NAMES.get(type_id, "")).lower()
