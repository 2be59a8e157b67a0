"""Hashes of what a command means. They are stored, so none may ever change."""

from collections.abc import Iterable
from decimal import Decimal
from hashlib import blake2b

from cashout_contracts.cashouts import CommitCashout


def cashout_hash(command: CommitCashout) -> bytes:
    return digest([command.offer_token, command.accept, exact(command.min_amount or None)])


def digest(parts: Iterable[object]) -> bytes:
    # Ids hold no control character, so the separator cannot be forged.
    return blake2b("\n".join(map(str, parts)).encode(), digest_size=16).digest()


def exact(number: Decimal | None) -> str:
    """The same text for 10 and "10.00"."""
    return "" if number is None else "{}/{}".format(*number.as_integer_ratio())
