"""`WS /v1/stream`."""

import json
import time
from contextlib import ExitStack, suppress

from websockets.exceptions import ConnectionClosed

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.customer import (
    answered,
    bearer,
    close_code,
    frames_until,
    socket_to,
)
from tests.support.waiting import TIMEOUT_SECONDS


def test_the_accounts_events_arrive_as_they_are_on_kafka(customer, client):
    with customer.stream() as socket:
        bet = customer.place()
        answered(customer.take(customer.offer(bet)))
        frames = frames_until(socket, type="cashout.committed")
    assert [frame for frame in frames if "event_id" in frame] == client.events(bet, 2)


def test_a_browser_signs_in_with_its_first_frame(customer, gateway):
    with socket_to(gateway) as socket:
        socket.send(json.dumps({"type": "auth", "token": customer.token}))
        assert frames_until(socket, type="stream.ready") == [{"type": "stream.ready"}]
        frames_until(socket, type="bet.registered", bet_id=customer.place()["bet_id"])


def test_an_indicative_amount_follows_the_market(customer, client):
    market_id = client.open_market()
    bet = customer.place(market_id)
    with customer.stream() as socket:

        def shown():
            return frames_until(socket, type="bet.indicative", bet_id=bet["bet_id"])[-1]

        expect(shown()["indicative"], amount="19.00")
        client.publish(messages.market(market_id, "4.00"))
        moved = shown()
        expect(moved["indicative"], amount="9.50")
        expect(moved["legs"][0], current_odds="4.00")
        client.publish(messages.market(market_id, "4.00", source=market_id, name="Winner"))
        expect(shown()["legs"][0], market_name="Winner")
        client.publish(messages.heartbeat(market_id, "down"))
        expect(shown()["indicative"], amount=None, cause="market_suspended")
        client.publish(messages.market(market_id))
        expect(shown()["indicative"], amount="19.00")
        client.publish(messages.market(market_id, status="suspended"))
        expect(shown()["indicative"], amount=None, cause="market_suspended")


def test_no_frame_shows_another_accounts_bet(sign_in, client):
    owner, other = sign_in(), sign_in()
    market_id = client.open_market()
    with owner.stream() as owners, other.stream() as others:
        bet = owner.place(market_id)
        client.cash_out(bet, cashout_stake="4.00")
        frames_until(owners, type="bet.indicative", bet_version=2)
        own = other.place(market_id)
        frames = frames_until(others, type="bet.indicative", bet_id=own["bet_id"])
    assert set(column(frames, "bet_id")) - {None} == {own["bet_id"]}


def test_an_idle_socket_gets_a_heartbeat_and_a_nameless_one_is_closed(customer, gateway):
    with customer.stream() as idle, socket_to(gateway) as nameless:
        assert frames_until(idle, type="stream.heartbeat") == [{"type": "stream.heartbeat"}]
        assert close_code(nameless) == 4401


def test_a_first_frame_that_is_not_a_sign_in_closes_the_socket(gateway):
    for frame in ("hello", "[]", b"\xff"):
        with socket_to(gateway) as socket:
            socket.send(frame)
            assert close_code(socket) == 4401


def test_a_socket_closes_when_its_token_expires(sign_in):
    expires = int(time.time()) + 4
    with sign_in(exp=expires).stream() as socket:
        assert close_code(socket) == 4401
    assert time.time() >= expires - 0.1


def test_an_account_holds_at_most_twenty_sockets(customer, gateway):
    with ExitStack() as sockets:
        for _ in range(20):
            sockets.enter_context(customer.stream())
        with socket_to(gateway, additional_headers=bearer(customer.token)) as one_more:
            assert close_code(one_more) == 4429


def test_a_socket_that_never_reads_is_not_queued_for_and_slows_no_other(customer, client):
    # 12 MB, which is more than the buffers between the two ends hold.
    event = {"type": "test.filler", "account_id": customer.account_id, "padding": "x" * 16_000}
    sent, at_once, heard = 750, 50, []
    with customer.stream(compression=None, max_queue=1) as deaf, customer.stream() as keen:
        for start in range(0, sent, at_once):
            batch = [event | {"number": number} for number in range(start, start + at_once)]
            client.send_all(batch, topic="events", partition=0)
            heard += frames_until(keen, number=start + at_once - 1)

        kept = []
        with suppress(ConnectionClosed):
            while not kept or kept[-1]["type"] != "stream.resync":
                kept.append(json.loads(deaf.recv(TIMEOUT_SECONDS)))
                assert kept[-1].get("number") != sent - 1, "everything was kept for it"

    assert [frame["number"] for frame in heard if "number" in frame] == list(range(sent))
    assert kept[-1]["type"] == "stream.resync" or deaf.close_code == 1013
