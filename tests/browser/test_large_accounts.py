"""An account with hundreds of bets."""

import re

from playwright.sync_api import expect

from tests.browser.customer import Card
from tests.support import messages

WATCH_CHANGES = """() => {
    window.changed = new Set();
    new MutationObserver((changes) => changes.forEach(({ target }) => {
        const card = (target.closest ? target : target.parentElement)?.closest("article");
        if (card) window.changed.add(card.querySelector("h2 .hint").textContent);
    })).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""


def test_open_bets_come_first_and_any_bet_can_be_found(customer, client):
    named = client.open_market(event_name="Atlético v Fenwick", name="Winner")
    oldest, other = customer.place(named), customer.place()
    customer.place_many(60, client.open_market(), settled=True)
    card = customer.open(oldest)
    page, cards = card.page, card.page.get_by_role("article")
    page.set_viewport_size({"width": 375, "height": 700})

    expect(page.get_by_role("navigation")).to_contain_text("1 to 20 of 62")
    expect(cards.nth(0)).to_contain_text(other["bet_id"])
    expect(cards.nth(1)).to_contain_text("Atlético v Fenwick · Winner")
    expect(cards.nth(2).get_by_role("button")).to_have_count(0)
    assert cards.nth(2).bounding_box()["height"] < 200

    page.evaluate(WATCH_CHANGES)
    customer.move_market(oldest, odds="4.00")
    card.shows("Indicative value€9.50")
    assert page.evaluate("[...window.changed]") == [oldest["bet_id"]]

    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("navigation")).to_contain_text("21 to 40 of 62")
    page.get_by_label("Show").select_option("Open")
    expect(cards).to_have_count(2)
    page.get_by_role("searchbox").fill("fenw atletico")
    expect(cards).to_have_count(1)
    card.ask()
    card.confirm()
    card.shows("Cashed out €9.50")


def test_225_open_bets_load_in_a_few_requests_and_the_oldest_is_live(customer, client):
    market_id = client.open_market()
    bets = customer.place_many(225, market_id)
    requests = []
    customer.profile.on("request", lambda request: requests.append(request.url))
    newest = customer.open(bets[-1])
    client.publish(messages.market(market_id, "2.50"))
    newest.shows("Indicative value€15.20")
    assert [url for url in requests if re.search("/v1/bets/", url)] == []
    assert len([url for url in requests if "/v1/bets?" in url]) <= 6

    newest.page.get_by_role("searchbox").fill(bets[0]["bet_id"])
    client.publish(messages.market(market_id, "4.00"))

    # A reconciliation would also bring the price, but only after 30 seconds.
    oldest = Card(customer.engine, newest.page, bets[0])
    oldest.shows("Indicative value€9.50")
    assert len([url for url in requests if "/v1/bets?" in url]) <= 6
