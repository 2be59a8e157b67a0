"""Paging through a period, for the staff's queries."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, Self

from pydantic import TypeAdapter
from sqlalchemy import RowMapping

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Id, Time

_CURSOR = TypeAdapter(tuple[Time, Id, Id])


class PageQuery(NamedTuple):
    """A page of the period from `start` up to, but not including, `end`.

    A query orders its rows by three columns, `at`, `subject` and `tiebreak`, which are the cursor.
    """

    start: datetime
    end: datetime
    limit: int
    after: tuple[datetime, str, str] | None = None

    def at_cursor(self, cursor: str) -> Self:
        try:
            return self._replace(after=_CURSOR.validate_json(urlsafe_b64decode(cursor + "==")))
        except ValueError:
            raise InvalidMessageError("cursor", "is not a next_cursor of this route") from None

    def parameters(self) -> dict[str, Any]:
        at, subject, tiebreak = self.after or (self.start, "", "")
        period = {"start": self.start, "end": self.end, "limit": self.limit + 1}
        return period | {"at": at, "subject": subject, "tiebreak": tiebreak}

    def next_cursor(self, rows: Sequence[RowMapping]) -> str | None:
        if len(rows) <= self.limit:
            return None
        last = rows[self.limit - 1]
        cursor = _CURSOR.dump_json((last["at"], last["subject"], last["tiebreak"]))
        return urlsafe_b64encode(cursor).decode().rstrip("=")
