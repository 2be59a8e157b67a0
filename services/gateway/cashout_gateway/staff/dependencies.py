"""What the staff's routes depend on: the token's scope, the page asked for, and a transaction."""

import re
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import AfterValidator, BeforeValidator

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import Time, read_id
from cashout_contracts.times import EARLIEST, LATEST
from cashout_gateway.common.auth import Caller
from cashout_gateway.common.dependencies import Authenticated, gateway_of
from cashout_gateway.common.problems import ProblemError
from cashout_gateway.staff.reads.paging import PageQuery
from cashout_store.database import SERVICE_SETTINGS, Connection, require_standby

QueryId = Annotated[str, Query(), AfterValidator(read_id)]


def needs_scope(*scopes: str) -> Callable[[Caller], Coroutine[Any, Any, Caller]]:
    """Make a dependency that refuses a caller who has none of these scopes."""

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

# If the + in a time's offset was not percent-encoded, it arrives as a space.
RestorePlus = BeforeValidator(lambda text: re.sub(r"(:[\d.]+) (?=\d)", r"\1+", text))
_QueryTime = Annotated[Time, RestorePlus]


async def _page_query(
    start: Annotated[_QueryTime | None, Query(alias="from")] = None,
    end: Annotated[_QueryTime | None, Query(alias="to")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
    cursor: str = "",
) -> PageQuery:
    page = PageQuery(start or EARLIEST, end or LATEST, limit)
    if page.start > page.end:
        raise InvalidMessageError("from", "is later than to")
    return page.at_cursor(cursor) if cursor else page


Page = Annotated[PageQuery, Depends(_page_query)]


def staff_read(
    request: Request, settings: Mapping[str, str] = SERVICE_SETTINGS, *, snapshot: bool = False
) -> AbstractAsyncContextManager[Connection]:
    database = gateway_of(request).staff_database
    return database.transaction(request.user.id, settings, snapshot=snapshot)


def command_read(request: Request) -> AbstractAsyncContextManager[Connection]:
    """Open a transaction for the lookup that an operator's command needs before it is sent."""
    return gateway_of(request).command_database.transaction(request.user.id)


@asynccontextmanager
async def durable_read(request: Request, *, snapshot: bool = False) -> AsyncIterator[Connection]:
    """Open a transaction that ends only once the standby has all that it read.

    Use it to read payments, so that a failover cannot undo one that staff have seen.
    """
    async with staff_read(request, snapshot=snapshot) as connection:
        yield connection
        await require_standby(connection)
