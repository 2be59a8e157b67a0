"""Refuses an unknown field wherever ignoring it could change what is paid."""

from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, cast

from cashout_contracts.base import Incoming
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.keys import UnknownKey, field_names, find_unknown, folded, path_of

_MIN_SIMILARITY = 0.8
"""A key more similar to a field's name is a misspelling. `amount` and `min_amount` are below it."""
_MAX_COMPARED = 64


def refuse_unknown_fields(model: type[Incoming], data: dict[str, Any]) -> None:
    """Raise `InvalidMessageError` for the first unknown field that is not safe to ignore."""
    for unknown in find_unknown(model, data):
        if unknown.parent[unknown.key] is None:
            continue
        owner = cast("type[Incoming]", unknown.model)
        if meant := _likely_meant(unknown, owner):
            detail = f"is not a known field. Did you mean {meant}?"
            raise InvalidMessageError(path_of(unknown.path), detail)
        if owner.refuses_unknown:
            known = ", ".join(name for name in field_names(owner) if name != "type")
            raise InvalidMessageError(path_of(unknown.path), f"is not one of the fields: {known}")


def _likely_meant(unknown: UnknownKey, owner: type[Incoming]) -> str | None:
    """Return the absent field that the key seems to misspell, if that field changes an amount."""
    key = folded(str(unknown.key)[:_MAX_COMPARED])
    for name in (name for name in owner.amount_fields if is_close(key, name)):
        given = (value for each, value in unknown.parent.items() if folded(each) == folded(name))
        if all(value is None for value in given):
            return name
    return None


@lru_cache(maxsize=1024)  # A sender repeats the same few keys in every message.
def is_close(key: str, name: str) -> bool:
    """Whether a `folded` key seems to be a misspelling of a field's name."""
    # A key may contain the name, as `is_free_bet` does. A one-word name would match too often.
    if "_" in name and folded(name) in key:
        return True
    matcher = SequenceMatcher(None, key, folded(name))
    return matcher.real_quick_ratio() > _MIN_SIMILARITY and matcher.ratio() > _MIN_SIMILARITY
