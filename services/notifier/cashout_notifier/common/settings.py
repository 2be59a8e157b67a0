"""The notifier's settings."""

import base64
from typing import Annotated, Self

from pydantic import AwareDatetime, Field, HttpUrl, SecretStr, field_validator, model_validator

from cashout_connection.settings import Commas, EnvironmentSettings
from cashout_runtime import settings

_RetrySeconds = Annotated[float, Field(ge=0, le=7 * 86400)]


class WalletSettings(EnvironmentSettings):
    wallet_url: HttpUrl | None = None
    wallet_token: SecretStr | None = None
    wallet_timeout_seconds: float = Field(default=5, gt=0, le=8)
    wallet_recheck_seconds: float = Field(default=3600, gt=0, le=365 * 86400)


class Settings(settings.Settings, WalletSettings):
    wallet_pay_from: AwareDatetime | None = None
    delivery_retention_days: settings.RetentionDays = 14
    offer_retention_days: float = Field(default=14, ge=0, le=36500)
    webhook_url: HttpUrl | None = None
    webhook_secret: Annotated[list[SecretStr], Commas] = Field(default=[])
    webhook_timeout_seconds: float = Field(default=10, gt=0, le=15)
    webhook_retry_seconds: Annotated[list[_RetrySeconds], Commas] = Field(
        default=[1, 5, 30, 300, 1800, 7200, 18000, 36000, 36000]
    )

    @field_validator("webhook_secret")
    @classmethod
    def _are_base64(cls, secrets: list[SecretStr]) -> list[SecretStr]:
        for number, secret in enumerate(secrets, 1):
            try:
                text = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
                key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
            except ValueError:
                key = b""
            if len(key) < 16:
                raise ValueError(
                    f"secret {number} must be whsec_ and then at least 16 random bytes in base64"
                )
        return secrets

    @model_validator(mode="after")
    def _webhooks_are_signed(self) -> Self:
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("CASHOUT_WEBHOOK_URL needs CASHOUT_WEBHOOK_SECRET")
        return self
