"""The settings of the store, and those that every service has. See docs/settings.md."""

from typing import Annotated

from pydantic import Field, SecretStr, field_validator

from cashout_connection.settings import EnvironmentSettings, KafkaSettings
from cashout_store.url import parse_url

RetentionDays = Annotated[float, Field(gt=0, le=36500)]


class StoreSettings(EnvironmentSettings):
    database_url: SecretStr

    @field_validator("database_url")
    @classmethod
    def _is_postgresql(cls, url: SecretStr) -> SecretStr:
        parse_url(url.get_secret_value())
        return url


class Settings(KafkaSettings, StoreSettings):
    """What every service needs."""

    # Batch size × replicas must fit PostgreSQL's lock table.
    batch_size: int = Field(default=500, ge=1, le=5000)
