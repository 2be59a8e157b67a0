"""Each service declares its own tables on this metadata, and writes them a batch at a time."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Column, DateTime, MetaData, Table, Text, TextClause, text
from sqlalchemy.dialects import postgresql
from sqlalchemy.types import TypeEngine

from cashout_store.database import Connection

metadata = MetaData()

Key = Text(collation="C")
Timestamp = DateTime(timezone=True)


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


async def insert_rows(
    connection: Connection, table: Table, rows: Sequence[NamedTuple], on_conflict: str = ""
) -> None:
    """Insert in order, with one statement."""
    if rows:
        kind = type(rows[0])
        await connection.execute(_insert(table, kind._fields, on_conflict), columns_of(kind, rows))


def columns_of(kind: type[NamedTuple], rows: Sequence[NamedTuple]) -> dict[str, Any]:
    """One array for each column: a statement may have only 32,767 parameters."""
    columns = zip(*rows, strict=True) if rows else [()] * len(kind._fields)
    return dict(zip(kind._fields, columns, strict=True))


def unnest(table: Table, names: Sequence[str]) -> str:
    """A SELECT that turns `columns_of` back into rows, in order."""
    types = {name: _sql_type(table.c[name].type) for name in names}
    # JSON travels as text that is already serialised, and is cast on the way in.
    arrays = ", ".join(
        f"CAST(:{name} AS {'TEXT' if 'JSON' in kind else kind}[])" for name, kind in types.items()
    )
    values = ", ".join(f"CAST({name} AS {kind})" for name, kind in types.items())
    return f"""
        SELECT {values} FROM unnest({arrays}) WITH ORDINALITY AS batch ({", ".join(names)}, place)
        ORDER BY place
    """


@cache
def _insert(table: Table, names: tuple[str, ...], on_conflict: str) -> TextClause:
    columns = ", ".join(names)
    return text(f"INSERT INTO {table.name} ({columns}) {unnest(table, names)} {on_conflict}")


def _sql_type(kind: TypeEngine[Any]) -> str:
    return "TEXT" if kind is Key else kind.compile(postgresql.dialect())  # type: ignore[no-untyped-call]
