"""The feed service's settings."""

import ssl
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AmqpDsn,
    Field,
    FilePath,
    HttpUrl,
    Json,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)

from cashout_connection.settings import Commas, EnvironmentSettings
from cashout_connection.tls import client_context
from cashout_contracts.fields import AnyCase
from cashout_runtime.settings import Settings as ServiceSettings

_REQUIRED = {
    "uof": ("uof_token",),
    "betfair": (
        "betfair_app_key",
        "betfair_username",
        "betfair_password",
        "betfair_cert_file",
        "betfair_market_filter",
    ),
}


class ReplaySettings(EnvironmentSettings):
    """The settings that replaying a recording shares with the live feed."""

    feed_delay_seconds: float = Field(default=5, gt=0, le=3600)
    betfair_depth: Decimal = Field(default=Decimal(50), ge=0, le=10**9)


class Settings(ServiceSettings, ReplaySettings):
    feed: Annotated[Literal["uof", "betfair"], AnyCase]
    feed_lease_seconds: float = Field(default=10, ge=2, le=300)
    feed_ca_file: FilePath | None = None

    uof_token: SecretStr | None = None
    uof_api_url: HttpUrl = HttpUrl("https://api.betradar.com/v1")
    uof_amqp_url: AmqpDsn = AmqpDsn("amqps://mq.betradar.com:5671")
    uof_node_id: PositiveInt = 1
    uof_producers: Annotated[list[PositiveInt], Commas] = Field(default=[1, 3], min_length=1)
    uof_alive_seconds: float = Field(default=20, ge=1, le=180)
    uof_recovery_gap_seconds: float = Field(default=30, ge=0, le=3600)
    uof_probabilities_per_second: float = Field(default=10, ge=0, le=1000)

    betfair_app_key: SecretStr | None = None
    betfair_username: str | None = None
    betfair_password: SecretStr | None = None
    betfair_cert_file: FilePath | None = None
    betfair_key_file: FilePath | None = None
    betfair_market_filter: Json[dict[str, Any]] | None = None
    betfair_login_url: HttpUrl = HttpUrl("https://identitysso-cert.betfair.com/api/certlogin")
    betfair_stream_host: str = "stream-api.betfair.com"
    betfair_stream_port: int = Field(default=443, ge=1, le=65535)
    betfair_heartbeat_ms: int = Field(default=1000, ge=500, le=5000)
    betfair_retry_seconds: float = Field(default=15, gt=0, le=3600)

    @field_validator("uof_amqp_url")
    @classmethod
    def _is_only_an_address(cls, url: AmqpDsn) -> AmqpDsn:
        if not url.host or url.username or url.path not in (None, "/"):
            raise ValueError("must be amqps://host:port. The token gives the user and the vhost")
        return url

    @model_validator(mode="after")
    def _has_the_providers_settings(self) -> Self:
        if missing := [name for name in _REQUIRED[self.feed] if getattr(self, name) is None]:
            names = ", ".join(f"CASHOUT_{name.upper()}" for name in missing)
            raise ValueError(f"CASHOUT_FEED={self.feed} needs {names}")
        try:
            self.provider_tls(self.betfair_cert_file, self.betfair_key_file)
        except ssl.SSLError:
            raise ValueError(
                "CASHOUT_FEED_CA_FILE or a CASHOUT_BETFAIR_*_FILE is not the PEM file it should be"
            ) from None
        return self

    def provider_tls(
        self, cert_file: FilePath | None = None, key_file: FilePath | None = None
    ) -> ssl.SSLContext:
        return client_context(self.tls_strict, self.feed_ca_file, cert_file, key_file)


def secret_text(secret: SecretStr | None) -> str:
    assert secret, "the provider's settings were checked at start"
    return secret.get_secret_value()
