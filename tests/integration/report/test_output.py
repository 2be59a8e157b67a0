"""The report as a table and as a workbook, and the input that is refused."""

import os
import pty
import subprocess
import sys
from datetime import datetime
from io import BytesIO
from zipfile import ZipFile

import pytest
from openpyxl import load_workbook

from cashout_contracts.report import ReportRow
from tests.support import messages
from tests.support.customer import answered, refused
from tests.support.documented import ROOT, code_blocks

DAY = ("--from", "2023-05-01", "--to", "2023-05-01")
GROUPS = ["#N/A", "007", "=1+1", "a\u202eb"]


@pytest.fixture(scope="module", autouse=True)
def _book(engine, pay):
    client = engine.client
    won, lost = client.place(groups=GROUPS), client.place(stake="2000", currency="JPY")
    for bet, stake in ((won, "0.07"), (lost, "1000"), (client.place(), "4.00")):
        pay("2023-05-01T12:00Z", bet, cashout_stake=stake)
    client.ask(messages.settlement(won, "won", "40.00"))
    client.ask(messages.settlement(lost, "lost"))


TABLE = """\
Cashouts paid from 2023-05-01 00:00:00+00:00 until 2023-05-02 00:00:00+00:00.
Days start at 00:00 in UTC.

All cashouts that were not reversed
day         currency  cashouts  stake   paid
2023-05-01  EUR              2   4.07   7.73
2023-05-01  JPY              1  1,000  1,900
Total       EUR              2   4.07   7.73
Total       JPY              1  1,000  1,900

On settled bets, where earned is would_have_paid less settled_paid
day         currency  settled_cashouts  settled_stake  settled_paid  would_have_paid  earned
2023-05-01  EUR                      1           0.07          0.13             0.28    0.15
2023-05-01  JPY                      1          1,000         1,900                0  -1,900
Total       EUR                      1           0.07          0.13             0.28    0.15
Total       JPY                      1          1,000         1,900                0  -1,900

On bets that are not settled yet
day         currency  unsettled_cashouts  unsettled_stake  unsettled_paid
2023-05-01  EUR                        1             4.00            7.60
Total       EUR                        1             4.00            7.60
"""


def test_the_table_sets_like_against_like(command):
    assert command(*DAY).stdout == TABLE


@pytest.mark.parametrize("format_", ["table", "json"])
def test_a_groups_name_cannot_steer_the_terminal(command, format_):
    shown = command(*DAY, "--by", "group", "--margin", "0.1", "--format", format_).stdout
    assert "a\\u202eb" in shown
    assert shown.isascii()


def test_a_period_with_no_cashouts_says_so(command, report):
    assert "There were none." in command("--to", "1999-12-31").stdout
    assert report({"from": "9998-12-31", "to": "9998-12-31"})["totals"] == []


def cells(sheet):
    names, *rows = sheet.iter_rows()
    return [{name.value: cell for name, cell in zip(names, row, strict=True)} for row in rows]


def test_the_workbook_has_dates_and_exact_numbers_with_the_currencys_places(command, tmp_path):
    path = tmp_path / "may.xlsx"
    assert command(*DAY, "--output", str(path)).exit_code == 0
    euros, yen = cells(load_workbook(path)["Rows"])

    assert (euros["day"].is_date, euros["day"].value) == (True, datetime.fromisoformat(DAY[1]))
    figures = euros["cashouts"], euros["paid"], yen["earned"]
    assert [(cell.data_type, cell.value, cell.number_format) for cell in figures] == [
        ("n", 2, "#,##0"),
        ("n", 7.73, "#,##0.00"),
        ("n", -1900, "#,##0"),
    ]
    with ZipFile(path) as parts:
        assert b"<v>0.07</v>" in parts.read("xl/worksheets/sheet1.xml")


def test_a_group_stays_text_in_the_routes_workbook_and_counts_once_in_its_totals(staff):
    query = {"from": DAY[1], "to": DAY[1], "by": "group", "format": "xlsx"}
    answer = staff().get("/v1/report", params=query)
    assert answer.headers["content-type"].endswith("spreadsheetml.sheet")
    book = load_workbook(BytesIO(answer.content))

    *named, no_group, _ = (row["group"] for row in cells(book["Rows"]))
    assert [(cell.data_type, cell.value) for cell in named] == [("s", name) for name in GROUPS]
    assert no_group.value is None
    assert [row["cashouts"].value for row in cells(book["Totals"])] == [2, 1]


def test_a_workbook_is_never_written_to_a_terminal():
    ours, terminal = pty.openpty()
    command = [sys.executable, "-P", "-m", "cashout_tools", "report", "--format", "xlsx"]
    ended = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, text=True, timeout=60)
    os.close(ours)
    os.close(terminal)
    assert ended.returncode == 2
    assert "add --output" in ended.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("from", text) for text in ("01/05/2023", "2023-02-30", "2023-05-01T12:00", "")),
        ("from", "2023-05-02"),
        ("to", "9999-12-31"),
        *(("tz", text) for text in ("Europe", "Mars/Olympus", "../UTC", "+01:00", "")),
        *(("day_starts", text) for text in ("24:00", "6", "06:00Z")),
        ("by", "week"),
        *(("margin", text) for text in ("1", "5%", "-0.01", "NaN")),
    ],
)
def test_a_bad_option_is_refused_by_name(command, staff, name, value):
    flag = f"--{name.replace('_', '-')}"
    ended = command("--to", "2023-05-01", f"{flag}={value}")
    assert (ended.exit_code, ended.stdout) == (2, "")
    assert ended.stderr.startswith(f"error: {flag} must be")
    answer = staff().get("/v1/report", params={"to": "2023-05-01", name: value})
    refused(answer, 400, "invalid_message", field=name)


def test_the_route_refuses_an_unknown_parameter_and_reads_an_unescaped_offset(staff):
    for query, field in (("group=north", "group"), ("format=table", "format")):
        refused(staff().get(f"/v1/report?{query}"), 400, "invalid_message", field=field)
    answered(staff().get("/v1/report?to=2023-05-01T13:00+01:00"), ends_at="2023-05-01T12:00:00Z")


def test_the_docs_define_every_column_and_their_commands_run(command, tmp_path, monkeypatch):
    page = (ROOT / "docs/report.md").read_text("utf-8")
    assert [name for name in ReportRow.model_fields if f"`{name}`" not in page] == []
    monkeypatch.chdir(tmp_path)
    lines = "".join(code_blocks("sh", "report.md")).splitlines()
    assert {command(*line.split()[2:]).exit_code for line in lines} == {0}
