"""The settings that decide a price. Every service that prices must be given the same ones."""

from datetime import timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from cashout_connection.settings import Commas, EnvironmentSettings, split_commas
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Currency, Margin, PositiveAmount, Proportion
from cashout_contracts.money import MAX_EXPONENT, exponent_of, to_minor
from cashout_pricing.terms import Terms
from cashout_pricing.tokens import Keyring
from cashout_runtime.settings import Settings


def _split_pairs(value: object) -> object:
    if not isinstance(parts := split_commas(value), list):
        return value
    if not all(part.count("=") == 1 for part in parts):
        raise ValueError("must be CODE=value pairs with commas between, such as EUR=1,JPY=100")
    pairs = [part.split("=") for part in parts]
    return {code.strip(): number.strip() for code, number in pairs}


def _check_exponent(exponent: int) -> int:
    if exponent > MAX_EXPONENT:
        raise ValueError(
            f"a currency may have at most {MAX_EXPONENT} decimal places, because amounts are "
            "64-bit whole numbers. Give a token fewer, such as ETH=9, and round its amounts to them"
        )
    return exponent


_DEFAULT = Terms()
_Pairs = BeforeValidator(_split_pairs)
_Exponent = Annotated[int, Field(ge=0), AfterValidator(_check_exponent)]
_Lifetime = Annotated[float, Field(gt=0, le=30 * 86400)]


class TermsSettings(EnvironmentSettings):
    """The terms alone, for a command that does not use Kafka."""

    margin: Margin = _DEFAULT.margin
    price_tolerance: Proportion = _DEFAULT.tolerance
    quote_ttl_seconds: _Lifetime = _DEFAULT.quote_ttl.total_seconds()
    max_queue_seconds: _Lifetime = _DEFAULT.max_queue.total_seconds()
    max_price_age_seconds: _Lifetime = _DEFAULT.max_price_age.total_seconds()
    max_live_price_age_seconds: _Lifetime = _DEFAULT.max_live_price_age.total_seconds()
    max_source_silence_seconds: _Lifetime = _DEFAULT.max_source_silence.total_seconds()
    max_intake_lag_seconds: Annotated[float, Field(ge=1, le=3600)] = (
        _DEFAULT.max_intake_lag.total_seconds()
    )
    min_stake: Annotated[dict[Currency, PositiveAmount], _Pairs] = Field(default={})
    min_amount: Annotated[dict[Currency, PositiveAmount], _Pairs] = Field(default={})
    currencies: Annotated[dict[Currency, _Exponent], _Pairs] = Field(default={})

    @model_validator(mode="after")
    def _minimums_are_amounts(self) -> Self:
        for name, minimums in (("STAKE", self.min_stake), ("AMOUNT", self.min_amount)):
            for currency, minimum in minimums.items():
                try:
                    to_minor(minimum, exponent_of(currency, self.currencies))
                except InvalidMessageError as error:
                    raise ValueError(f"CASHOUT_MIN_{name}: {currency} {error.detail}") from None
        return self

    def terms(self) -> Terms:
        max_queue_seconds = self.max_queue_seconds
        if "max_queue_seconds" not in self.model_fields_set:
            # By default, a tap may wait in Kafka for at least as long as an offer lasts.
            max_queue_seconds = max(max_queue_seconds, self.quote_ttl_seconds)
        max_undated_price_age = _DEFAULT.max_undated_price_age
        if "max_price_age_seconds" in self.model_fields_set:
            max_undated_price_age = timedelta(seconds=self.max_price_age_seconds)
        return Terms(
            margin=self.margin,
            tolerance=self.price_tolerance,
            quote_ttl=timedelta(seconds=self.quote_ttl_seconds),
            max_queue=timedelta(seconds=max_queue_seconds),
            max_price_age=timedelta(seconds=self.max_price_age_seconds),
            max_undated_price_age=max_undated_price_age,
            max_live_price_age=timedelta(seconds=self.max_live_price_age_seconds),
            max_intake_lag=timedelta(seconds=self.max_intake_lag_seconds),
            max_source_silence=timedelta(seconds=self.max_source_silence_seconds),
            min_stake=self.min_stake,
            min_amount=self.min_amount,
            currencies=self.currencies,
        )


class PricingSettings(TermsSettings, Settings):
    """For a service that prices."""


class OfferSettings(PricingSettings):
    """For the two services that sign or check offers."""

    offer_keys: Annotated[list[SecretStr], Commas, Field(min_length=1)]

    @model_validator(mode="after")
    def _keys_are_long(self) -> Self:
        if min(map(len, self.offer_keys)) < 32:
            raise ValueError("CASHOUT_OFFER_KEYS: each key needs at least 32 characters")
        return self

    def keyring(self) -> Keyring:
        return Keyring([key.get_secret_value() for key in self.offer_keys])
