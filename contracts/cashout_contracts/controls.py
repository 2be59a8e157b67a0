"""Controls: switches that turn cashout off for a bet, an account, a market, a group or all."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo

from cashout_contracts.base import Incoming, Refusable
from cashout_contracts.fields import AnyCase, Counter, Id, Remark, Time

EVERYTHING = "all"
"""The id of the one control whose scope is `all`."""

EVENT_GROUP_PREFIX = "event:"
"""This prefix and an `event_id` make the id of the group that has all of that event's markets."""


class Scope(StrEnum):
    ALL = "all"
    GROUP = "group"
    MARKET = "market"
    ACCOUNT = "account"
    BET = "bet"


def _read_id_for_scope(value: object, info: ValidationInfo) -> object:
    if info.data.get("scope") == Scope.ALL:
        return EVERYTHING
    if value is None:
        raise ValueError("is required unless the scope is all")
    return value


ScopedId = Annotated[Id | None, BeforeValidator(_read_id_for_scope)]


class SetControl(Incoming):
    """Stop cashout, or lift stops. A bet has no cashout while any stop that covers it holds.

    A stop holds whatever its `sequence`. A lift ends the earlier stops that have a lower one.
    """

    type: Literal["control.set"] = "control.set"
    scope: Annotated[Scope, AnyCase]
    id: ScopedId = Field(default=None, validate_default=True)
    """The id of the group, market, account or bet. Not needed for `all`."""
    enabled: bool
    sequence: Counter
    actor: Id | None = None
    """Who set it."""
    note: Remark = None
    """Why the control was set. The text is cut at 1,000 characters."""
    expires_at: Time | None = None
    """When this stop ends by itself. It has no effect on a lift."""
    cancel_orders: bool | None = None
    """The stop also cancels the standing orders that it covers, and refuses new ones."""
    correlation_id: Id | None = None
    """Copied to the answer. The engine generates one if it is missing."""


class SetStatus(StrEnum):
    APPLIED = "applied"
    REJECTED = "rejected"
    INVALID = "invalid"


class SetResult(Refusable):
    """The fields of the answers to controls and policies. No answer repeats terms or notes."""

    status: SetStatus
    replayed: bool = False
    scope: str | None = None
    id: str | None = None
    sequence: int | None = None
    set_at: datetime | None = None
    """When it took effect."""


class ControlResult(SetResult):
    """The answer to `control.set`.

    A stop that has an invalid field is still `applied`, and `field` names the invalid one.
    """

    type: Literal["control.result"] = "control.result"
    enabled: bool | None = None
    """True if no stop holds for this scope and id any more."""
    ignored_fields: tuple[str, ...] | None = None
