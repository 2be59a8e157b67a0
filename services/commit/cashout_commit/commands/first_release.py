"""How the first release, 8466ccd, read a command. It is used only to recognise a repeat.

That release ignored a field in camelCase, read odds of "+150" as 150, and took the last value of a
repeated key. It stored the hash of that reading, so the same bytes hash differently today, or are
refused. They must still get the answer that they were given.
"""

import json
from decimal import Decimal
from typing import Any, NamedTuple, cast

from pydantic_core import from_json

from cashout_commit.batch.operations import Operation
from cashout_contracts.base import Request
from cashout_contracts.keys import path_of
from cashout_contracts.parsing import type_of, validate
from cashout_contracts.topics import MAX_COMMAND_BYTES, Topic

_FIELDS = frozenset(
    {"type", "bet_id", "account_id", "correlation_id", "revision", "outcome", "full_return"}
    | {"currency", "stake", "legs", "system", "max_payout", "cashed_stake", "eligible"}
    | {"market_id", "selection_id", "odds", "result", "won", "void_factor", "dead_heat_factor"}
    | {"idempotency_key", "offer_token", "accept", "min_amount"}
    | {"order_id", "steps", "cashout_stake", "at_least", "expires_at"}
)


class Reading(NamedTuple):
    message: Request
    misread_fields: list[str]
    """The paths of the fields that the release ignored, and of odds whose sign it ignored."""


def read(topic: Topic, value: bytes | None) -> Reading | None:
    """None if the release would have refused the record."""
    if not value or len(value) > MAX_COMMAND_BYTES:
        return None
    misread: list[str] = []
    try:
        data = json.loads(value.decode("utf-8-sig"), parse_float=Decimal, parse_constant=Decimal)
        if not isinstance(data, dict):
            return None
        if type_of(data) == "bet.amend" and data.pop("eligible", None) is not None:
            misread.append("eligible")
        return Reading(cast(Request, validate(topic, _known(data, (), misread))), misread)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def may_have_stored(operation: Operation) -> bool:
    """A `bet.result` that was stored later has `ignored_fields`. Other replies do not show it."""
    return "ignored_fields" not in from_json(operation.result)


def _known(value: Any, path: tuple[object, ...], misread: list[str]) -> Any:
    if isinstance(value, list):
        return [_known(item, (*path, number), misread) for number, item in enumerate(value)]
    if isinstance(value, dict):
        misread += [path_of((*path, key)) for key in value if key not in _FIELDS]
        return {k: _known(each, (*path, k), misread) for k, each in value.items() if k in _FIELDS}
    if path[-1] == "odds" and isinstance(value, str) and value.strip().startswith("+"):
        misread.append(path_of(path))
        return value.strip()[1:]
    return value
