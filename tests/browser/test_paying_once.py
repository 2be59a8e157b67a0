"""Whatever the customer or the network does, the screen ends equal to the ledger.

Each bet is 10.00 and fetches 19.00, so half of it fetches 9.50.
"""

import pytest
from playwright.sync_api import expect

from tests.browser.network import Cashouts, Stream
from tests.support import messages

HALF_PAID_ONCE = {"payments": ["9.50"], "remaining": "5.00"}
NOTHING_PAID = {"payments": [], "remaining": "10.00"}


def test_a_double_click_pays_once(customer):
    cashouts = Cashouts(customer.profile)
    card = customer.open(customer.place())
    card.ask(percent=50)

    card.button("Confirm").dblclick()

    card.shows("Cashed out €9.50")
    card.agrees_with_ledger(**HALF_PAID_ONCE)
    assert len(set(cashouts.keys_sent)) == 1


def test_two_taps_before_the_screen_is_redrawn_pay_once(customer):
    cashouts = Cashouts(customer.profile)
    card = customer.open(customer.place())
    card.ask(percent=50)

    card.button("Confirm").evaluate("button => { button.click(); button.click(); }")

    card.shows("Cashed out €9.50")
    card.agrees_with_ledger(**HALF_PAID_ONCE)
    assert len(set(cashouts.keys_sent)) == 1


def test_a_slow_double_click_does_not_take_an_unread_offer(customer):
    card = customer.open(customer.place())
    card.ask()

    card.button("Confirm").dispatch_event("click", {"detail": 2})
    card.button("Cancel").click()

    expect(card.button("Cash out")).to_be_enabled()
    card.agrees_with_ledger(**NOTHING_PAID)


def test_a_lost_response_is_unknown_until_the_server_says(customer):
    cashouts = Cashouts(customer.profile, losing="responses")
    Stream(customer.profile, holding=True)
    card = customer.open(customer.place())
    card.ask(percent=50)

    card.confirm()
    card.shows("Outcome not known yet")
    card.until(lambda: "committed" in card.operations().values(), "the payment")
    cashouts.losing = None

    card.shows("Cashed out €9.50")
    card.agrees_with_ledger(**HALF_PAID_ONCE)
    assert set(cashouts.keys_sent) == set(card.operations())


def test_a_reload_resends_a_lost_request_under_the_same_key(customer):
    cashouts = Cashouts(customer.profile, losing="requests")
    card = customer.open(customer.place())
    card.ask(percent=50)
    card.confirm()
    card.until(lambda: cashouts.keys_sent, "the request")
    card.page.goto("about:blank")
    assert card.operations() == {}

    cashouts.losing = None
    card.page.goto(customer.url)

    card.shows("Cashed out €9.50")
    card.agrees_with_ledger(**HALF_PAID_ONCE)
    assert card.operations() == {cashouts.keys_sent[0]: "committed"}


@pytest.mark.parametrize("interruption", ["reload", "closed tab"])
def test_a_cashout_in_mid_confirm_is_restored(customer, interruption):
    bet = customer.place_in_play()
    card = customer.open(bet)
    card.ask(percent=50)
    card.confirm()
    [key] = card.until(card.operations, "the delay to begin")

    if interruption == "reload":
        card.page.reload()
    else:
        card.page.close()
        card = customer.open(bet)

    card.shows("Confirming €9.50")
    expect(card.button("Confirming")).to_be_disabled()
    customer.end_delay(bet)
    card.shows("Cashed out €9.50")
    card.agrees_with_ledger(**HALF_PAID_ONCE)
    assert card.operations() == {key: "committed"}


def test_two_tabs_that_each_confirm_an_offer_pay_once(customer):
    # Without push, the second tab still believes in its offer.
    Stream(customer.profile, holding=True)
    bet = customer.place()
    first, second = customer.open(bet), customer.open(bet)
    first.ask(percent=50)
    second.ask(percent=50)

    first.confirm()
    first.shows("Cashed out €9.50")
    second.confirm()

    second.shows("This bet changed after the offer was made")
    first.agrees_with_ledger(**HALF_PAID_ONCE)
    second.agrees_with_ledger(**HALF_PAID_ONCE)


def test_missed_and_reordered_events_leave_the_screen_right(customer, client):
    stream = Stream(customer.profile)
    bet = customer.place()
    card = customer.open(bet)
    banner = card.page.get_by_role("banner")

    stream.drop()
    expect(card.page.get_by_role("main")).to_contain_text("Reconnecting, checking your bets")
    client.cash_out(bet, cashout_stake="5.00")
    stream.holding = True
    stream.restore()
    expect(banner).to_contain_text("Live")
    card.agrees_with_ledger(**HALF_PAID_ONCE)

    for revision, outcome in enumerate(["lost", "reopened", "lost"], start=1):
        client.ask(messages.settlement(bet, outcome, revision=revision))
    card.until(lambda: stream.held and stream.held[-1]["bet_version"] == 5, "the events")
    lost, reopened, lost_again = stream.held[-3:]
    later_bet = customer.place()
    card.until(lambda: stream.held[-1]["bet_id"] == later_bet["bet_id"], "the later bet")
    stream.deliver(lost_again, lost, reopened, reopened, stream.held[-1])

    # Once the later bet is there, the page has read every frame before it.
    expect(card.page.get_by_role("article")).to_have_count(2)
    card.shows("This bet has been settled")
    card.agrees_with_ledger(**HALF_PAID_ONCE)


def test_an_expired_offer_cannot_be_confirmed_and_says_what_moved(customer, client):
    bet = customer.place(client.open_market(), client.open_market("4.00"))
    moved, still = (leg["market_id"] for leg in bet["legs"])
    card = customer.open(bet)
    card.ask()
    expect(card.element.get_by_role("timer")).to_contain_text("s left")
    customer.move_market(bet, odds="2.50")

    card.shows("Offer expired")
    card.shows(f"({moved}) moved from 2.00 to 2.50")
    expect(card.element).not_to_contain_text(f"({still}) moved")
    expect(card.button("Confirm €18.05")).to_be_disabled()
    card.button("Confirm").click(force=True)
    card.button("New quote").click()
    card.button("Confirm €14.44").click()

    card.shows("Cashed out €14.44")
    card.agrees_with_ledger(payments=["14.44"], remaining="0.00")
    assert len(card.operations()) == 1


def test_a_suspension_in_the_delay_pays_nothing_and_says_why(customer):
    bet = customer.place_in_play()
    card = customer.open(bet)
    card.ask()
    card.confirm()
    card.until(card.operations, "the delay to begin")

    customer.end_delay(bet, status="suspended")

    card.shows("Not cashed out")
    card.shows("Betting has been suspended")
    expect(card.button("Cash out")).to_be_disabled()

    customer.move_market(bet, delay_seconds=1)

    card.shows("Not cashed out Cashout was paused at that moment")
    expect(card.element.locator(".notice.bad")).to_have_count(0)
    card.agrees_with_ledger(**NOTHING_PAID)
