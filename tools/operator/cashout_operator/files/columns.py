"""Derives a table's columns from the messages' fields, and matches a header with them."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from enum import Enum, auto
from itertools import zip_longest
from typing import Any, NamedTuple

from cashout_contracts.base import Incoming
from cashout_contracts.bets import AmendBet, RegisterBet, SettleBet
from cashout_contracts.errors import CashoutError
from cashout_contracts.keys import folded, types_in
from cashout_contracts.unknown import is_close
from cashout_operator.files.model import Cell

MODELS: dict[str, type[Incoming]] = {
    model.model_fields["type"].default: model for model in (RegisterBet, AmendBet, SettleBet)
}
REGISTER, SETTLE = "bet.register", "bet.settle"
MAX_TITLE_ROWS = 100
NO_HEADER = (
    f"none of the first {MAX_TITLE_ROWS} rows is a header. It must name the columns, such as "
    "bet_id, account_id, currency, stake, market_id, selection_id and odds"
)


class Kind(Enum):
    ID = auto()
    """The id of a bet or an account."""
    TEXT = auto()
    NUMBER = auto()
    ODDS = auto()
    FLAG = auto()
    RESULT = auto()
    TIME = auto()
    TEXTS = auto()
    NUMBERS = auto()
    JSON = auto()


class Field(NamedTuple):
    path: tuple[str, ...]
    """Where the value goes in the message, such as ("legs", "place", "odds")."""
    kind: Kind
    is_required: bool = False
    changes_amount: bool = False

    @property
    def is_of_leg(self) -> bool:
        return self.path[0] == "legs"

    @property
    def name(self) -> str:
        """The column's usual name: a leg's result has `result` and `void_factor`."""
        *parents, last = self.path[1:] if self.is_of_leg else self.path
        parents = [each for each in parents if each != "result"]
        return "_".join([*parents, "result" if self.kind is Kind.RESULT else last])


def _fields(model: type[Incoming], parent: Field | None = None) -> Iterator[Field]:
    for name, info in model.model_fields.items():
        types = types_in(info.annotation)
        field = Field(
            (*parent.path, name) if parent else (name,),
            _kind(name, types),
            info.is_required() and (parent is None or parent.is_required),
            name in model.amount_fields or bool(parent and parent.path[1:]),
        )
        if inner := [t for t in types if isinstance(t, type) and issubclass(t, Incoming)]:
            yield from _fields(inner[0], field)
        elif name != "correlation_id":
            yield field


def _kind(name: str, types: list[Any]) -> Kind:
    if name in ("bet_id", "account_id"):
        return Kind.ID
    if tuple in types:
        return Kind.NUMBERS if int in types else Kind.TEXTS
    if bool in types:
        return Kind.RESULT if name == "won" else Kind.FLAG
    if Decimal in types or int in types:
        return Kind.ODDS if name.endswith("odds") else Kind.NUMBER
    if datetime in types:
        return Kind.TIME
    return Kind.JSON if Any in types else Kind.TEXT


def _key(title: Cell) -> str:
    return folded(re.sub(r"[\s.\ufeff]", "", str(title)[:100]))


def _spellings(field: Field) -> list[str]:
    """A leg's field may also be named by its path, as in `legs.result.won` or `leg odds`."""
    names = [field.name, "_".join(field.path[field.is_of_leg :])]
    prefixes = ("", "leg", "legs") if field.is_of_leg else ("",)
    return [folded(prefix + name) for prefix in prefixes for name in names]


FIELDS = {type_: {f.name: f for f in _fields(model)} for type_, model in MODELS.items()}
"""By type of command, and then by the column's usual name."""
LEG_COUNT = Field(("leg_count",), Kind.NUMBER)
AMOUNT = Field(("amount",), Kind.NUMBER)

_BY_SPELLING = {
    spelling: field
    for fields in (*FIELDS.values(), {"leg_count": LEG_COUNT})
    for field in fields.values()
    for spelling in _spellings(field)
}
_OTHER_NAMES = {
    **dict.fromkeys(("e/w", "ew"), "each_way"),
    **dict.fromkeys(("free", "isfree"), "free_bet"),
    **dict.fromkeys(("cashouteligible", "cancashout"), "eligible"),
    "alreadypaid": "paid_elsewhere",
}


def with_titles_above(header: Sequence[Cell], above: Sequence[Cell]) -> list[Cell]:
    """A title that is merged down over two rows is in the upper one."""
    return [title or upper for title, upper in zip_longest(header, above, fillvalue="")]


def is_header(cells: Sequence[Cell]) -> bool:
    known = {_key(cell) for cell in cells} & _BY_SPELLING.keys()
    return "betid" in known and len(known) > 2


class Column(NamedTuple):
    title: str
    """As the file spells it."""
    position: int
    field: Field
    is_misspelled: bool = False
    """The title is only close to the field's name, so the column must not stand in for it."""


def match_header(cells: Sequence[Cell], reads_amount: bool) -> tuple[list[Column], list[str]]:
    """Return the columns that matter and the titles of the others, or raise `CashoutError`."""
    by_spelling = _BY_SPELLING | ({"amount": AMOUNT} if reads_amount else {})
    known: dict[str, Column] = {}
    misspelled, ignored = [], []
    for position, cell in enumerate(cells):
        title, key = str(cell)[:100], _key(cell)
        if field := by_spelling.get(key):
            if other := known.get(field.name):
                raise CashoutError(
                    f"the columns {other.title!r} and {title!r} both give {field.name}. Remove one"
                )
            known[field.name] = Column(title, position, field)
        elif (field := by_spelling.get(re.sub(r"\d", "", key))) and field.is_of_leg:
            raise CashoutError(f"the column {title!r} is of another leg. Give each leg its own row")
        elif title:
            ignored.append(title)
            misspelled += [Column(title, position, meant, True) for meant in _likely_meant(key)]
    required = [name for name, field in FIELDS[REGISTER].items() if field.is_required]
    if "type" not in known and (missing := [name for name in required if name not in known]):
        raise CashoutError(
            f"the header has no column for {', '.join(missing)}. "
            "Rows that settle or amend a bet need a type column"
        )
    return [*known.values(), *misspelled], ignored


def _likely_meant(key: str) -> list[Field]:
    risky = {f.name: f for fields in FIELDS.values() for f in fields.values() if f.changes_amount}
    backwards = {"_".join(reversed(name.split("_"))): name for name in risky}
    names = {name: name for name in risky} | backwards
    meant = {name for each, name in names.items() if is_close(key, each)} | {_OTHER_NAMES.get(key)}
    return [field for name, field in risky.items() if name in meant]
