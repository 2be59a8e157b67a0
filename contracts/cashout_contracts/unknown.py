"""Refusing a field that is not known, wherever dropping it could change what is paid."""

from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any, cast

from cashout_contracts.base import Incoming
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.keys import UnknownKey, find_unknown, folded, path_of

_ALIKE = 0.8
"""Names that are more alike than this are taken for one. `amount` and `min_amount` are not."""
_MAX_COMPARED = 64


def refuse_unknown_fields(model: type[Incoming], data: dict[str, Any]) -> None:
    """Raise `InvalidMessageError` for the first that may not be ignored. A null one always may."""
    for unknown in find_unknown(model, data):
        if unknown.holder[unknown.key] is None:
            continue
        owner = cast("type[Incoming]", unknown.model)
        if meant := _likely_meant(unknown, owner):
            detail = f"is not a known field. Did you mean {meant}?"
            raise InvalidMessageError(path_of(unknown.path), detail)
        if owner.refuses_unknown:
            known = ", ".join(name for name in owner.model_fields if name != "type")
            raise InvalidMessageError(path_of(unknown.path), f"is not one of the fields: {known}")


def _likely_meant(unknown: UnknownKey, owner: type[Incoming]) -> str | None:
    """A field that changes an amount, is absent, and has a name close to the key."""
    key = folded(str(unknown.key)[:_MAX_COMPARED])
    for name in (name for name in owner.amount_fields if _is_close(key, name)):
        given = (value for each, value in unknown.holder.items() if folded(each) == folded(name))
        if all(value is None for value in given):
            return name
    return None


@lru_cache(maxsize=1024)  # A sender repeats the same few keys in every message.
def _is_close(key: str, name: str) -> bool:
    if "_" in name and folded(name) in key:  # One word alone is part of too many other names.
        return True
    matcher = SequenceMatcher(None, key, folded(name))
    return matcher.real_quick_ratio() > _ALIKE and matcher.ratio() > _ALIKE
