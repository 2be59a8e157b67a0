"""What the page says of the wallet, which may lag and may refuse."""

import signal

from playwright.sync_api import expect

from tests.support import messages


def test_a_cashout_is_on_its_way_until_the_wallet_says_that_it_has_it(customer, engine, wallet):
    bet, notifier = customer.place(), engine.replica("notifier")
    wallet.script(bet, "pending")
    card = customer.open(bet)
    card.ask()
    notifier.send_signal(signal.SIGSTOP)
    try:
        card.confirm()
        card.shows("On its way to your wallet")
    finally:
        notifier.send_signal(signal.SIGCONT)
    event_id = engine.client.events(bet, 2)[-1]["event_id"]
    card.until(lambda: wallet.statuses.get(event_id) == "pending", "the transfer")
    card.page.reload()
    card.shows("On its way to your wallet")
    card.hides("in your wallet")

    wallet.apply(event_id)

    card.shows("€19.00 is in your wallet")
    assert wallet.balances[customer.account_id] == 19


def test_a_payment_behind_a_refused_take_back_is_said_to_be_held(customer, client, wallet):
    bet = customer.place()
    wallet.script(bet, None, "refuse")
    card = customer.open(bet)
    client.ask(messages.settlement(bet, "won", "40.00"))
    client.ask(messages.settlement(bet, "reopened", revision=2))
    card.shows("Your wallet refused a correction")

    card.ask()
    card.confirm()

    card.shows("A payment of €19.00 is held")
    card.hides("being corrected")
    link = card.element.get_by_role("link", name="Contact support")
    expect(link).to_have_attribute("href", "https://book.example/support")
