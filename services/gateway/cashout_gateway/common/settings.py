"""The gateway's settings."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from cashout_connection.settings import Commas, EnvironmentSettings
from cashout_runtime.terms import PricingSettings


class Provider(NamedTuple):
    """An identity provider. It has either a shared `key` or a `jwks_url`."""

    name: Literal["customers", "staff"]
    key: SecretStr | None
    jwks_url: HttpUrl | None
    issuer: str | None
    audience: str | None
    tls_strict: bool | None
    grants_scopes: bool

    @property
    def signs_in_customers(self) -> bool:
        return self.name == "customers"

    def shares_issuer_with(self, other: "Provider") -> bool:
        if other.issuer is None:
            return self.jwks_url is not None and self.jwks_url == other.jwks_url
        return self.issuer == other.issuer

    def setting(self, suffix: str) -> str:
        """Return the name of one of this provider's environment variables."""
        return f"CASHOUT_{suffix}" if self.signs_in_customers else f"CASHOUT_STAFF_{suffix}"


class SignInSettings(EnvironmentSettings):
    jwt_key: SecretStr | None = None
    jwks_url: HttpUrl | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    staff_jwt_key: SecretStr | None = None
    staff_jwks_url: HttpUrl | None = None
    staff_jwt_issuer: str | None = None
    staff_jwt_audience: str | None = None
    jwt_leeway_seconds: float = Field(default=30, ge=0, le=300)

    def providers(self) -> list[Provider]:
        """Return the customers' identity provider, then the staff's if they have their own.

        A customer may be able to ask an outside provider for any scope. So a single provider grants
        staff scopes only if it uses a shared key, since the sportsbook then signs every token.
        """
        customers = (self.jwt_key, self.jwks_url, self.jwt_issuer, self.jwt_audience)
        staff = (
            self.staff_jwt_key,
            self.staff_jwks_url,
            self.staff_jwt_issuer,
            self.staff_jwt_audience,
        )
        if not any(staff):
            is_shared = self.jwt_key is not None
            return [Provider("customers", *customers, self.tls_strict, grants_scopes=is_shared)]
        return [
            Provider("customers", *customers, self.tls_strict, grants_scopes=False),
            Provider("staff", *staff, self.tls_strict, grants_scopes=True),
        ]

    @model_validator(mode="after")
    def _tokens_can_be_checked(self) -> Self:
        customers, *others = self.providers()
        _check_provider(customers)
        for staff in others:
            _check_provider(staff)
            if not staff.issuer:
                raise ValueError("CASHOUT_STAFF_JWT_ISSUER: must be set")
            audiences = {staff.audience, customers.audience}
            if staff.shares_issuer_with(customers) and (None in audiences or len(audiences) < 2):
                raise ValueError(
                    "CASHOUT_STAFF_JWT_AUDIENCE: with one issuer for staff and customers, it and "
                    "CASHOUT_JWT_AUDIENCE must both be set, and differ"
                )
            if staff.key and staff.key == customers.key:
                raise ValueError("CASHOUT_STAFF_JWT_KEY: must differ from CASHOUT_JWT_KEY")
        return self


def _check_provider(provider: Provider) -> None:
    key_name, url_name = provider.setting("JWT_KEY"), provider.setting("JWKS_URL")
    if (provider.key is None) == (provider.jwks_url is None):
        raise ValueError(f"set one of {key_name} and {url_name}")
    if provider.key is not None and len(provider.key) < 32:
        raise ValueError(f"{key_name}: needs at least 32 characters")
    if provider.key is not None and "-----BEGIN" in provider.key.get_secret_value():
        raise ValueError(f"{key_name}: is a shared secret; for public keys use JWKS")
    # Without an audience, a token that the provider signed for another application would pass.
    if provider.jwks_url and not provider.audience:
        raise ValueError(f"{url_name} needs {provider.setting('JWT_AUDIENCE')}")


class Settings(PricingSettings, SignInSettings):
    gateway_wait_seconds: float = Field(default=3, gt=0, le=30)
    rate_limit_per_second: float = Field(default=20, gt=0)
    cors_origins: Annotated[list[str], Commas] = Field(default=[])
    sign_in_url: HttpUrl | None = None
    staff_sign_in_url: HttpUrl | None = None
    support_url: HttpUrl | None = None

    def links(self) -> dict[str, str]:
        """Return the addresses of the sportsbook's pages that the gateway's pages link to."""
        names = ("sign_in_url", "staff_sign_in_url", "support_url")
        return {name: str(url) for name in names if (url := getattr(self, name))}
