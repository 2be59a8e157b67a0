"""Reads the rows of a period one page at a time, for the staff's lists."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, Self

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, RowMapping, Select, Text, cast, func, tuple_

from cashout_contracts.fields import Id, Time
from cashout_gateway.common.problems import invalid_cursor
from cashout_store.database import Connection

SortKey = tuple[ColumnElement[Any], ColumnElement[Any], ColumnElement[Any]]
"""A time, then two text columns that break ties. A cursor has their values in a page's last row."""

_CURSOR = TypeAdapter(tuple[Time, Id, Id])
_CURSOR_COLUMNS = ("cursor_time", "cursor_id", "cursor_tiebreak")


class PageQuery(NamedTuple):
    """A page of the period from `start` up to, but not including, `end`."""

    start: datetime
    end: datetime
    limit: int
    after: tuple[datetime, str, str] | None = None

    def at_cursor(self, cursor: str) -> Self:
        try:
            return self._replace(after=_CURSOR.validate_json(urlsafe_b64decode(cursor + "==")))
        except ValueError:
            raise invalid_cursor() from None

    def in_period(self, time: ColumnElement[Any]) -> ColumnElement[bool]:
        return (time >= self.start) & (time < self.end)

    async def read(
        self, connection: Connection, query: Select[*tuple[Any, ...]], key: SortKey
    ) -> tuple[Sequence[RowMapping], str | None]:
        """Return this page of the query's rows, and the next page's cursor if there is one."""
        after = self.after or (self.start, "", "")
        # The time is also compared by itself, so that an index on it can skip the earlier pages.
        query = query.where(self.in_period(key[0]), key[0] >= after[0], tuple_(*key) > after)
        query = query.order_by(*key).limit(self.limit + 1)
        labelled = (column.label(name) for column, name in zip(key, _CURSOR_COLUMNS, strict=True))
        rows = (await connection.execute(query.add_columns(*labelled))).mappings().all()
        if len(rows) <= self.limit:
            return rows, None
        last = tuple(rows[self.limit - 1][name] for name in _CURSOR_COLUMNS)
        return rows[: self.limit], cursor_after(last)


def cursor_after(sort_key: tuple[datetime, str, str]) -> str:
    return urlsafe_b64encode(_CURSOR.dump_json(sort_key)).decode().rstrip("=")


def sortable_text(number: ColumnElement[Any]) -> ColumnElement[str]:
    """Pad a 64-bit number with zeros, so that it sorts as text in the same order."""
    return func.lpad(cast(number, Text), 19, "0", type_=Text)
