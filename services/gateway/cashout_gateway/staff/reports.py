"""Runs finance reports with a small share of the gateway's time and connections."""

from collections.abc import Hashable
from functools import partial

from cashout_contracts.report import Report
from cashout_gateway.common.pools import Pool, SharedDatabase
from cashout_report.build import build_report
from cashout_report.options import Options
from cashout_report.pacing import Pacer
from cashout_report.workbook import write_workbook
from cashout_store.database import require_standby


class Reports:
    def __init__(self, database: SharedDatabase) -> None:
        self._running = Pool("reports", size=4, share=2)
        self._pacer = Pacer(pause_per_second_of_work=3)
        # All reports count as one caller, so they leave a connection for the staff's other reads.
        self._transaction = partial(database.transaction, self)

    async def run(self, caller: Hashable, options: Options, *, as_workbook: bool) -> bytes:
        with self._running.hold(caller):
            report = await build_report(self._transaction, options, self._pacer)
            async with self._transaction() as connection:
                await require_standby(connection)
            if as_workbook:
                return await write_workbook(report, self._pacer)
            return await self._write_json(report)

    async def _write_json(self, report: Report) -> bytes:
        """Write one row at a time, because all of them at once could hold up a tap."""
        rows = []
        for row in report.rows:
            rows.append(row.to_json())
            await self._pacer.pause_if_due()
        rest = report.model_dump_json(exclude={"rows"}, exclude_none=True).encode()
        return b'%b,"rows":[%b]}' % (rest.removesuffix(b"}"), b",".join(rows))
