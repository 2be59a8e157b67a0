"""Reversing all the cashouts of a market or an event in the console."""

from playwright.sync_api import expect

from tests.browser.test_accessibility import all_faults
from tests.browser.test_console import panel, press
from tests.support import messages


def list_cashouts(page, kind, id_):
    press(page, "Reversals")
    page.get_by_label("Paid on").select_option(kind)
    page.get_by_label("Its id").fill(id_)
    press(page, "List cashouts")
    return panel(page, "Reverse a market's cashouts")


def confirm(page, label):
    page.get_by_label("Reason").fill("Wrong price")
    press(page, label)


def test_an_event_is_reversed_and_a_payout_waits_for_a_second_operator(
    customer, client, console, identities
):
    event_id = messages.new_id("event")
    market_id = client.open_market(event_id=event_id)
    live, won = (client.place(market_id) for _ in range(2))
    yen = client.place(market_id, currency="JPY", stake="1000", account_id="<b>bold</b>")
    for bet in (live, won, yen):
        client.cash_out(bet)
    client.ask(messages.settlement(won, "won", "40.00"))
    page = console("operator")

    view = list_cashouts(page, "event", event_id)
    totals = view.get_by_role("table", name="Totals").locator("tbody tr")
    expect(totals).to_have_text(
        [
            "To reverseEUR1€19.00€19.00€0.00",
            "To reverseJPY1JP¥1,900JP¥1,900JP¥0",
            "Needs a second operatorEUR1€19.00€0.00€21.00",
        ]
    )
    expect(view).to_contain_text("It is still giving offers")
    expect(view.get_by_role("row", name=yen["bet_id"])).to_contain_text("<b>bold</b>")
    assert all_faults(page) == []
    client.cash_out(late := client.place(market_id))
    confirm(page, "Reverse 3 cashouts")

    expect(view.get_by_role("status")).to_have_text(
        "Reversed 2 of 3. Waiting for a second operator: 1."
    )
    expect(view.get_by_role("row", name=late["bet_id"])).to_contain_text("To reverse")
    expect(view.get_by_role("row", name=won["bet_id"])).to_contain_text("Asked by desk")
    assert (client.wallet(live, 3), client.wallet(yen, 3)) == (0, 0)

    second = customer.profile.new_page()
    second.goto(f"{customer.url}console#token={identities[1].token(sub='bob', scope='operator')}")
    view = list_cashouts(second, "market", market_id)
    confirm(second, "Reverse 2 cashouts")
    expect(view.get_by_role("row", name=won["bet_id"])).to_contain_text("Reversed by desk and bob")
    assert client.wallet(won, 4) == 40


def test_it_adds_up_pages_waits_out_a_rate_limit_and_goes_on_after_a_reload(client, console):
    market_id = client.open_market()
    bets = [client.place(market_id) for _ in range(3)]
    for bet in bets:
        client.cash_out(bet)
    page, sent = console("operator"), []

    def limit_the_first_and_hang_the_last(route):
        sent.append(route.request.url)
        if len(sent) == 1:
            route.fulfill(status=429, headers={"Retry-After": "1"}, json={"reason": "rate_limited"})
        elif len(sent) != 3:
            route.continue_()

    def with_small_pages(route):
        route.continue_(url=route.request.url.replace("limit=500", "limit=2"))

    page.route("**/reversal?*", limit_the_first_and_hang_the_last)
    page.route("**/v1/cashouts?*", with_small_pages)
    view = list_cashouts(page, "market", market_id)
    expect(view.get_by_role("table", name="Totals")).to_contain_text("3€57.00€57.00€0.00")
    confirm(page, "Reverse 3 cashouts")
    expect(view.get_by_role("status")).to_have_text("Reversed 2 of 3. Keep this view open.")

    page.reload()
    view = list_cashouts(page, "market", market_id)
    confirm(page, "Reverse 1 cashout")
    expect(view.get_by_role("status")).to_have_text("Reversed 1 of 1.")
    assert [client.wallet(bet, 3) for bet in bets] == [0, 0, 0]


def test_a_mistake_gets_a_plain_message(client, console):
    page = console("operator")
    view = list_cashouts(page, "market", "never sent")
    expect(view).to_contain_text("Nothing has that id")

    page.get_by_label("From (your time)").fill("2020-01-02T15:00")
    page.get_by_label("Before (your time)").fill("2020-01-02T14:00")
    press(page, "List cashouts")
    expect(view).to_contain_text("The period must end after it starts")

    market_id = client.open_market()
    client.cash_out(client.place(market_id))
    page.get_by_label("Before (your time)").fill("2020-01-02T16:00")
    list_cashouts(page, "market", market_id)
    expect(view).to_contain_text("Found 0 cashouts")


def test_a_slower_trader_is_told_so_and_a_refusal_by_the_wallet_shows(client, console, wallet):
    bet = client.place(market_id := client.open_market())
    paid = client.cash_out(bet)
    client.wait_for("transfers", bet_id=bet["bet_id"], type="transfer.confirmed")
    wallet.script(bet, "refuse")
    page = console("operator")
    press(page, "Reversals")
    page.get_by_label("Bet id").fill(bet["bet_id"])
    press(page, "Find")
    press(page, f"Reverse {paid['idempotency_key']}")
    client.ask(messages.reversal(bet, paid["cashout"], actor="night-desk"))
    client.wait_for("transfers", bet_id=bet["bet_id"], type="transfer.refused")

    press(page, "Reverse €19.00")

    one_bet = panel(page, "Reverse a cashout")
    expect(one_bet).to_contain_text("Reversed by night-desk. The wallet refused")
    expect(one_bet.get_by_role("status")).to_have_text("That had already been done.")
    expect(list_cashouts(page, "market", market_id)).to_contain_text(
        "The wallet refused 1 reversal"
    )
