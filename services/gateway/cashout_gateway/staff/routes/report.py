"""The finance report's route."""

import asyncio
from collections.abc import Coroutine
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Request, Response

from cashout_contracts.report import Report, ReportBy
from cashout_gateway.common.routing import api_router
from cashout_gateway.staff.dependencies import RestorePlus, needs_scope
from cashout_gateway.staff.reports import Reports
from cashout_report.options import read_options
from cashout_report.workbook import MEDIA_TYPE

router = api_router("finance", dependencies=[Depends(needs_scope("finance"))])

_When = Annotated[str, RestorePlus]
_WORKBOOK = {MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}}}
_AS_A_FILE = {"Content-Disposition": 'attachment; filename="cashout-report.xlsx"'}


@router.get("/report", response_model=Report, responses={200: {"content": _WORKBOOK}})
async def get_report(
    request: Request,
    start: Annotated[_When | None, Query(alias="from")] = None,
    end: Annotated[_When | None, Query(alias="to")] = None,
    tz: str = "UTC",
    day_starts: str = "00:00",
    by: ReportBy = ReportBy.DAY,
    margin: str | None = None,
    format_: Annotated[Literal["json", "xlsx"], Query(alias="format")] = "json",
) -> Response:
    """Set what cashouts paid against what their stakes would have returned.

    `from` and `to` are gaming days, which are both included, or times with an offset.
    """
    options = read_options(start=start, end=end, tz=tz, day_starts=day_starts, by=by, margin=margin)
    reports: Reports = request.app.state.reports
    work = reports.run(request.user.id, options, as_workbook=format_ == "xlsx")
    if (body := await _unless_caller_leaves(request, work)) is None:
        return Response(status_code=204)  # Nobody receives this.
    if format_ == "xlsx":
        return Response(body, headers=_AS_A_FILE, media_type=MEDIA_TYPE)
    return Response(body, media_type="application/json")


async def _unless_caller_leaves(request: Request, work: Coroutine[Any, Any, bytes]) -> bytes | None:
    working, leaving = asyncio.create_task(work), asyncio.create_task(_wait_until_gone(request))
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        leaving.cancel()
        await asyncio.gather(working, leaving, return_exceptions=True)
    return None if working.cancelled() else working.result()


async def _wait_until_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
