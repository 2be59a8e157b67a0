"""Policies: the terms of cashout for an account, a market, a group or all."""

from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from cashout_contracts.base import Incoming
from cashout_contracts.controls import ScopedId, SetResult
from cashout_contracts.fields import (
    Amount,
    AnyCase,
    Counter,
    Currency,
    Id,
    Margin,
    Proportion,
    Seconds,
)

POLICY_KEY_PREFIX = "policy:"


class PolicyScope(StrEnum):
    """For each term, the first scope in this order that sets it wins."""

    ACCOUNT = "account"
    MARKET = "market"
    GROUP = "group"
    ALL = "all"


def _check_distinct_currencies(sent: Any, read: ValidatorFunctionWrapHandler) -> dict[str, Decimal]:
    amounts: dict[str, Decimal] = read(sent)
    if len(amounts) < len(sent):
        raise ValueError("names a currency twice")
    return amounts


_ByCurrency = Annotated[dict[Currency, Amount], WrapValidator(_check_distinct_currencies)]


class Overround(StrEnum):
    """Whether a market's overround is removed from its odds before they are used as chances."""

    REMOVE = "remove"
    KEEP = "keep"


class PolicyTerms(Incoming):
    """A term that is left out comes from the next scope."""

    refuses_unknown = True

    margin: Margin | None = None
    price_tolerance: Proportion | None = None
    max_amount: _ByCurrency | None = None
    """For each currency, the most that a bet's cashouts may pay in all."""
    overround: Annotated[Overround, AnyCase] | None = None
    """`remove` is the default. With `keep`, a bet is worth its return ÷ its current odds."""
    shadow: bool | None = None
    """If true, bets are priced only for staff and indicative quotes. Customers get `disabled`."""
    grace_seconds: Seconds | None = None
    """For this long after it is placed, a bet that has not got worse is offered its stake back."""
    extra_delay_seconds: Seconds | None = None
    """Added to the in-play delay. A bet that has no leg in play still has no delay."""


class SetPolicy(PolicyTerms):
    """Replace a policy, or remove it by giving no terms. The highest `sequence` wins."""

    type: Literal["policy.set"] = "policy.set"
    scope: Annotated[PolicyScope, AnyCase]
    id: ScopedId = Field(default=None, validate_default=True)
    """The id of the account, market or group. Not needed for `all`."""
    sequence: Counter
    actor: Id | None = None
    """Who set it."""
    correlation_id: Id | None = None
    """Copied to the answer. The engine generates one if it is missing."""


class PolicyResult(SetResult):
    """The answer to `policy.set`."""

    type: Literal["policy.result"] = "policy.result"
