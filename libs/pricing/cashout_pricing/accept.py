"""What a customer is paid when the price has moved since the quote."""

from decimal import Decimal

from cashout_contracts.cashouts import Accept
from cashout_domain.bets import CashoutRequest
from cashout_pricing.value import Valuation, amount_for


def payable_amount(request: CashoutRequest, value: Valuation, tolerance: Decimal) -> int | None:
    """The amount to pay, or None if the price has moved too far for the request."""
    stake_minor = request.stake_minor
    current_minor = amount_for(stake_minor, value.total)
    decided_minor = amount_for(stake_minor, value.decided_part)
    amount_minor = accepted_amount(request, current_minor, decided_minor, tolerance)
    if amount_minor is None or amount_minor <= current_minor:
        return amount_minor
    return amount_minor if amount_minor <= amount_for(stake_minor, value.at_best()) else None


def accepted_amount(
    request: CashoutRequest, current_minor: int, decided_minor: int, tolerance: Decimal
) -> int | None:
    """Apply `accept`. The tolerance covers only open lines, since decided ones cannot change."""
    if request.at_most_minor is not None and current_minor > request.at_most_minor:
        return None
    tolerance_n, tolerance_d = tolerance.as_integer_ratio()
    open_now, open_quoted = current_minor - decided_minor, request.quoted_minor - decided_minor
    fell_too_far = open_now * tolerance_d < open_quoted * (tolerance_d - tolerance_n)
    match request.accept:
        case Accept.QUOTED:
            amount_minor = request.quoted_minor
        case Accept.HIGHER:
            amount_minor = max(request.quoted_minor, current_minor)
        case Accept.ANY:
            amount_minor, fell_too_far = current_minor, False
    return None if fell_too_far or amount_minor < request.min_amount_minor else amount_minor
