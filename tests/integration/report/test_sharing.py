"""Who may run a report, and how little it takes from everything else."""

from contextlib import ExitStack, asynccontextmanager
from http.client import HTTPConnection

import pytest

from cashout_report.build import build_report
from cashout_report.options import read_options
from cashout_report.pacing import Pacer
from cashout_store.database import Database
from cashout_store.errors import TooSlowError
from tests.support import messages
from tests.support.customer import answered, refused
from tests.support.plans import MeteredDatabase
from tests.support.waiting import eventually

# A page never spans two days, so a report on all of these would run for minutes.
MANY_DAYS = 100_000
_COPIES = """
    INSERT INTO {table} SELECT copy.* FROM {table} AS model, generate_series(1, $2::int) AS n,
        jsonb_populate_record(model, jsonb_build_object('bet_id', model.bet_id || n,
            'posted_at', '2100-01-01'::timestamptz + interval '1 day' * n)) AS copy
    WHERE model.bet_id = $1
"""


def options(first, last):
    return read_options(start=first, end=last, tz="UTC", day_starts="00:00", by="legs", margin="0")


@pytest.mark.parametrize("scope", ["", "support", "operator"])
def test_a_report_needs_the_finance_scope(staff, scope):
    refused(staff(scope).get("/v1/report"), 403, "forbidden")


@pytest.fixture
def long_ledger(engine, client):
    client.cash_out(bet := client.place())
    engine.query(_COPIES.format(table="ledger"), bet["bet_id"], MANY_DAYS)
    yield
    engine.query("DELETE FROM ledger WHERE posted_at > '2100-01-01'")


def test_long_reports_are_limited_block_nothing_and_end_when_their_callers_leave(
    engine, client, staff, long_ledger
):
    def start_report(subject):
        connection = HTTPConnection("127.0.0.1", engine.replica("gateway").port)
        connection.request("GET", "/v1/report", headers=dict(staff(subject=subject).headers))
        return connection

    def status(subject):
        return staff(subject=subject).get("/v1/report?to=1999-12-31").status_code

    with ExitStack() as callers:
        for subject in ("first", "first", "second", "second"):
            callers.callback(start_report(subject).close)
        assert (status("first"), status("third")) == (429, 503)

        bet, desk = client.place(), staff("operator finance", "first")
        client.cash_out(bet, cashout_stake="1.00")
        answered(desk.put(f"/v1/controls/bet/{bet['bet_id']}", json={"enabled": False}))
        answered(desk.get("/v1/ledger?to=1999-12-31T00:00Z"))
        assert status("third") == 503, "the reports are still running"

    eventually(lambda: status("first") == 200, "the reports to end", timeout=10)


async def test_a_period_reads_only_its_own_rows_before_or_after_analyze(new_engine):
    engine = new_engine("quote", "commit")
    engine.client.cash_out(bet := engine.client.place())
    engine.client.ask(messages.settlement(bet, "won", "40.00"))
    engine.stop()

    async with MeteredDatabase(engine.database_url) as database:

        async def expect_few_reads():
            for _ in range(6):  # PostgreSQL may change to a generic plan after five.
                database.reads.clear()
                period = options(None, "2099-12-31")
                [row] = (await build_report(database.transaction, period, Pacer())).rows
                assert row.would_have_paid == 40
                assert database.reads.total() < 50, database.reads

        await expect_few_reads()
        for table in ("bets", "bet_events", "operations", "ledger"):
            engine.query(_COPIES.format(table=table), bet["bet_id"], 3000)
        await expect_few_reads()
        engine.query("ANALYZE")
        await expect_few_reads()


async def test_a_page_that_is_too_slow_is_read_again_in_parts_a_few_times(engine, client, pay):
    pay("2022-02-01T12:00Z", client.place())

    async def count_cashouts(slow_transactions):
        numbers = iter(range(100))

        @asynccontextmanager
        async def transaction():
            async with database.transaction() as connection:
                yield connection
            if next(numbers) in slow_transactions:
                raise TooSlowError("statement timeout")

        report = await build_report(transaction, options("2022-02-01", "2022-02-01"), Pacer())
        return report.totals[0].cashouts

    async with Database(engine.database_url) as database:
        assert await count_cashouts({1, 2}) == 1
        with pytest.raises(TooSlowError):
            await count_cashouts(range(1, 100))
