"""Checks a file's commands as far as that is possible without the engine."""

import pickle
import sqlite3
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import cast

from cashout_contracts.base import Incoming
from cashout_contracts.bets import AmendBet, RegisterBet, SettleBet, count_combined
from cashout_contracts.decoding import refuse_oversize
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.markets import check_sent_result
from cashout_contracts.metadata import write_metadata
from cashout_contracts.money import exponent_of, to_minor
from cashout_contracts.parsing import parse
from cashout_contracts.topics import MAX_COMMAND_BYTES, Topic
from cashout_operator.backfill.tally import Tally
from cashout_operator.files.entries import BadEntry, BetCommand, Entry
from cashout_operator.scratch import scratch_database


def check(entries: Iterator[Entry | BadEntry], currencies: Mapping[str, int], tally: Tally) -> None:
    with scratch_database() as database:
        database.execute("CREATE TABLE later (entry BLOB)")
        database.execute("CREATE TABLE good (key TEXT PRIMARY KEY, place TEXT, command BLOB)")

        def check_one(entry: Entry) -> None:
            try:
                _check(entry, database, currencies)
            except InvalidMessageError as error:
                tally.count_bad(entry.place, str(error))
            else:
                tally.loaded += 1
                tally.count_ignored(entry)

        for entry in entries:
            if isinstance(entry, BadEntry):
                tally.count_bad(entry.place, entry.why)
            elif isinstance(entry.command, RegisterBet):
                check_one(entry)
            else:  # Its bet may be further down.
                database.execute("INSERT INTO later VALUES (?)", [pickle.dumps(entry)])
        for (stored,) in database.execute("SELECT entry FROM later"):
            check_one(pickle.loads(stored))


def _check(entry: Entry, database: sqlite3.Connection, currencies: Mapping[str, int]) -> None:
    def earlier(key: str) -> tuple[str, bytes] | None:
        found = database.execute("SELECT place, command FROM good WHERE key = ?", [key])
        return next(found, None)

    command = entry.command
    refuse_oversize(written := command.to_json(), MAX_COMMAND_BYTES)
    if not isinstance(command, SettleBet):
        for leg in command.legs or ():
            check_sent_result(leg.result, "result")
            check_sent_result(leg.place.result if leg.place else None, "place.result")
    if isinstance(command, RegisterBet):
        key = command.bet_id
        _check_decimal_places(command, exponent_of(command.currency, currencies))
    else:
        key = f"{command.bet_id}\n{command.type}\n{command.revision}"
        if found := earlier(command.bet_id):
            bet = cast(RegisterBet, parse(Topic.BULK, found[1]))
            _check_decimal_places(command, exponent_of(bet.currency, currencies))
            _check_fits(command, bet)
    if not (found := earlier(key)):
        database.execute("INSERT INTO good VALUES (?, ?, ?)", [key, entry.place, written])
    elif _meaning(parse(Topic.BULK, found[1])) != _meaning(command):
        raise InvalidMessageError("bet_id", f"is also in {found[0]}, with other values")


def _check_decimal_places(command: BetCommand, exponent: int) -> None:
    for name, value in vars(command).items():
        if isinstance(value, Decimal) and name != "metadata":
            to_minor(value, exponent, name)


def _check_fits(command: AmendBet | SettleBet, bet: RegisterBet) -> None:
    if isinstance(command, AmendBet):
        if command.legs and count_combined(command.legs) < max(bet.system, default=0):
            raise InvalidMessageError("legs", "are fewer than the bet's largest combination")
        if (command.cashed_stake or 0) > bet.stake:
            raise InvalidMessageError("cashed_stake", "is above the bet's stake")
    elif command.outcome in ("won", "void") and command.full_return is not None:
        limit = "stake" if command.outcome == "void" else "max_payout"
        if command.full_return > (getattr(bet, limit) or command.full_return):
            raise InvalidMessageError("full_return", f"is above the bet's {limit}")
        if not command.full_return and not bet.free_bet:
            raise InvalidMessageError("full_return", "is 0, but the bet is not a free bet")


def _meaning(value: object) -> object:
    """Make commands equal if they differ only in a list's order, or in a flag that is not set."""
    if isinstance(value, Incoming):
        fields = {name: _meaning(each) for name, each in vars(value).items()}
        if "metadata" in fields:
            fields["metadata"] = write_metadata(fields["metadata"], canonical=True)
        return frozenset((name, each) for name, each in fields.items() if each)
    return frozenset(map(_meaning, value)) if isinstance(value, tuple) else value
