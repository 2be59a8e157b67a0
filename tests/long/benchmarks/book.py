"""The bets, the markets and the taps. A bet is made from its number alone, so none is kept."""

import json
import random
import secrets
from datetime import UTC, datetime
from hashlib import blake2b

from cashout_contracts.money import from_minor
from cashout_pricing.tokens import Offer
from tests.support import messages

MARKETS = [f"market-{n}" for n in range(20)]


def bet_id(number):
    """Scattered like a UUID. Ids in sequence would keep every index on one warm page."""
    return _scatter(f"bet {number}")


def account_id(number):
    return _scatter(f"account {number // 3}")


def stake_minor(number):
    return 100 + number * 7919 % 50_000


def registration(number, account=account_id):
    legs = [MARKETS[(number // 4 + n) % len(MARKETS)] for n in range(_count_legs(number))]
    return {
        "type": "bet.register",
        **_owner(number, account),
        "currency": "EUR",
        "stake": str(from_minor(stake_minor(number), 2)),
        "legs": [messages.leg(market_id, "2.00") for market_id in legs],
    }


def quote_request(number):
    return {"type": "quote.request", **_owner(number, account_id)}


def tap(number, keyring, expires_at, account=account_id):
    """Take an offer for the whole bet. It is signed here, as the quote service would sign it."""
    owner = _owner(number, account)
    expiry = datetime.fromtimestamp(expires_at, UTC)
    # No price has moved, so the stake fetches itself, less the margin for each leg.
    stake, legs = stake_minor(number), _count_legs(number)
    token = keyring.sign(Offer(*owner.values(), 1, stake, stake * 95**legs // 100**legs, expiry))
    key = secrets.token_hex(16)
    return {"type": "cashout.commit", **owner, "idempotency_key": key, "offer_token": token}


def write_registrations(path, numbers):
    with path.open("w") as file:
        file.writelines(json.dumps(registration(number)) + "\n" for number in numbers)


class Book:
    """The stored bets that have not been tapped yet, in random order."""

    def __init__(self, numbers):
        self._numbers = random.Random(1).sample(numbers, len(numbers))

    def take(self, count):
        if count > len(self._numbers):
            raise RuntimeError(f"{count:,} bets are wanted, and {len(self._numbers):,} are left")
        return [self._numbers.pop() for _ in range(count)]


def _count_legs(number):
    """Three bets in four are singles, and the fourth is a treble."""
    return 1 if number % 4 else 3


def _owner(number, account):
    return {"bet_id": bet_id(number), "account_id": account(number)}


def _scatter(text):
    return blake2b(text.encode(), digest_size=16).hexdigest()
