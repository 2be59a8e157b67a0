"""Controls: switches that turn cashout off for a bet, an account, a market, a group or all."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo

from cashout_contracts.base import Incoming
from cashout_contracts.fields import AnyCase, Counter, Id, Remark, Time

EVERYTHING = "all"
"""The id of the one control whose scope is `all`."""

EVENT_GROUP_PREFIX = "event:"
"""With an `event_id` after it, the id of the group control that covers that event's markets."""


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
    """Switch cashout off or on. The highest `sequence` wins. On a tie, off wins.

    A bet has no cashout while any control that covers it is off.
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
    """Why. It is cut at 1,000 characters."""
    expires_at: Time | None = None
    """When a switch-off ends by itself. It has no effect on a switch-on."""
