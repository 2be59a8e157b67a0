"""What happens as time runs out, on an engine whose limits are a few seconds."""

from datetime import datetime

import pytest

from tests.support.checks import expect
from tests.support.engine import running_engine
from tests.support.feed import LiveMarket
from tests.support.in_play import PendingCashout
from tests.support.messages import cashout, market, settlement, timestamp
from tests.support.waiting import until_past


@pytest.fixture(scope="module")
def engine(servers, tmp_path_factory):
    limits = {"quote_ttl_seconds": 3, "max_live_price_age_seconds": 4}
    with running_engine(servers, tmp_path_factory.mktemp("hasty"), **limits) as hasty:
        yield hasty


def test_an_offer_expires_but_its_answer_and_its_delay_do_not(client):
    market_id = client.open_market()
    paid = cashout(client.offer(client.place(market_id)))
    expect(client.ask(paid), status="committed")
    changed, unchanged = (client.offer(client.place(market_id)) for _ in range(2))
    client.ask(settlement(changed, "reopened"))
    client.publish(market(market_id, status="suspended"))
    delayed = PendingCashout(client, delay_seconds=3)
    until_past(delayed.offer["expires_at"])

    expect(delayed.finish(), status="committed")
    expect(client.ask(cashout(unchanged)), status="rejected", reason="quote_expired")
    expect(client.ask(cashout(changed)), status="rejected", reason="bet_changed")
    expect(client.ask(paid), status="committed", replayed=True)


def test_a_dead_feed_refuses_a_pending_cashout_even_if_its_clock_ran_ahead(client):
    for tap in [PendingCashout(client), PendingCashout(client, feed={"as_of": timestamp(3600)})]:
        answer = client.final_answer(tap.sent)
        expect(answer, status="rejected", reason="offer_unavailable", cause="price_stale")
        expect(client.quote(tap.bet), cause="price_stale")


def test_a_pending_cashout_survives_a_restart_of_commit(engine, client):
    tap = PendingCashout(client, delay_seconds=2)
    assert engine.replica("commit").stop() == 0
    with LiveMarket(client, market_id=tap.market_id):
        engine.replica("commit").start()
        paid = expect(client.final_answer(tap.sent), status="committed")["cashout"]
    assert datetime.fromisoformat(paid["committed_at"]) >= datetime.fromisoformat(tap.due_at)
    assert client.wallet(tap.bet, 3) == 19
