"""Signs tokens for local use. In production they come from the sportsbook's own sign-in."""

import time
from collections.abc import Sequence

import jwt
from pydantic import Field, SecretStr

from cashout_connection.settings import EnvironmentSettings


class Signer(EnvironmentSettings):
    jwt_key: SecretStr = Field(min_length=32)
    jwt_issuer: str | None = None
    jwt_audience: str | None = None

    def token(self, account_id: str, lifetime_seconds: int, scopes: Sequence[str] = ()) -> str:
        claims = {
            "sub": account_id,
            "exp": int(time.time()) + lifetime_seconds,
            "scope": " ".join(scopes),
            "iss": self.jwt_issuer,
            "aud": self.jwt_audience,
        }
        given = {name: value for name, value in claims.items() if value}
        return jwt.encode(given, self.jwt_key.get_secret_value(), "HS256")
