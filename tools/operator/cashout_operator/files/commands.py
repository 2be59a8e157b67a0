"""Makes commands of one bet's rows. If any of the rows is bad, the bet gives no command at all."""

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from pydantic import ValidationError

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import first_fault
from cashout_operator.files.cells import Reader
from cashout_operator.files.columns import (
    AMOUNT,
    FIELDS,
    LEG_COUNT,
    MODELS,
    REGISTER,
    SETTLE,
    Column,
    Kind,
)
from cashout_operator.files.entries import BadEntry, Entry, read_amount
from cashout_operator.files.model import Cell, Row, quoted
from cashout_operator.terminal import counted

_EMPTY = frozenset(("", "NULL", "\\N"))
"""Databases write the last two for a missing value."""


class _BadRowError(Exception):
    def __init__(self, row: Row, why: str) -> None:
        self.place, self.why = f"row {row[0]}", why


class _Source(NamedTuple):
    """A column, with its place among a row's cells and the function that reads it."""

    at: int
    key: str
    parents: tuple[str, ...]
    """The objects inside a leg that hold the value."""
    read: Reader


class _Plan(NamedTuple):
    """What one type of command does with each column."""

    bet: list[_Source]
    leg: list[_Source]
    unused: list[int]
    misspelled: list[int]


class CommandMaker:
    def __init__(self, columns: list[Column], ignored: list[str], readers: dict[Kind, Reader]):
        self._columns, self._ignored = columns, tuple(ignored)
        self._readers = [readers[column.field.kind] for column in columns]
        self._at = {c.field.name: at for at, c in enumerate(columns) if not c.is_misspelled}
        self._plans = {type_: self._plan(type_) for type_ in MODELS}

    def entries(self, bet_id: str, rows: list[Row]) -> list[Entry] | list[BadEntry]:
        try:
            if "type" not in self._at:
                return [self._entry(bet_id, REGISTER, rows, rows)]
            # In the order of `MODELS`, so that a settlement knows of every cashout before it.
            commands = sorted(self._split(rows).items(), key=lambda c: list(MODELS).index(c[0][0]))
            unsettled = [row for key, own in commands if key[0] != SETTLE for row in own]
            return [self._entry(bet_id, key[0], own, unsettled) for key, own in commands]
        except _BadRowError as error:
            others = f" (all {len(rows)} rows of bet {bet_id} are left out)" if rows[1:] else ""
            return [BadEntry(error.place, error.why + others, bet_id)]

    def _plan(self, type_: str) -> _Plan:
        plan = _Plan([], [], [], [])
        for at, (_, _, field, is_misspelled) in enumerate(self._columns):
            is_used = field.name in FIELDS[type_] or field in (AMOUNT, LEG_COUNT)
            if is_misspelled:
                plan.misspelled.extend([at] if is_used else [])
            elif not is_used:
                plan.unused.append(at)
            elif field.name not in ("type", "bet_id"):
                source = _Source(at, field.path[-1], field.path[1:-1], self._readers[at])
                (plan.leg if field.is_of_leg else plan.bet).append(source)
        return plan

    def _split(self, rows: list[Row]) -> dict[tuple[str, object], list[Row]]:
        """Group the rows by type and revision. A row that leaves them out continues the last."""
        commands: dict[tuple[str, object], list[Row]] = {}
        last: tuple[str, object] = (REGISTER, None)
        last_number = 0
        for row in rows:
            type_, revision = str(self._value(row, "type") or "").lower(), None
            if type_ and type_ not in MODELS:
                raise self._bad(row, self._at["type"], f"must be one of {', '.join(MODELS)}")
            is_next_leg = row[0] == last_number + 1 and "odds" in FIELDS[last[0]]
            if not type_ and last[0] != REGISTER and (self._value(row, "stake") or not is_next_leg):
                why = f"is empty, so the row may be of a {last[0]} or a {REGISTER}. Fill it in"
                raise self._bad(row, self._at["type"], why)
            if (type_ := type_ or last[0]) != REGISTER:
                given = self._value(row, "revision")
                revision = last[1] if given is None and type_ == last[0] else _by_value(given)
            last, last_number = (type_, revision), row[0]
            commands.setdefault(last, []).append(row)
        return commands

    def _entry(self, bet_id: str, type_: str, rows: list[Row], unsettled: list[Row]) -> Entry:
        """`unsettled` has all the bet's rows that are not of a settlement."""
        plan = self._plans[type_]
        data, legs = self._read(plan, rows)
        for at in plan.misspelled:
            self._refuse_misspelling(at, rows)
        count = data.pop("leg_count", None)
        if any(legs) or type_ == REGISTER:
            data["legs"] = legs
            if count is not None and _by_value(count) != len(legs):
                why = f"does not match the bet's {counted(len(legs), 'row')}"
                raise self._bad(rows[0], self._at["leg_count"], why)
        data["bet_id"] = bet_id
        try:
            amount = read_amount(data.pop("amount", None)) if "amount" in self._at else None
            command = MODELS[type_].__pydantic_validator__.validate_python(data)
        except ValidationError as error:
            raise self._located(first_fault(error), rows) from None
        except InvalidMessageError as error:
            raise self._located(error, rows) from None
        ignored = self._ignored
        for at in plan.unused:
            if any(cells[at] for _, cells in rows):
                self._refuse_lost_payment(at, rows, unsettled)
                ignored += (self._columns[at].title,)
        numbers = ", ".join([str(row[0]) for row in rows])
        return Entry(f"rows {numbers}" if rows[1:] else f"row {numbers}", command, ignored, amount)

    def _read(self, plan: _Plan, rows: list[Row]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """Return the bet's fields, which may be on any of the rows, and a leg for each row."""
        data: dict[str, Any] = {}
        legs = []
        above: Sequence[Cell] = ()
        try:
            for row in rows:
                cells = row[1]
                leg: dict[str, Any] = {}
                for at, key, _, read in plan.bet:
                    if (cell := cells[at]) not in _EMPTY and not (above and above[at] == cell):
                        value = read(cell)
                        if (first := data.setdefault(key, value)) != value:
                            self._check_agreement(at, first, value, rows)
                for at, key, parents, read in plan.leg:
                    if (cell := cells[at]) not in _EMPTY:
                        owner = leg
                        for parent in parents:
                            owner = owner.setdefault(parent, {})
                        owner[key] = read(cell)
                legs.append(leg)
                above = cells
        except ValueError as error:
            raise self._bad(row, at, str(error)) from None
        return data, legs

    def _check_agreement(self, at: int, first: object, value: object, rows: list[Row]) -> None:
        if self._columns[at].field.kind is not Kind.NUMBER or _by_value(first) != _by_value(value):
            number, cells = next(row for row in rows if row[1][at])
            raise ValueError(f"differs from {quoted(cells[at])} in row {number}. They must agree")

    def _refuse_misspelling(self, at: int, rows: list[Row]) -> None:
        """As in a message, a value under a misspelled name is safe only beside the real one."""
        field = self._columns[at].field
        real = self._at.get(field.name)
        for row in (row for row in rows if row[1][at]):
            beside = [row] if field.is_of_leg else rows
            if real is None or not any(cells[real] for _, cells in beside):
                raise self._bad(row, at, f"is in an unknown column. Did you mean {field.name}?")

    def _refuse_lost_payment(self, at: int, rows: list[Row], unsettled: list[Row]) -> None:
        """A column that this type of row does not use may say that the stake has been paid."""
        name = self._columns[at].field.name
        if name not in ("outcome", "paid_elsewhere", "cashed_stake"):
            return
        for row in rows:
            value = self._value(row, name)
            if name == "cashed_stake":
                sent = [_by_value(self._value(other, name) or 0) for other in unsettled]
                if _by_value(value or 0) not in (0, *sent):
                    raise self._bad(
                        row, at, "is not part of a settlement. It needs a bet.amend row"
                    )
            elif value is True or str(value).lower() in ("won", "lost", "void"):
                raise self._bad(row, at, "says that the bet is settled. It needs a bet.settle row")

    def _value(self, row: Row, name: str) -> object:
        if (at := self._at.get(name)) is None or row[1][at] in _EMPTY:
            return None
        try:
            return self._readers[at](row[1][at])
        except ValueError as error:
            raise self._bad(row, at, str(error)) from None

    def _located(self, fault: InvalidMessageError, rows: list[Row]) -> _BadRowError:
        """Turn a path such as `legs.1.odds` into a row and a column."""
        steps = fault.field.split(".")
        path = tuple(step for step in steps if not step.isdigit())
        if steps[0] == "legs" and steps[1:]:
            rows = [rows[int(steps[1])]]
        names = {f.path: name for fields in FIELDS.values() for name, f in fields.items()}
        name = names.get(path, fault.field)
        detail = fault.detail.replace("Field required", "is required").removeprefix("Input ")
        if (at := self._at.get(name)) is None:
            return _BadRowError(rows[0], f"{name}: {detail}")
        return self._bad(next((row for row in rows if row[1][at]), rows[0]), at, detail)

    def _bad(self, row: Row, at: int, detail: str) -> _BadRowError:
        value = f"{quoted(row[1][at])} " if row[1][at] else ""
        return _BadRowError(row, f"{self._columns[at].title}: {value}{detail}")


def _by_value(number: object) -> object:
    """Make 10 and 10.00 equal. What is not a number is left for the message to refuse."""
    try:
        value = Decimal(str(number))
    except InvalidOperation:
        return number
    return value if value.is_finite() else number
