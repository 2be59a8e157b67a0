"""A policy as it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from cashout_contracts.policies import Overround


@dataclass(frozen=True, slots=True)
class Policy:
    scope: str
    id: str
    sequence: int
    margin: Decimal | None = None
    price_tolerance: Decimal | None = None
    max_amount: Mapping[str, Decimal] | None = None
    """By currency."""
    overround: Overround | None = None
    shadow: bool | None = None
    grace_seconds: float | None = None
    extra_delay_seconds: float | None = None
