"""The codes that explain a rejection. Each code has an entry in docs/reasons.md."""

from enum import StrEnum


class Reason(StrEnum):
    """Why a request was rejected. A cashout gets the first reason that applies, in this order."""

    INVALID_MESSAGE = "invalid_message"
    BET_NOT_FOUND = "bet_not_found"
    IDEMPOTENCY_KEY_REUSED = "idempotency_key_reused"
    TOO_MANY_ATTEMPTS = "too_many_attempts"
    TOKEN_INVALID = "token_invalid"
    ALREADY_CASHED_OUT = "already_cashed_out"
    BET_SETTLED = "bet_settled"
    LOCK_CONFLICT = "lock_conflict"
    BET_CHANGED = "bet_changed"
    QUOTE_EXPIRED = "quote_expired"
    OFFER_UNAVAILABLE = "offer_unavailable"
    PRICE_CHANGED = "price_changed"

    DEPENDENCY_FAILED = "dependency_failed"

    BET_CONFLICT = "bet_conflict"
    REVISION_CONFLICT = "revision_conflict"
    REVISION_SUPERSEDED = "revision_superseded"

    CASHOUT_NOT_FOUND = "cashout_not_found"
    RETURN_UNKNOWN = "return_unknown"
    OWN_ACCOUNT = "own_account"
    APPROVAL_NEEDED = "approval_needed"

    ORDER_CONFLICT = "order_conflict"
    TOO_MANY_ORDERS = "too_many_orders"

    CONTROL_SUPERSEDED = "control_superseded"
    CONTROL_EXPIRED = "control_expired"
    POLICY_SUPERSEDED = "policy_superseded"


PRICED_REASONS = (Reason.OFFER_UNAVAILABLE, Reason.PRICE_CHANGED)
"""The reasons that are found by pricing a cashout. All others are found before it is priced."""


class Cause(StrEnum):
    """The detail of `offer_unavailable`: the first cause that applies, in this order."""

    DISABLED = "disabled"
    NOT_ELIGIBLE = "not_eligible"
    BET_LOST = "bet_lost"
    BET_DECIDED = "bet_decided"
    RELATED_LEGS = "related_legs"
    MARKET_UNKNOWN = "market_unknown"
    MARKET_SUSPENDED = "market_suspended"
    MARKET_CLOSED = "market_closed"
    PRICE_MISSING = "price_missing"
    PRICE_STALE = "price_stale"
    STAKE_OUT_OF_RANGE = "stake_out_of_range"
    BELOW_MINIMUM = "below_minimum"
    ABOVE_MAXIMUM = "above_maximum"

    ABOVE_BEST_RETURN = "above_best_return"
