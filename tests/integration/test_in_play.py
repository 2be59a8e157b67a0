"""The delay. A cashout stays pending until its market is updated, so each test sets the pace."""

from datetime import datetime, timedelta

import asyncpg
import pytest

from tests.support.checks import column, expect
from tests.support.engine import frozen
from tests.support.feed import LiveMarket
from tests.support.in_play import PendingCashout
from tests.support.messages import cashout, settlement
from tests.support.waiting import until_past


def test_a_cashout_in_play_is_paid_after_the_longest_delay(client):
    with LiveMarket(client, delay_seconds=0.2) as quick, LiveMarket(client) as slow:
        bet = client.place(quick.market_id, slow.market_id, client.open_market())
        offer = expect(client.offer(bet), delay_seconds=1, amount="68.59")
        sent = client.send(cashout(offer))
        due_at = datetime.fromisoformat(expect(client.answer(sent), status="pending")["due_at"])
        paid = expect(client.final_answer(sent), status="committed", replayed=False)["cashout"]
    _, pending, committed = client.events(bet, 3)
    expect(pending, type="cashout.pending", wallet_delta="0.00")
    expect(committed, type="cashout.committed", wallet_delta="68.59")
    assert due_at - datetime.fromisoformat(pending["occurred_at"]) == timedelta(seconds=1)
    assert datetime.fromisoformat(paid["committed_at"]) >= due_at


def test_tapping_again_during_the_delay_pays_once(client):
    tap = PendingCashout(client)
    expect(client.ask(tap.command), status="pending", due_at=tap.due_at)
    expect(client.ask(cashout(tap.offer)), status="rejected", reason="lock_conflict")
    expect(client.ask(tap.command | {"accept": "any"}), reason="idempotency_key_reused")
    expect(client.quote(tap.bet), reason="lock_conflict")
    paid = expect(tap.finish(), status="committed")["cashout"]
    expect(client.ask(tap.command), status="committed", replayed=True, cashout=paid)
    expect(client.ask(cashout(tap.offer)), reason="already_cashed_out", cashout=paid)
    assert client.wallet(tap.bet, 3) == 19


async def test_a_due_cashout_does_not_wait_for_another_whose_bet_is_locked(engine, client):
    held = PendingCashout(client)
    free = PendingCashout(client, held.market_id, feed={"as_of": held.opened_at})
    other_replica = await asyncpg.connect(engine.database_url)
    try:
        lock = "SELECT pg_advisory_lock(hashtextextended($1, 0))"
        await other_replica.execute(lock, held.bet["bet_id"])
        expect(free.finish(), status="committed")
        assert not client.records("events", bet_id=held.bet["bet_id"], type="cashout.committed")
    finally:
        await other_replica.close()
    expect(held.finish(), status="committed")


def test_a_goal_in_the_delay_refuses_the_cashout_and_frees_the_bet(client):
    tap = PendingCashout(client)
    expect(
        tap.finish(odds="8.00"), status="rejected", reason="price_changed", current_amount="4.75"
    )
    expect(client.events(tap.bet, 3)[-1], type="cashout.rejected", wallet_delta="0.00")
    expect(client.ask(tap.command), reason="price_changed", replayed=True)
    expect(client.offer(tap.bet), amount="4.75")


@pytest.mark.parametrize(
    ("terms", "odds", "paid"),
    [
        ({}, "1.60", "19.00"),
        ({"accept": "higher"}, "1.60", "23.75"),
        ({"accept": "any"}, 8, "4.75"),
    ],
)
def test_the_policy_applies_to_the_price_after_the_delay(client, terms, odds, paid):
    answer = PendingCashout(client, **terms).finish(odds=odds)
    expect(expect(answer, status="committed")["cashout"], amount=paid)


def test_a_goal_refuses_it_although_market_intake_lags(engine, client):
    tap, due_later = PendingCashout(client), PendingCashout(client)
    until_past(due_later.due_at)
    client.publish(due_later.update())
    with engine.intake_counted_as_fresh():
        with frozen(engine.replica("quote")):
            client.send(tap.update_in_delay(odds="8.00"))
            expect(client.final_answer(due_later.sent), status="committed")
            expect(client.ask(tap.command), status="pending")
        expect(tap.finish(odds="8.00"), status="rejected", reason="price_changed")


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
def test_a_suspension_lifted_within_one_batch_still_refuses_it(client, order):
    tap = PendingCashout(client)
    client.publish(*[tap.update_in_delay(status="suspended"), tap.update_in_delay()][::order])
    expect(tap.finish(), status="rejected", reason="offer_unavailable", cause="market_suspended")


def test_a_suspension_before_the_tap_does_not(client):
    market_id = client.open_market(status="suspended", delay_seconds=5)
    expect(PendingCashout(client, market_id).finish(), status="committed")


def test_a_leg_decided_in_the_delay_refuses_it(client):
    answer = PendingCashout(client).finish(status="closed", result={"won": False})
    expect(answer, status="rejected", reason="offer_unavailable", cause="bet_lost")


def test_a_settlement_refuses_a_pending_cashout_at_once(client):
    tap = PendingCashout(client, delay_seconds=600)
    expect(client.ask(settlement(tap.bet, "won", "40.00")), status="applied", payout="40.00")
    expect(client.final_answer(tap.sent), status="rejected", reason="bet_settled")
    types = column(client.events(tap.bet, 4), "type")
    assert types == ["bet.registered", "cashout.pending", "cashout.rejected", "bet.settled"]
    assert client.wallet(tap.bet, 4) == 40
