"""The report in the console's Finance view."""

from datetime import UTC, datetime, timedelta
from io import BytesIO

from openpyxl import load_workbook
from playwright.sync_api import expect

from tests.support import messages

GROUP = "=1+1 <b>"


def show(page, **fields):
    for label, value in fields.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Show the report").click()


def test_finance_sees_what_cashout_cost_and_downloads_it(customer, client, console):
    won, lost, _, undone = bets = [customer.place(currency="NZD", groups=[GROUP]) for _ in range(4)]
    *_, paid = [client.cash_out(bet)["cashout"] for bet in bets]
    client.ask(messages.settlement(won, "won", "30.00"))
    client.ask(messages.settlement(lost, "lost"))
    client.ask(messages.reversal(undone, paid))
    page = console("finance")
    dollars = page.get_by_role("region", name="Cashouts in NZD")

    expect(dollars.locator("dl > div")).to_contain_text(
        [
            "Cashout costNZ$8.00Settled bets: paid NZ$38.00, would have paid NZ$30.00",
            "Paid in allNZ$57.003 cashouts, for NZ$30.00 of stake",
            "Not settled yetNZ$19.00",
            "ReversedNZ$19.00",
        ]
    )
    chart = dollars.get_by_role("img", name="paid NZ$38.00, and would have paid NZ$30.00")
    paid_bar, returned_bar = (bar.bounding_box()["height"] for bar in chart.locator("rect").all())
    assert 0.75 < returned_bar / paid_bar < 0.83

    page.get_by_label("Rows by").select_option("Group")
    tomorrow = f"{datetime.now(UTC) + timedelta(1):%Y-%m-%d}"
    zone = {"To, included": tomorrow, "Time zone": "Pacific/Auckland", "Days start at": "06:00"}
    show(page, **zone, **{"Another margin": "20 %"})
    expect(page.get_by_role("main")).to_contain_text("Days start at 06:00 in Pacific/Auckland.")
    amounts = ["30.00", "57.00", "19.00", "38.00", "30.00", "8.00", "19.00", "48.00", "9.00"]
    cells = dollars.get_by_role("row", name=GROUP).get_by_role("cell")
    expect(cells).to_contain_text([GROUP, "3", *amounts])

    page.get_by_label("Rows by").select_option("Day")  # The workbook is of what is on screen.
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the workbook").click()
    rows = load_workbook(BytesIO(download.value.path().read_bytes()))["Rows"].values
    assert (GROUP, "NZD", 3, 30, 57) in [row[:5] for row in rows]


def test_a_bad_option_is_explained_and_an_empty_period_says_so(console):
    page = console("finance")
    form = page.get_by_role("region", name="What cashout earned")
    show(page, **{"Another margin": "100"})
    expect(form).to_contain_text("The margin must be below 100%.")
    show(page, **{"Another margin": "", "Time zone": "London"})
    expect(form).to_contain_text("must be the name of a time zone")
    expect(form.get_by_role("button", name="Download")).to_have_count(0)
    show(page, **{"Time zone": "UTC", "From": "2001-01-01", "To, included": "2001-01-02"})
    expect(form).to_contain_text("No cashout was paid from 2001-01-01 to 2001-01-02.")


def test_support_sees_the_ledger_and_not_the_report(console):
    page = console("support")
    page.get_by_role("button", name="Finance").click()
    expect(page.get_by_role("heading", level=2)).to_have_text(
        ["The ledger by day", "Not yet confirmed by the wallet"]
    )
