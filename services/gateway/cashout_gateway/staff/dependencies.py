"""What the staff's routes depend on: a scope in the token, and the page that was asked for."""

import re
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Depends, Query
from pydantic import AfterValidator, BeforeValidator

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Time, read_id
from cashout_gateway.common.auth import Caller
from cashout_gateway.common.dependencies import Authenticated
from cashout_gateway.common.problems import ProblemError
from cashout_gateway.staff.reads.paging import PageQuery

QueryId = Annotated[str, Query(), AfterValidator(read_id)]


def needs_scope(*scopes: str) -> Callable[[Caller], Coroutine[Any, Any, Caller]]:
    """Any one of the scopes is enough."""

    async def check(caller: Authenticated) -> Caller:
        if not caller.provider.grants_scopes:
            raise ProblemError(
                403, "forbidden", detail="The token is not from the staff's provider"
            )
        if caller.scopes.isdisjoint(scopes):
            detail = f"The token lacks the scope {' or '.join(scopes)}"
            raise ProblemError(403, "forbidden", detail=detail)
        return caller

    return check


Operator = Annotated[Caller, Depends(needs_scope("operator"))]

_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9998, 1, 1, tzinfo=UTC)

# The plus of an offset that was not percent-encoded arrives as a space.
_QueryTime = Annotated[Time, BeforeValidator(lambda t: re.sub(r"(:[\d.]+) (?=\d)", r"\1+", t))]


async def _page_query(
    start: Annotated[_QueryTime | None, Query(alias="from")] = None,
    end: Annotated[_QueryTime | None, Query(alias="to")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
    cursor: str = "",
) -> PageQuery:
    page = PageQuery(start or _EARLIEST, end or _LATEST, limit)
    if page.start > page.end:
        raise InvalidMessageError("from", "is later than to")
    return page.at_cursor(cursor) if cursor else page


Page = Annotated[PageQuery, Depends(_page_query)]
