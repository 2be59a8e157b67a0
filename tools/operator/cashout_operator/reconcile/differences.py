"""Says how a bet in the file differs from the stored one."""

from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from operator import attrgetter
from typing import Any

from cashout_contracts.bets import RegisterBet
from cashout_contracts.metadata import read_metadata, write_metadata
from cashout_contracts.odds import shown_odds
from cashout_domain.bets import Bet
from cashout_operator.files.columns import FIELDS, REGISTER, Field, Kind

_SAME_TIME = timedelta(minutes=1)  # A spreadsheet often drops the seconds.
_SAME_NUMBER = Decimal("1e-6")  # And it cuts odds such as 5/6 short.
_LEG_FIELDS = [field for field in FIELDS[REGISTER].values() if field.is_of_leg]
_WHOLE_LEG = attrgetter(*{field.path[1] for field in _LEG_FIELDS})


def differences(
    listed: RegisterBet, bet: Bet, own_minor: int, columns: frozenset[str] | None
) -> list[str]:
    """`own_minor` is the stake that the engine cashed out. A table compares only its `columns`."""
    cap, cashed_minor = bet.max_payout_minor, bet.cashed_minor + bet.cashed_twice_minor
    pairs: dict[str, tuple[Any, Any]] = {
        "account_id": (listed.account_id, bet.account_id),
        "currency": (listed.currency, bet.currency),
        "stake": (listed.stake, bet.money(bet.stake_minor)),
        "cashed_stake": (listed.cashed_stake, bet.money(cashed_minor - own_minor)),
        "max_payout": (listed.max_payout, cap and bet.money(cap)),
        "system": (listed.system, bet.system),
        "eligible": (listed.eligible, bet.eligible),
        "each_way": (bool(listed.each_way), bet.each_way),
        "free_bet": (bool(listed.free_bet), bet.free_bet),
    }
    if listed.groups != bet.groups:
        pairs["groups"] = tuple(sorted(set(listed.groups))), tuple(sorted(set(bet.groups)))
    if listed.placed_at and bet.placed_at and abs(listed.placed_at - bet.placed_at) >= _SAME_TIME:
        pairs["placed_at"] = listed.placed_at.isoformat(), bet.placed_at.isoformat()
    if listed.metadata is not None or bet.metadata:
        pairs["metadata"] = _canonical(listed.metadata), _canonical(read_metadata(bet.metadata))
    found = []
    for name, (in_file, in_engine) in pairs.items():
        if in_file != in_engine and (columns is None or name in columns):
            found.append(_difference(name, in_file, in_engine))
            if name == "cashed_stake" and own_minor:
                found[-1] += f", apart from {bet.money(own_minor):f} that the engine cashed out"
    if list(map(_WHOLE_LEG, listed.legs)) != list(map(_WHOLE_LEG, bet.legs)):
        found += _leg_differences(listed, bet, columns)
    if bet.cashed_twice_minor:
        found.append(
            f"both systems have cashed out {bet.money(bet.cashed_twice_minor):f} of its stake"
        )
    return found


def _leg_differences(
    listed: RegisterBet, bet: Bet, columns: frozenset[str] | None
) -> Iterator[str]:
    stored = {leg.market_id: leg for leg in bet.legs}
    for leg in listed.legs:
        if (other := stored.pop(leg.market_id, None)) is None:
            yield f"the leg on {leg.market_id} is only in the file"
            continue
        for field in _LEG_FIELDS:
            in_file, in_engine = _value_of(leg, field), _value_of(other, field)
            if not _same(in_file, in_engine) and (columns is None or field.name in columns):
                yield _difference(f"{field.name} on {leg.market_id}", in_file, in_engine)
    yield from (f"the leg on {market_id} is only in the engine" for market_id in stored)


def _same(one: object, other: object) -> bool:
    if isinstance(one, Decimal) and isinstance(other, Decimal):
        return abs(one - other) < _SAME_NUMBER
    return one == other


def _value_of(leg: object, field: Field) -> object:
    """A leg's fields have the same names in a message and in the store."""
    owner = leg
    for name in field.path[1:-1]:
        owner = getattr(owner, name, None)
    value = getattr(owner, field.path[-1], None)
    if field.path[-1] == "odds" and getattr(owner, "starting_price", None):
        return "SP"
    if field.kind is Kind.RESULT and value is not None:
        return "won" if value else "lost"
    return bool(value) if field.kind is Kind.FLAG else value


def _canonical(metadata: object) -> str | None:
    return None if metadata is None else write_metadata(metadata, canonical=True)


def _difference(name: str, in_file: object, in_engine: object) -> str:
    return f"{name} is {_shown(in_file)} in the file and {_shown(in_engine)} in the engine"


def _shown(value: object) -> str:
    if value is None or value == ():
        return "empty"
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    if isinstance(value, Decimal):
        return shown_odds(value)  # Any number but recurring odds is shown whole.
    return str(value).lower() if isinstance(value, bool) else str(value)
