"""The quote service's settings."""

from cashout_runtime.settings import RetentionDays
from cashout_runtime.terms import OfferSettings


class Settings(OfferSettings):
    market_retention_days: RetentionDays = 30
