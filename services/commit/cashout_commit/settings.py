"""The commit service's settings."""

from cashout_runtime.terms import OfferSettings


class Settings(OfferSettings):
    pass
