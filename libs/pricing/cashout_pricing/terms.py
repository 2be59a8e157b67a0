"""The terms on which the house offers a cashout."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal


@dataclass(frozen=True, slots=True)
class Terms:
    """Quote, commit and the gateway must be given the same terms. Policies override some."""

    margin: Decimal = Decimal("0.05")
    tolerance: Decimal = Decimal("0.02")
    quote_ttl: timedelta = timedelta(seconds=10)
    max_price_age: timedelta = timedelta(seconds=600)
    max_undated_price_age: timedelta = timedelta(seconds=60)
    """For a pre-match price with no `starts_at` and no source, which may be in play already."""
    max_live_price_age: timedelta = timedelta(seconds=20)
    min_stake: Mapping[str, Decimal] = field(default_factory=dict)
    min_amount: Mapping[str, Decimal] = field(default_factory=dict)
    currencies: Mapping[str, int] = field(default_factory=dict)
    max_intake_lag: timedelta = timedelta(seconds=3)
    max_source_silence: timedelta = timedelta(seconds=20)
    max_queue: timedelta = timedelta(seconds=30)
    """How long a tap may wait in Kafka."""
