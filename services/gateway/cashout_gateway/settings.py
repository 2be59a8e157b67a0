"""The gateway's settings."""

from typing import Annotated, Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from cashout_runtime.settings import Commas
from cashout_runtime.terms import PricingSettings


class Settings(PricingSettings):
    jwt_key: SecretStr | None = None
    jwks_url: HttpUrl | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    gateway_wait_seconds: float = Field(default=3, gt=0, le=30)
    rate_limit_per_second: float = Field(default=20, gt=0)
    cors_origins: Annotated[list[str], Commas] = Field(default=[])

    @model_validator(mode="after")
    def _tokens_can_be_checked(self) -> Self:
        if (self.jwt_key is None) == (self.jwks_url is None):
            raise ValueError("set one of CASHOUT_JWT_KEY and CASHOUT_JWKS_URL")
        if self.jwt_key is not None and len(self.jwt_key) < 32:
            raise ValueError("CASHOUT_JWT_KEY: needs at least 32 characters")
        if self.jwt_key is not None and "-----BEGIN" in self.jwt_key.get_secret_value():
            raise ValueError("CASHOUT_JWT_KEY: is a shared secret; for public keys use JWKS")
        # An identity provider signs tokens for other applications with the same keys.
        if self.jwks_url and not self.jwt_audience:
            raise ValueError("CASHOUT_JWKS_URL needs CASHOUT_JWT_AUDIENCE")
        return self
