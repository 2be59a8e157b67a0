"""What the page shows, and how it is operated."""

from playwright.sync_api import expect

from tests.support import messages


def test_markup_in_an_id_is_shown_as_text(customer, client):
    markup = "<img src=x onerror=alert(1)></b>/?#%&amp;" + messages.new_id("")
    selections = [{"selection_id": markup, "odds": "2.00"}]
    client.publish(messages.market(markup, selections=selections))
    legs = [messages.leg(markup, selection_id=markup)]
    card = customer.open(customer.place(markup, bet_id=markup, legs=legs))

    card.ask()
    card.confirm()

    card.shows("Cashed out €19.00")
    assert card.element.inner_text().count(markup) == 3
    expect(card.page.get_by_role("main").locator("img")).to_have_count(0)
    card.agrees_with_ledger(payments=["19.00"], remaining="0.00")


def test_a_boosted_bet_shows_both_odds_and_is_worth_the_lower(customer, client):
    market_id = client.open_market()
    legs = [messages.leg(market_id, "3.00", base_odds="2.00")]
    card = customer.open(customer.place(market_id, legs=legs))
    card.shows("Boosted from 2.00, which cashout is priced onOdds taken 3.00")
    card.shows("Indicative value€9.50")


def test_the_keyboard_is_enough_and_prices_are_not_announced(customer):
    bet = customer.place()
    card = customer.open(bet)
    keyboard, announced = card.page.keyboard, card.element.get_by_role("status")
    card.shows("Indicative value€19.00")

    for key in [*["Tab"] * 4, *["PageDown"] * 5, "Tab", "Tab", "End", "Tab"]:
        keyboard.press(key)
    customer.move_market(bet, odds="4.00")
    customer.place()
    card.shows("Indicative value€9.50")
    expect(card.page.get_by_role("article")).to_have_count(2)
    expect(card.button("Cash out")).to_be_focused()
    expect(announced).to_be_empty()

    keyboard.press("Enter")
    expect(announced).to_contain_text("Offer: €4.75")
    # The policy chosen above takes any price, so this one is paid in place of the offer.
    customer.move_market(bet, odds="5.00")
    keyboard.press("Enter")

    expect(announced).to_contain_text("Cashed out €3.80")
    expect(card.button("Cash out")).to_be_focused()
    card.agrees_with_ledger(payments=["3.80"], remaining="5.00")


def test_a_bet_with_no_offer_keeps_its_button_and_says_why(customer):
    card = customer.open(customer.place(eligible=False))

    expect(card.button("Cash out")).to_be_disabled()
    expect(card.button("Cash out")).to_have_accessible_description(
        "This kind of bet cannot be cashed out."
    )


def test_an_amount_too_large_for_a_float_is_shown_exactly(customer):
    card = customer.open(customer.place(stake="90071992547409.93"))

    card.ask()

    card.shows("Confirm €171,136,785,840,078.86")


def test_an_expired_token_leaves_the_address_bar_and_says_to_sign_in(customer):
    page = customer.profile.new_page()

    page.goto(customer.link(lifetime_seconds=-3600))

    expect(page.get_by_role("main")).to_contain_text("You are signed out")
    assert page.url == customer.url
