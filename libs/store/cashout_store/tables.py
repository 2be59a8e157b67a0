"""Each service declares its own tables on this metadata, and writes them a batch at a time."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Column, DateTime, MetaData, Table, TextClause, text
from sqlalchemy.dialects import postgresql
from sqlalchemy.types import TypeEngine

from cashout_store.database import Connection

metadata = MetaData()

Timestamp = DateTime(timezone=True)


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


async def insert_rows(
    connection: Connection, table: Table, rows: Sequence[NamedTuple], on_conflict: str = ""
) -> None:
    """Insert in order with one statement, whose parameters are one array for each column."""
    if rows:
        await connection.execute(_insert(table, rows[0]._fields, on_conflict), columns_of(rows))


def columns_of(rows: Sequence[NamedTuple]) -> dict[str, tuple[Any, ...]]:
    return dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))


@cache
def _insert(table: Table, names: tuple[str, ...], on_conflict: str) -> TextClause:
    columns = ", ".join(names)
    # JSON travels as text that is already serialised, and is cast on the way in.
    types = {name: _sql_type(table.c[name].type) for name in names}
    arrays = ", ".join(
        f"CAST(:{name} AS {'TEXT' if 'JSON' in kind else kind}[])" for name, kind in types.items()
    )
    values = ", ".join(f"CAST({name} AS {kind})" for name, kind in types.items())
    return text(f"""
        INSERT INTO {table.name} ({columns})
        SELECT {values} FROM unnest({arrays}) WITH ORDINALITY AS batch ({columns}, place)
        ORDER BY place {on_conflict}
    """)


def _sql_type(kind: TypeEngine[Any]) -> str:
    return kind.compile(postgresql.dialect())  # type: ignore[no-untyped-call]
