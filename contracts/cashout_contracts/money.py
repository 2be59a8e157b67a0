"""Converts amounts, which are decimal strings in messages and whole minor units elsewhere."""

from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

from iso4217 import Currency

from cashout_contracts.errors import InvalidMessageError

MAX_MINOR = 10**17
"""The largest amount, in minor units. Sums of these still fit 64 bits."""

MAX_EXPONENT = 12
"""The most decimal places that a currency may have. With 18, no amount could exceed 0.1."""

_ISO_EXPONENTS: dict[str, int] = {c.code: c.exponent for c in Currency if c.exponent is not None}


def exponent_of(currency: str, configured: Mapping[str, int] | None = None) -> int:
    """Return how many decimal places a currency has: as configured, or else by ISO 4217."""
    exponent = (configured or {}).get(currency, _ISO_EXPONENTS.get(currency))
    if exponent is None:
        raise InvalidMessageError(
            "currency",
            "is not a current ISO 4217 currency. To accept a withdrawn one or a token, add "
            f"{currency}=N to CASHOUT_CURRENCIES, where N is its decimal places, "
            f"at most {MAX_EXPONENT}",
        )
    return exponent


def to_minor(amount: Decimal, exponent: int, field: str = "amount") -> int:
    """Convert exactly. An amount with too many decimal places raises: it is never rounded."""
    numerator, denominator = amount.as_integer_ratio()
    minor, rest = divmod(numerator * 10**exponent, denominator)
    if rest:
        detail = f"is finer than the currency's {exponent} decimal places"
        if 10**MAX_EXPONENT % denominator:
            detail += f". No currency may have more than {MAX_EXPONENT}, so round it first"
        raise InvalidMessageError(field, detail)
    if abs(minor) > MAX_MINOR:
        limit = f"with {exponent} decimal places, the limit is {MAX_MINOR // 10**exponent}"
        raise InvalidMessageError(field, f"is too large: {limit}")
    return int(minor)


@lru_cache(maxsize=4096)  # A cashout's messages repeat the same few amounts.
def from_minor(minor: int, exponent: int) -> Decimal:
    """Return the amount with all of its currency's decimal places: 760 cents is 7.60."""
    # Built from text, because arithmetic would round to the caller's decimal context.
    return Decimal(f"{minor}e-{exponent}")
