"""An account with more legs than its share of the gateway is slowed, and still served."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.support import messages
from tests.support.customer import answered, refused
from tests.support.waiting import TIMEOUT_SECONDS, eventually


def place_heavy_bets(client, customer, count):
    markets = [messages.market(odds="1.10") for _ in range(50)]
    client.publish(*markets)
    market_ids = [market["market_id"] for market in markets]
    bets = [
        messages.bet(*market_ids, odds="1.10", account_id=customer.account_id) for _ in range(count)
    ]
    for sent in client.send_all(bets):
        client.answer(sent)
    return {bet["bet_id"] for bet in bets}


def test_its_second_list_is_refused_while_the_first_is_slowed(client, sign_in):
    heavy, other = sign_in(), sign_in()
    bet_ids = place_heavy_bets(client, heavy, 160)

    def refusal():
        response = heavy.get("/v1/bets", limit=1, state="settled")
        return response.status_code != 200 and [response]

    with ThreadPoolExecutor(1) as thread:
        listing = thread.submit(heavy.get, "/v1/bets", limit=200)
        refused(*eventually(refusal, "a refusal"), 429, "rate_limited")
        answered(other.get("/v1/bets"), bets=[])
    assert {bet["bet_id"] for bet in answered(listing.result())["bets"]} == bet_ids
    answered(heavy.get("/v1/bets", limit=1))


def test_its_bets_take_turns_on_the_socket_and_none_is_left_out(client, customer):
    unseen = place_heavy_bets(client, customer, 45)
    with customer.stream() as socket:
        while unseen:
            frame = json.loads(socket.recv(TIMEOUT_SECONDS))
            assert frame["type"] != "stream.heartbeat", f"{len(unseen)} bets were never priced"
            if frame["type"] == "bet.indicative":
                unseen.discard(frame["bet_id"])
