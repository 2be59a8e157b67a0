"""Offer tokens: `key id . offer . signature`. Offers are not stored; the token is the offer."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple


class Offer(NamedTuple):
    bet_id: str
    account_id: str
    bet_version: int
    stake_minor: int
    amount_minor: int
    expires_at: datetime


class Keyring:
    """Signs with the first secret and accepts all of them, so that one can be rotated."""

    def __init__(self, secrets: Sequence[str]) -> None:
        keys = [hmac.new(secret.encode(), digestmod="sha256") for secret in secrets]
        # The id is derived, so two services cannot give one id to different secrets.
        self._keys = {_signature(key, b"key id")[:8]: key for key in keys}
        self._signing_id = next(iter(self._keys))

    def sign(self, offer: Offer) -> str:
        # Ids hold no control character, so a newline cannot be part of a field.
        fields = "\n".join(map(str, offer)).encode()
        body = b"%s.%s" % (self._signing_id, _base64(fields))
        return (b"%s.%s" % (body, _signature(self._keys[self._signing_id], body))).decode()

    def verify(self, token: str) -> Offer | None:
        """The offer, if one of our keys signed exactly this text. Its expiry is not checked."""
        body, _, signature = token.encode().rpartition(b".")
        key_id, _, fields = body.partition(b".")
        key = self._keys.get(key_id)
        if key is None or not hmac.compare_digest(signature, _signature(key, body)):
            return None
        text = urlsafe_b64decode(fields + b"==").decode()
        bet_id, account_id, version, stake, amount, expiry = text.split("\n")
        expires_at = datetime.fromisoformat(expiry)
        return Offer(bet_id, account_id, int(version), int(stake), int(amount), expires_at)


def _signature(key: hmac.HMAC, body: bytes) -> bytes:
    mac = key.copy()
    mac.update(body)
    return _base64(mac.digest())


def _base64(raw: bytes) -> bytes:
    return urlsafe_b64encode(raw).rstrip(b"=")
