"""Auto cashouts."""

from playwright.sync_api import expect

from tests.browser.test_console import panel, press
from tests.support import messages


def test_a_ladder_typed_on_the_keyboard_partly_fills_and_keeps_its_fill_when_cancelled(customer):
    bet = customer.place()
    card = customer.open(bet)
    keyboard = card.page.keyboard

    card.button("Set up auto cashout").press("Enter")
    keyboard.type("4")
    keyboard.press("Tab")
    keyboard.type("9,5")
    card.button("Add a step").press("Enter")
    keyboard.type("7")
    keyboard.press("Tab")
    keyboard.type("20")
    card.button("Start auto cashout").press("Enter")
    expect(card.element.get_by_role("alert")).to_contain_text("Step 2: only €6.00")
    expect(card.element.get_by_role("textbox", name="Stake").last).to_be_focused()
    keyboard.press("ControlOrMeta+a")
    keyboard.type("6")
    card.button("Start auto cashout").press("Enter")
    card.shows("Working")

    customer.move_market(bet, odds="1.60")
    card.shows("Partially filled")
    card.shows("Filled €4.00 of stake for €9.50, at an average price of 2.375.")
    card.button("Cancel order").press("Enter")

    card.shows("Cancelled You cancelled it.")
    card.shows("at least €9.50: paid €9.50")
    expect(card.element.get_by_role("heading", name="Auto cashout")).to_be_focused()
    card.agrees_with_ledger(payments=["9.50"], remaining="6.00")


def test_a_cancel_in_the_delay_is_only_requested_and_loses_to_the_fill(customer):
    bet = customer.place_in_play()
    card = customer.open(bet)
    card.set_up_auto_cashout("4", "7")
    card.shows("Working A step is being confirmed.")

    card.button("Cancel order").click()
    card.shows("Cancel requested")
    customer.end_delay(bet)

    card.shows("Filled Every step was cashed out.")
    expect(card.element).not_to_contain_text("Cancelled")
    card.agrees_with_ledger(payments=["7.60"], remaining="6.00")


def test_an_order_that_a_settlement_ended_must_be_set_again_after_a_reopening(customer, client):
    bet = customer.place()
    card = customer.open(bet)
    card.set_up_auto_cashout("4", "15")
    card.shows("Working")
    client.ask(messages.settlement(bet, "lost"))
    card.shows("Cancelled This bet has been settled.")

    client.ask(messages.settlement(bet, "reopened", revision=2))

    card.shows("The bet has been reopened, so set it up again.")
    card.shows("Indicative value€19.00")
    card.hides("has been settled")


def test_an_order_that_can_never_fill_says_why(customer):
    bet = customer.place()
    card = customer.open(bet)
    card.set_up_auto_cashout("10", "900")
    card.shows("That is more than this bet can return.")
    card.set_up_auto_cashout("10", "30")
    card.shows("Working")

    customer.move_market(bet, result={"won": False})

    card.shows("Cancelled This bet can no longer win.")


def test_a_cashout_by_hand_warns_of_the_steps_that_will_not_fit(customer, client):
    bet = customer.place(stake="100.00")
    client.ask(messages.order(bet, ("30", "100"), ("30", "100"), ("40", "150")))
    card = customer.open(bet)

    card.ask(percent=50)
    card.shows("This leaves too little stake for step 2 of your auto cashout")
    card.confirm()

    steps = card.element.locator(".orders ol li")
    expect(steps.filter(has_text="too little stake is left")).to_have_count(2)
    expect(steps.first).not_to_contain_text("too little")


def test_a_stop_loss_is_set_on_a_phone_with_a_warning_and_fills_on_a_fall(customer):
    bet = customer.place()
    card = customer.open(bet)
    card.page.set_viewport_size({"width": 360, "height": 740})
    card.button("Set up auto cashout").click()
    card.hides("sudden fall")
    card.element.get_by_role("combobox", name="Cash out").select_option(
        "When the value falls (stop-loss)"
    )
    card.shows("A sudden fall, such as after a goal, can pass it by")
    for name, typed in (("Stake", "10"), ("If it falls to", "12"), ("But not below", "13")):
        card.element.get_by_role("textbox", name=name).fill(typed)
    card.button("Start auto cashout").click()
    expect(card.element.get_by_role("alert")).to_contain_text("cannot be above €12.00")
    card.element.get_by_role("textbox", name="But not below").fill("8")
    assert card.page.evaluate("document.documentElement.scrollWidth") == 360
    card.button("Start auto cashout").click()

    card.shows("Working")
    card.shows("Stop-loss: €10.00 of stake if it falls to €12.00, but not below €8.00")
    card.shows("can pass it by")
    customer.move_market(bet, odds="4.00")

    card.shows("but not below €8.00: paid €9.50")
    card.agrees_with_ledger(payments=["9.50"], remaining="0.00")


def test_the_console_excludes_an_account_and_shows_its_earlier_stop_loss(customer, client, console):
    bet = customer.place()
    client.ask(messages.order(bet, ("2.00", None, "4.00"), ("2.00", None, "1.00")))
    card = customer.open(bet)
    card.shows("€2.00 of stake if it falls to €4.00: paid €3.80")
    page = console("operator support")

    press(page, "Controls")
    stop = panel(page, "Stop cashout")
    stop.get_by_label("What").select_option("An account")
    stop.get_by_label("Name or id").fill(customer.account_id)
    press(stop, "Find")
    stop.get_by_label("Auto cashouts").select_option("Cancel them, and refuse new ones")
    press(stop, f"Stop cashout for {customer.account_id}")

    row = panel(page, "Switched off").get_by_role("row", name=customer.account_id)
    expect(row).to_contain_text("Cancelled")
    card.shows("Cancelled It ended when cashout was switched off for this bet.")

    press(page, "Support")
    page.get_by_label("Account, bet, key or correlation id").fill(bet["bet_id"])
    press(page, "Search")
    panel(page, "Timeline").get_by_text("The prices behind it").click()
    expect(page.get_by_text("A stop-loss at €4.00 or less.")).to_be_visible()
