"""Auto cashouts, and the wallet."""

from playwright.sync_api import expect

from tests.support.wallet import FakeWallet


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
    keyboard.type("30")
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
    expect(card.element).not_to_contain_text("wallet")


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


def test_a_cashout_is_in_the_wallet_only_once_the_wallet_says_so(customer, engine):
    bet = customer.place()
    with FakeWallet() as wallet:
        wallet.script(bet, "pending")
        (notifier,) = engine.start("notifier", wallet_recheck_seconds=1, **wallet.settings)
        card = customer.open(bet)
        card.ask()
        card.confirm()
        card.shows("Cashed out €19.00")
        (event_id,) = card.until(
            lambda: [key for key, status in wallet.statuses.copy().items() if status == "pending"],
            "the transfer",
        )
        card.page.reload()
        card.shows("On its way to your wallet")
        expect(card.element).not_to_contain_text("in your wallet")

        wallet.apply(event_id)

        card.shows("€19.00 is in your wallet")
        notifier.stop()
    assert wallet.balances[customer.account_id] == 19
