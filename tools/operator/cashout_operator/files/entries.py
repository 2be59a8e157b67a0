"""One command of a file, or the reason why a part of the file is not one."""

from decimal import Decimal
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from cashout_contracts.bets import AmendBet, RegisterBet, SettleBet
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Amount
from cashout_contracts.parsing import first_fault

BetCommand = RegisterBet | AmendBet | SettleBet

_AMOUNT = TypeAdapter(Amount)


class Entry(NamedTuple):
    place: str
    """Such as "line 3" or "rows 4, 5"."""
    command: BetCommand
    ignored: tuple[str, ...] = ()
    """The unknown fields. They are left out of the command, as they may be a customer's details."""
    amount: Decimal | None = None
    """The old system's offer. It is 0 if there is no offer, and None if the file does not say."""


class BadEntry(NamedTuple):
    place: str
    why: str
    bet_id: str | None = None


def read_amount(value: object) -> Decimal:
    """Read the old system's offer. None means that it makes no offer."""
    try:
        return _AMOUNT.validate_python(0 if value is None else value)
    except ValidationError as error:
        raise InvalidMessageError("amount", first_fault(error).detail) from None
