"""Whose page it is, and when it stops being live."""

import secrets

from playwright.sync_api import expect


def test_a_sign_in_or_a_sign_out_in_one_tab_signs_out_the_others(customer):
    bet = customer.place()
    first = customer.open(bet, name="Zoë <b>")
    expect(first.page.get_by_role("banner")).to_contain_text("Signed in as Zoë <b>")

    second, third = (customer.open(bet, sub="another").page for _ in range(2))

    expect(first.page.get_by_role("main")).to_contain_text("You are signed out")
    expect(first.page.get_by_role("article")).to_have_count(0)
    second.get_by_role("button", name="Sign out").click()
    for page in (second, third):
        expect(page.get_by_role("main")).to_contain_text("You are signed out")
        assert page.evaluate("sessionStorage.length") == 0


def test_when_the_token_expires_the_bets_are_hidden_and_there_is_a_link(customer):
    card = customer.open(customer.place(), lifetime_seconds=5)
    card.shows("€19.00")

    link = card.page.get_by_role("link", name="Sign in again")

    expect(link).to_have_attribute("href", "https://book.example/sign_in")
    expect(card.element).to_have_count(0)


def test_an_account_may_be_a_number(customer):
    customer.account_id = 2**60 + secrets.randbelow(2**50)
    card = customer.open(customer.place())

    card.shows("€19.00")
    expect(card.page.get_by_role("banner")).to_contain_text(f"Signed in as {customer.account_id}")


def test_a_cut_network_shows_doubt_before_any_heartbeat_is_missed(customer):
    card = customer.open(customer.place())
    card.shows("Indicative value€19.00")

    customer.profile.set_offline(True)

    card.until(lambda: not card.page.evaluate("navigator.onLine"), "the browser to be offline")
    assert "Reconnecting" in card.page.get_by_role("banner").inner_text()
    card.shows("Last indicative value")
