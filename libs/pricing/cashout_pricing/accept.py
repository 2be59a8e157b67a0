"""What a customer is paid when the price has moved since the quote."""

from decimal import Decimal

from cashout_contracts.cashouts import Accept
from cashout_domain.bets import CashoutRequest


def accepted_amount(request: CashoutRequest, current_minor: int, tolerance: Decimal) -> int | None:
    """The amount to pay, or None if the price has fallen further than the request accepts."""
    tolerance_n, tolerance_d = tolerance.as_integer_ratio()
    fell_too_far = current_minor * tolerance_d < request.quoted_minor * (tolerance_d - tolerance_n)
    match request.accept:
        case Accept.QUOTED:
            amount_minor = request.quoted_minor
        case Accept.HIGHER:
            amount_minor = max(request.quoted_minor, current_minor)
        case Accept.ANY:
            amount_minor, fell_too_far = current_minor, False
    return None if fell_too_far or amount_minor < request.min_amount_minor else amount_minor
