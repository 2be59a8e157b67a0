"""Each role's work in the console."""

import csv
import io
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support import messages
from tests.support.waiting import eventually


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def panel(page, title):
    return page.get_by_role("region", name=title)


def quote(client, bet):
    answer = client.ask(messages.quote_request(bet))
    return answer.get("amount") or answer["cause"]


@pytest.mark.parametrize(
    ("scope", "views"),
    [
        ("support", ["Support", "Finance"]),
        ("operator", ["Controls", "Policies", "Exposure", "Reversals"]),
        ("finance", ["Finance"]),
    ],
)
def test_a_role_sees_only_its_own_views(console, scope, views):
    expect(console(scope).get_by_role("navigation").get_by_role("button")).to_have_text(views)


def test_a_customers_token_opens_no_view(customer):
    page = customer.profile.new_page()
    page.goto(customer.link(scope="support operator").replace("#", "console#"))
    expect(page.get_by_role("main")).to_contain_text("No access")


def test_support_finds_one_timeline_by_any_id(customer, client, engine, console, wallet):
    bet = customer.place()
    wallet.script(bet, "refuse")
    offer = client.offer(bet)
    customer.move_market(bet, odds="4.00")
    refused = client.ask(messages.cashout(offer))
    paid = client.cash_out(bet, cashout_stake="4.00")
    client.wait_for("transfers", bet_id=bet["bet_id"], type="transfer.refused")
    client.ask(messages.order(bet, ("2.00", "1.00")))
    client.events(bet, 5)
    logged = "SELECT FROM offers WHERE account_id = $1"
    eventually(lambda: len(engine.query(logged, customer.account_id)) == 2, "the offers")
    page = console("support")

    ids = [customer.account_id, bet["bet_id"], paid["idempotency_key"]]
    for id_ in [*ids, refused["correlation_id"], offer["correlation_id"]]:
        page.get_by_label("Account, bet, key or correlation id").fill(f" {id_} ")
        with page.expect_response("**/attempts?*"):
            press(page, "Search")
        expect(page.locator(".timeline > li > p > b")).to_have_text(
            [
                "Offered €19.00 for €10.00 of stake",
                "Cashout refused",
                "Offered €3.80 for €4.00 of stake",
                "Cashout paid: €3.80",
                "Auto cashout accepted",
                "Step of an auto cashout paid: €1.90",
            ]
        )
    timeline = panel(page, "Timeline")
    expect(timeline).to_contain_text("The price fell before we could confirm. (price_changed)")
    expect(timeline).to_contain_text("The wallet refused it.")
    timeline.get_by_text("The prices behind it").nth(1).click()
    worth = "Asked for €19.00. Worth €9.50 when decided, at a margin of 5% from the settings."
    expect(timeline.get_by_text(worth)).to_be_visible()

    page.get_by_label("Account, bet, key or correlation id").fill("nobody' OR 1=1")
    press(page, "Search")
    expect(page.get_by_role("main")).to_contain_text("Nothing has exactly that id.")


def test_a_trader_stops_an_event_by_its_name_and_starts_it_again(customer, client, console):
    event = {"event_id": messages.new_id("event"), "event_name": "Rovers v <Wanderers>"}
    source = messages.new_id("source")
    markets = [client.open_market(**event, source=source) for _ in range(2)]
    bet, *_ = [customer.place(market_id) for market_id in (*markets, markets[0])]
    client.publish(messages.heartbeat(source), key=f"source:{source}")
    page = console("operator")
    stop = panel(page, "Stop cashout")

    stop.get_by_label("What").select_option("A group")
    stop.get_by_label("Name or id").fill("evnet:1")
    press(stop, "Find")
    expect(stop).to_contain_text("This covers 0 markets and 0 live bets")
    expect(stop).to_contain_text("Is the id spelt right?")

    stop.get_by_label("What").select_option("An event, by name")
    stop.get_by_label("Name or id").fill("rov")
    press(stop, "Find")
    press(stop, "Choose Rovers v <Wanderers>")
    expect(stop).to_contain_text("This covers 2 markets and 3 live bets")
    stop.get_by_label("Why").fill("Floodlights failed")
    stop.get_by_label("For how long").select_option("An hour")
    press(stop, "Stop cashout for Rovers v <Wanderers>")

    row = panel(page, "Switched off").get_by_role("row", name=event["event_id"])
    expect(row).to_contain_text("desk")
    expect(row).to_contain_text("Floodlights failed")
    expect(row).not_to_contain_text("Until lifted")
    assert quote(client, bet) == "disabled"
    expect(panel(page, "Price sources").get_by_role("row", name=source)).to_contain_text("Up")

    press(stop, "Find")
    press(stop, "Choose Rovers v <Wanderers>")
    expect(stop).to_contain_text("desk has already stopped this")
    row.get_by_role("button").click()
    press(page, f"Lift the stop on group event:{event['event_id']}")
    expect(row).to_have_count(0)
    assert quote(client, bet) == "19.00"
    expect(panel(page, "History").get_by_role("row", name=event["event_id"])).to_have_count(2)


def test_a_trader_sets_a_policy_and_sees_it_in_the_exposure(customer, client, console):
    market_id = client.open_market(name=messages.new_id("Winner"))
    bet, _ = (customer.place(market_id, currency="AUD") for _ in range(2))
    page = console("operator")
    press(page, "Policies")

    page.get_by_label("Id", exact=True).fill(customer.account_id)
    page.get_by_label("Margin, %").fill("ten")
    press(page, "Save")
    expect(panel(page, "Set a policy")).to_contain_text("The margin must be a number")
    page.get_by_label("Margin, %").fill("2,5 %")
    page.get_by_label("Largest amount").fill("1,000 aud")
    page.get_by_label("Overround").select_option("Keep")
    page.get_by_label("Grace period, seconds").fill("0")
    page.get_by_label("Extra delay, seconds").fill("2,5")
    press(page, "Save")

    row = panel(page, "In force").get_by_role("row", name=customer.account_id)
    expect(row).to_contain_text("2.5%A$1,000Keep0 s2.5 s")
    assert quote(client, bet) == "19.50"
    press(page, "Exposure")
    cells = page.get_by_role("row", name="A$").get_by_role("cell")
    expect(cells).to_contain_text(["Winner", "2", "A$20.00", "A$39.00", "0"])


def test_a_change_of_margin_keeps_shadow_and_a_pilot_ends_it(customer, client, console):
    bet, account_id = customer.place(), customer.account_id
    client.set_policies(messages.policy("account", account_id, shadow=True))
    page = console("operator")
    press(page, "Policies")
    row = panel(page, "In force").get_by_role("row", name=account_id)

    press(page, f"Edit {account_id}")
    page.get_by_label("Margin, %").fill("10")
    press(page, "Save")
    expect(row).to_contain_text("10%On")
    assert client.quote(bet)["cause"] == "disabled"

    press(page, f"Edit {account_id}")
    page.get_by_label("Shadow").select_option("Off, as a pilot")
    press(page, "Save")
    expect(row).to_contain_text("10%Off, as a pilot")
    assert quote(client, bet) == "18.00"


def test_a_reversal_shows_the_amount_and_waits_for_its_confirmation(customer, client, console):
    bet = customer.place()
    key = client.cash_out(bet)["idempotency_key"]
    page = console("operator")
    press(page, "Reversals")
    page.get_by_label("Bet id").fill(bet["bet_id"])
    press(page, "Find")

    press(page, f"Reverse {key}")
    expect(page.get_by_role("alert")).to_contain_text(
        f"Take €19.00 back from {customer.account_id}"
    )
    assert len(client.records("events", bet_id=bet["bet_id"], type="cashout.reversed")) == 0
    page.get_by_label("Why").fill("Palpable error")
    press(page, "Reverse €19.00")

    expect(page.get_by_role("row", name=key)).to_contain_text("Reversed by desk. Palpable error")
    assert client.wallet(bet, 3) == 0

    assert quote(client, bet) == "disabled"
    press(page, "Controls")
    press(page, f"Lift {bet['bet_id']}")
    press(page, f"Lift the stop on bet {bet['bet_id']}")
    expect(panel(page, "Switched off")).to_contain_text("You lifted the stop")
    assert quote(client, bet) == "19.00"


def test_a_reversal_that_pays_out_is_approved_by_a_second_operator(customer, client, console):
    bet = customer.place()
    paid = client.cash_out(bet)
    client.ask(messages.settlement(bet, "won", "40.00"))
    first = {"actor": "night-desk", "note": "Wrong price", "needs_approval": True}
    client.ask(messages.reversal(bet, paid["cashout"], **first))
    page = console("operator")
    press(page, "Reversals")
    page.get_by_label("Bet id").fill(bet["bet_id"])
    press(page, "Find")

    press(page, f"Approve {paid['idempotency_key']}")
    expect(page.get_by_role("alert")).to_contain_text("night-desk has asked for this. Wrong price")
    expect(page.get_by_role("alert")).to_contain_text(f"Pay €21.00 to {customer.account_id}?")
    press(page, "Reverse €19.00")

    expect(page.get_by_role("main")).to_contain_text("Reversed by night-desk and desk")
    assert client.wallet(bet, 4) == 40


def test_a_policy_that_someone_else_has_changed_is_not_overwritten(customer, client, console):
    bet, account_id = customer.place(), customer.account_id
    client.set_policies(messages.policy("account", account_id, margin="0.1", sequence=1))
    page = console("operator")
    press(page, "Policies")
    press(page, f"Edit {account_id}")
    client.set_policies(messages.policy("account", account_id, margin="0.5", sequence=9))
    press(page, "Save")
    expect(panel(page, "Set a policy")).to_contain_text("The policy has changed since it was read")
    assert quote(client, bet) == "10.00"

    expect(panel(page, "In force").get_by_role("row", name=account_id)).to_contain_text("50%")
    press(page, f"Edit {account_id}")
    press(page, f"Remove the policy for account {account_id}")
    expect(panel(page, "In force").get_by_role("row", name=account_id)).to_have_count(0)
    assert quote(client, bet) == "19.00"


def test_finance_sees_each_day_and_what_is_owed_and_exports_it(customer, client, console, wallet):
    formula = f'=HYPERLINK("x","é{messages.new_id("")}")'
    owed, arrived = (customer.place(currency="CAD", bet_id=id_) for id_ in (formula, "007"))
    wallet.script(owed, "refuse")
    client.cash_out(owed)
    client.ask(messages.settlement(arrived, "won", "40.00"))
    for bet in (owed, arrived):
        client.wait_for("transfers", bet_id=bet["bet_id"])

    page = console("finance")

    day = page.get_by_role("table", name="Totals by day").get_by_role("row", name="CAD")
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    expect(day.get_by_role("cell")).to_have_text(
        [today, "CAD", "2", "CA$19.00", "CA$40.00", "CA$59.00"]
    )
    totals = page.get_by_role("table", name="Unconfirmed totals").get_by_role("row", name="CAD")
    expect(totals.get_by_role("cell")).to_have_text(["CAD", "1", "CA$19.00", "CA$0.00"])
    expect(page.get_by_role("row", name=formula)).to_contain_text("Refused by the wallet")

    with page.expect_download() as download:
        press(page, "Export entries as CSV")
    saved = download.value.path().read_bytes()
    assert saved.startswith(b"\xef\xbb\xbf")
    rows = [
        r for r in csv.DictReader(io.StringIO(saved.decode("utf-8-sig"))) if r["currency"] == "CAD"
    ]
    assert [(r["bet_id"], r["amount"]) for r in rows] == [
        (f"'{formula}", "19.00"),
        ("'007", "40.00"),
    ]
