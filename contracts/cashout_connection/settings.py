"""Settings come from the environment and are checked at start. See docs/settings.md."""

import re
import ssl
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BeforeValidator,
    Field,
    FilePath,
    HttpUrl,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from cashout_connection.tls import client_context
from cashout_contracts.errors import CashoutError
from cashout_contracts.topics import DEFAULT_PREFIX


class SettingsError(CashoutError):
    """A setting is missing or wrong. The text names it, and never shows its value."""


def split_commas(value: object) -> object:
    if not isinstance(value, str):
        return value
    return [part.strip() for part in value.split(",") if part.strip()]


Commas = BeforeValidator(split_commas)
Upper = BeforeValidator(lambda value: str(value).strip().upper())


class EnvironmentSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CASHOUT_",
        env_ignore_empty=True,
        enable_decoding=False,
        str_strip_whitespace=True,
        frozen=True,
    )

    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], Upper] = "INFO"
    tls_strict: bool | None = None

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            faults = [_describe(fault) for fault in error.errors(include_input=False)]
            raise SettingsError("; ".join(faults)) from None


def _describe(fault: Any) -> str:
    detail = str(fault["msg"]).removeprefix("Value error, ")
    if not fault["loc"]:
        return detail
    name = f"CASHOUT_{fault['loc'][0]}".upper()
    return f"{name} is not set" if fault["type"] == "missing" else f"{name}: {detail}"


def _split_extensions(value: object) -> object:
    if not isinstance(value, str):
        return value
    pairs = [re.fullmatch(r"\s*([A-Za-z]+)\s*=\s*([ -~]+)", part) for part in value.split(",")]
    if not all(pairs):
        raise ValueError("must be like logicalCluster=lkc-1,identityPoolId=pool-1")
    return {pair[1]: pair[2].strip() for pair in pairs if pair}


class KafkaSettings(EnvironmentSettings):
    kafka_bootstrap: Annotated[list[str], Commas, Field(min_length=1)]
    kafka_security_protocol: Annotated[
        Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], Upper
    ] = "PLAINTEXT"
    kafka_sasl_mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"], Upper
    ] = "SCRAM-SHA-512"
    kafka_sasl_username: str | None = None
    kafka_sasl_password: SecretStr | None = None
    kafka_sasl_token_url: HttpUrl | None = None
    kafka_sasl_token_file: FilePath | None = None
    kafka_sasl_scope: str | None = None
    kafka_sasl_extensions: Annotated[dict[str, str], BeforeValidator(_split_extensions)] = {}
    kafka_ssl_ca_file: FilePath | None = None
    kafka_ssl_cert_file: FilePath | None = None
    kafka_ssl_key_file: FilePath | None = None
    kafka_session_timeout_seconds: float = Field(default=6, ge=1, le=300)
    topic_prefix: str = Field(default=DEFAULT_PREFIX, pattern=r"^[A-Za-z0-9._-]{1,200}$")
    topic_partitions: int = Field(default=6, ge=1, le=1000)
    topic_replication: int | None = Field(default=None, ge=1, le=10)

    @field_validator("kafka_bootstrap")
    @classmethod
    def _are_addresses(cls, servers: list[str]) -> list[str]:
        for server in servers:
            address = urlsplit(f"//{server}")
            if "/" in server or not address.hostname or address.port == 0:
                raise ValueError("must be host:port, or several with commas, and no scheme")
        return servers

    @model_validator(mode="after")
    def _security_is_consistent(self) -> Self:
        protocol = self.kafka_security_protocol
        credentials = (self.kafka_sasl_username, self.kafka_sasl_password)
        token_url, token_file = self.kafka_sasl_token_url, self.kafka_sasl_token_file
        if "SASL" in protocol and self.kafka_sasl_mechanism == "OAUTHBEARER":
            if bool(token_url) == bool(token_file):
                raise ValueError(
                    "OAUTHBEARER needs either CASHOUT_KAFKA_SASL_TOKEN_URL or "
                    "CASHOUT_KAFKA_SASL_TOKEN_FILE"
                )
        elif "SASL" in protocol and (token_url or token_file):
            raise ValueError("a token needs CASHOUT_KAFKA_SASL_MECHANISM=OAUTHBEARER")
        if "SASL" in protocol and not (token_file or all(credentials)):
            raise ValueError(
                f"{protocol} needs CASHOUT_KAFKA_SASL_USERNAME and CASHOUT_KAFKA_SASL_PASSWORD"
            )
        # Ignoring these would leave a connection unprotected that its operator thinks is safe.
        if "SASL" not in protocol and any((*credentials, token_url, token_file)):
            raise ValueError("SASL credentials need CASHOUT_KAFKA_SECURITY_PROTOCOL=SASL_SSL")
        if "SSL" not in protocol and (self.kafka_ssl_ca_file or self.kafka_ssl_cert_file):
            raise ValueError("TLS files need CASHOUT_KAFKA_SECURITY_PROTOCOL=SSL or SASL_SSL")
        try:
            self.kafka_tls()
        except ssl.SSLError:
            raise ValueError(
                "a CASHOUT_KAFKA_SSL_*_FILE is not the PEM file it should be"
            ) from None
        return self

    def topic(self, topic: str) -> str:
        return f"{self.topic_prefix}.{topic}"

    def group(self, name: str) -> str:
        return f"{self.topic_prefix}.{name}"

    def kafka_tls(self) -> ssl.SSLContext | None:
        if "SSL" not in self.kafka_security_protocol:
            return None
        files = (self.kafka_ssl_ca_file, self.kafka_ssl_cert_file, self.kafka_ssl_key_file)
        return client_context(self.tls_strict, *files)
