"""axe on both pages, and the size of what a finger must hit."""

import pytest
from playwright.sync_api import expect

from tests.support import messages
from tests.support.documented import ROOT

AXE = ROOT / "node_modules/axe-core/axe.min.js"
SCREENS = {"phone": (375, 700, "dark"), "desktop": (1280, 800, "light")}

SERIOUS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`)"""
TOO_SMALL = """[...document.querySelectorAll("button, input, select")]
    .filter((control) => control.getBoundingClientRect().height < 44)
    .map((control) => control.outerHTML)"""


def faults(page, screen):
    width, height, scheme = SCREENS[screen]
    page.set_viewport_size({"width": width, "height": height})
    page.emulate_media(color_scheme=scheme)
    page.evaluate(AXE.read_text())
    too_wide = ["too wide"] if page.evaluate("document.documentElement.scrollWidth") > width else []
    return page.evaluate(SERIOUS) + page.evaluate(TOO_SMALL) + too_wide


def all_faults(page):
    return [f"{screen}: {fault}" for screen in SCREENS for fault in faults(page, screen)]


@pytest.fixture
def bet(customer, client):
    """One of three: it has a cashout and an order, another is settled, and the third is stopped."""
    client.ask(messages.settlement(customer.place(), "won", "40.00"))
    client.switch("bet", customer.place()["bet_id"], enabled=False, note="A long reason " * 9)
    bet = customer.place()
    client.cash_out(bet, cashout_stake="2.00")
    client.ask(messages.order(bet, ("4", "15")))
    return bet


def test_my_bets(customer, bet):
    card = customer.open(bet)
    card.type_stake("lots")
    card.button("Set up auto cashout").click()
    assert all_faults(card.page) == []
    card.ask(percent=100)
    assert all_faults(card.page) == []

    card.page.evaluate("document.querySelector('main').append(document.createElement('input'))")
    assert "label: <input>" in faults(card.page, "desktop"), "the check can fail"


def test_the_report(customer, client, console, bet):
    client.cash_out(won := customer.place(groups=["A group with a long name " * 9]))
    client.ask(messages.settlement(won, "won", "40.00"))
    page = console("finance")
    for by in ("day", "group"):
        page.get_by_label("Rows by").select_option(by)
        page.get_by_label("Another margin").fill("8")
        page.keyboard.press("Enter")
        expect(page.get_by_role("table", name=f"EUR by {by}")).to_contain_text("other margin")
        assert all_faults(page) == []


def test_the_console(customer, console, bet):
    page, found = console("support operator"), []
    searches = {"Support": "Account, bet, key", "Reversals": "Bet id"}
    for view in ("Support", "Controls", "Policies", "Exposure", "Reversals", "Finance"):
        page.get_by_role("button", name=view, exact=True).click()
        if view in searches:
            page.get_by_label(searches[view]).fill(bet["bet_id"])
            page.keyboard.press("Enter")
            expect(page.get_by_role("main")).to_contain_text("€3.80")
        expect(page.get_by_role("main")).not_to_contain_text("Loading")
        page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        found += [f"{view}, {fault}" for fault in all_faults(page)]
    assert found == []
