"""The page says what is true, and stops saying what no longer is."""

import pytest
from playwright.sync_api import expect

from tests.browser.network import Stream
from tests.support import messages


def test_a_suspension_disables_confirm_and_another_tabs_cashout_ends_the_offer(customer, client):
    bet = customer.place()
    card = customer.open(bet)
    card.ask()

    customer.move_market(bet, status="suspended")
    card.shows("Betting has been suspended")
    card.shows("Offer: €19.00")
    expect(card.button("Confirm")).to_be_disabled()

    customer.move_market(bet)
    client.cash_out(bet)
    card.shows("already cashed out")
    card.hides("Offer")
    expect(card.button("Confirm")).to_have_count(0)


@pytest.mark.parametrize("pause", ["suspension", "kill switch"])
def test_a_refusal_goes_when_its_cause_does(customer, client, pause):
    def set_open(is_open):
        if pause == "suspension":
            customer.move_market(bet, status="open" if is_open else "suspended")
        else:
            client.switch("account", customer.account_id, enabled=is_open)

    stream, bet = Stream(customer.profile), customer.place()
    card = customer.open(bet)
    stream.holding = True  # The page has not heard of the pause when the customer asks.
    set_open(False)
    card.button("Cash out").click()
    card.shows("No offer")
    stream.holding = False
    card.page.evaluate("dispatchEvent(new Event('online'))")
    expect(card.element.locator(".notice.bad")).to_be_visible()

    set_open(True)

    card.hides("No offer")
    expect(card.button("Cash out")).to_be_enabled()


def test_an_expired_offer_makes_no_claim_about_odds_that_the_feed_does_not_send(customer, client):
    def chance(probability):
        return [{"selection_id": "home", "probability": probability}]

    bet = customer.place(client.open_market(selections=chance("0.5")))
    card = customer.open(bet)
    card.ask()
    customer.move_market(bet, selections=chance("0.3"))

    card.shows("Offer expired")
    card.shows("Indicative value€11.40")
    card.hides("odds are")


def test_a_fall_in_play_names_the_new_amount(customer):
    bet = customer.place_in_play()
    card = customer.open(bet)
    card.ask()
    card.confirm()
    card.until(card.operations, "the delay to begin")

    customer.end_delay(bet, odds="4.00")

    card.shows("The price fell before we could confirm. It fell to €9.50.")


def test_a_stake_can_be_typed_in_any_form_with_one_meaning(customer):
    card = customer.open(customer.place(currency="GBP", stake="2000.00"))
    for typed, shown in {
        "1 000,50": "£1,000.50 of £2,000.00",
        "500 GBP": "£500.00 of",
        "£1,900.00": "£1,900.00 of",
        "1.000": "could mean about 1 or 1000",
        "4.505": "at most 2 decimal places",
        "lots": "must be a number of GBP",
        "0.50": "must be at least £1.00",
        "1999.50": "must leave at least £1.00",
    }.items():
        card.type_stake(typed)
        card.shows(shown)
    expect(card.button("Cash out")).to_be_disabled()

    card.type_stake("1,000.50")
    card.ask()
    card.shows("For £1,000.50 of your stake")
    card.set_up_auto_cashout("1 000,50", "£3,900.00")
    card.shows("£1,000.50 of stake for at least £3,900.00")


def test_every_kind_of_leg_and_result_is_named(customer, client):
    def decided(**result):
        return messages.leg(client.open_market(result=result))

    runner = [{"selection_id": "home", "odds": "2.00", "name": "Blue Heron"}]
    deduction = {"at": messages.timestamp(-60), "fraction": "0.25"}
    win = client.open_market(selections=runner, name="Winner", deductions=[deduction])
    place = messages.leg(client.open_market(selections=runner, name="Top 3"))
    legs = [messages.leg(win, place=place)]
    each_way = customer.place("-", legs=legs, each_way=True, placed_at=messages.timestamp(-600))
    legs = [
        decided(won=False, void_factor="0.5"),
        decided(won=True, void_factor="0.5"),
        decided(won=True, dead_heat_factor="0.5"),
        messages.leg(win, "SP", banker=True),
    ]
    system = customer.place("-", legs=legs, system=[2], free_bet=True)

    card = customer.open(each_way)
    for words in ("Single, each way", "Blue Heron Winner 25% deduction", "to be placed Top 3"):
        card.shows(words)
    card = customer.open(system)
    for words in ("2 of 3, free bet", "Half lost", "Half won", "Dead heat", "Banker", "SP"):
        card.shows(words)


def test_a_line_says_what_the_sportsbook_changed(customer, client):
    bet = customer.place()
    card = customer.open(bet)
    card.ask(percent=50)
    card.confirm()
    card.shows("Cashed out €9.50")

    client.ask(messages.reversal(bet, client.events(bet, 2)[-1]["cashout"], note="staff only"))
    card.shows("We reversed a cashout of €9.50")
    card.hides("Cashed out €9.50")
    client.ask(messages.amendment(bet, bet["legs"][0] | {"odds": "3.00"}))
    card.shows("We amended this bet.")
    client.ask(messages.settlement(bet, "lost"))
    card.shows("This bet has been settled")
    card.hides("again")
    client.ask(messages.settlement(bet, "void", revision=2))

    card.page.reload()
    card.shows("We settled this bet again.")
    card.hides("staff only")
