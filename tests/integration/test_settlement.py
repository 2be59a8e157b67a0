"""Registering a bet, and settling what is left of it."""

import json

import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import cashout, leg, settlement


def test_registering_again_is_a_replay_and_other_content_is_a_conflict(client):
    bet = messages.bet()
    market_id = bet["legs"][0]["market_id"]
    rewritten = bet | {"stake": 10, "currency": "eur", "legs": [leg(market_id, 4)]}
    first, again = map(client.answer, client.send_all([bet, rewritten]))
    expect(first, type="bet.result", command="bet.register", status="applied", replayed=False)
    expect(again, status="applied", replayed=True)
    for other in ({"stake": "10.01"}, {"account_id": "x"}, {"legs": [leg(market_id, "4.01")]}):
        expect(client.ask(bet | other), status="rejected", reason="bet_conflict")
    client.ask(settlement(bet, "void"))
    expect(client.ask(bet), status="applied", replayed=True)
    assert column(client.events(bet, 2), "wallet_delta") == ["0.00", "10.00"]


@pytest.mark.parametrize(
    ("outcome", "full_return", "payout"),
    [
        ("won", "40.00", "24.00"),
        ("won", "33.33", "19.99"),
        ("lost", None, "0.00"),
        ("void", None, "6.00"),
        ("void", "5.00", "3.00"),
    ],
)
def test_after_a_partial_only_the_remaining_stake_is_settled(client, outcome, full_return, payout):
    bet = client.place()
    client.cash_out(bet, cashout_stake="4.00")
    answer = client.ask(settlement(bet, outcome, full_return))
    expect(answer, command="bet.settle", status="applied", revision=1, payout=payout)
    event = expect(client.events(bet, 3)[-1], type="bet.settled", wallet_delta=payout)
    expect(event["bet"], state="settled", cashout_paid="7.60", settlement_paid=payout)


def test_a_higher_revision_posts_the_difference(client):
    bet = client.place()
    client.send_all(
        [
            settlement(bet, "won", "40.00"),
            settlement(bet, "won", "25.00", revision=5),
            settlement(bet, "lost", revision=6),
            settlement(bet, "void", revision=9),
        ]
    )
    deltas = column(client.events(bet, 5), "wallet_delta")
    assert deltas == ["0.00", "40.00", "-15.00", "-25.00", "10.00"]


def test_an_old_revision_is_a_replay_a_conflict_or_superseded_and_moves_nothing(client):
    bet = client.place()
    won = settlement(bet, "won", "40.00")
    client.ask(won)
    client.ask(settlement(bet, "lost", revision=3))
    expect(client.ask(won | {"full_return": 40}), status="applied", replayed=True, payout="40.00")
    expect(client.ask(won | {"full_return": 41}), status="rejected", reason="revision_conflict")
    expect(client.ask(won | {"revision": 2}), status="rejected", reason="revision_superseded")
    client.ask(settlement(bet, "void", revision=4))
    assert column(client.events(bet, 4), "wallet_delta") == ["0.00", "40.00", "-40.00", "10.00"]


def test_won_reopened_and_cashed_out_pays_the_cashout_alone(client):
    bet = client.place()
    earlier_offer = client.offer(bet)
    client.ask(settlement(bet, "won", "40.00"))
    expect(client.ask(settlement(bet, "reopened", revision=2)), status="applied", payout="0.00")
    expect(client.ask(cashout(earlier_offer)), reason="bet_changed")
    client.cash_out(bet)
    reopened = expect(client.events(bet, 4)[2], type="bet.reopened", wallet_delta="-40.00")
    expect(reopened["bet"], state="open")
    assert client.wallet(bet, 4) == 19


def test_a_fully_cashed_bet_records_a_settlement_and_stays_cashed_out(client):
    bet = client.place()
    client.cash_out(bet)
    expect(client.ask(settlement(bet, "won", "40.00")), status="applied", payout="0.00")
    expect(client.events(bet, 3)[-1]["bet"], state="cashed_out")
    assert client.wallet(bet, 3) == 19


@pytest.mark.parametrize("together", [True, False], ids=["one batch", "two batches"])
def test_a_settlement_ahead_of_its_bet_is_applied_as_the_bet_registers(client, together):
    bet = messages.bet()
    won = settlement(bet, "won", "40.00")
    if together:
        early, _ = client.send_all([won, bet])
    else:
        early = client.send(won)
        expect(client.answer(early), status="pending")
        client.send(bet)
    expect(client.final_answer(early), status="applied", payout="40.00")
    assert column(client.events(bet, 2), "type") == ["bet.registered", "bet.settled"]
    expect(client.ask(won), status="applied", replayed=True)


def test_of_several_early_settlements_each_is_answered_and_the_highest_stands(client):
    bet = messages.bet()
    early = client.send_all(
        [settlement(bet, "void", revision=2), settlement(bet, "won", "40.00", revision=1)]
    )
    client.answer(early[-1])
    client.send(bet)
    expect(client.final_answer(early[0]), status="applied", payout="10.00")
    client.final_answer(early[1])
    last = client.send(settlement(bet, "lost", revision=3))
    expect(
        client.wait_for("events", correlation_id=last.correlation_id).body, wallet_delta="-10.00"
    )


def test_an_early_settlement_too_fine_for_the_currency_does_not_stop_the_bet(client):
    bet = messages.bet(currency="JPY", stake="1000")
    early = client.send(settlement(bet, "won", "4000.5"))
    expect(client.answer(early), status="pending")
    expect(client.ask(bet), status="applied")
    expect(client.final_answer(early), status="invalid", field="full_return")
    expect(client.ask(settlement(bet, "won", "4000")), status="applied", payout="4000")


def test_stake_cashed_out_in_another_system_is_not_paid_for_again(client):
    bet = client.place(cashed_stake="4.00")
    expect(client.offer(bet), cashout_stake="6.00", amount="11.40")
    expect(client.ask(messages.settlement(bet, "won", "40.00")), payout="24.00")
    too_much = messages.bet(cashed_stake="10.01")
    expect(client.ask(too_much), status="invalid", field="cashed_stake")


@pytest.mark.parametrize("ahead_of_its_bet", [False, True])
@pytest.mark.parametrize(
    ("outcome", "full_return", "fields"),
    [
        ("won", 4000, {"max_payout": "25.00"}),
        ("won", "25.01", {"max_payout": "25.00"}),
        ("won", 0, {}),
        ("void", 0, {}),
        ("void", 1000, {}),
    ],
)
def test_a_return_that_contradicts_its_bet_is_refused_and_can_be_sent_again(
    client, outcome, full_return, fields, ahead_of_its_bet
):
    bet = messages.bet(**fields)
    wrong = settlement(bet, outcome, full_return)
    sent = (
        client.send_all([wrong, bet])[0] if ahead_of_its_bet else client.send_all([bet, wrong])[1]
    )
    answer = client.final_answer(sent)
    expect(answer, status="invalid", reason="invalid_message", field="full_return")
    expect(client.ask(settlement(bet, "won", "25.00")), status="applied", payout="25.00")
    assert column(client.events(bet, 2), "wallet_delta") == ["0.00", "25.00"]


@pytest.mark.parametrize("outcome", ["won", "void"])
def test_a_free_bet_may_return_nothing(client, outcome):
    bet = client.place(free_bet=True)
    expect(client.ask(settlement(bet, outcome, 0)), status="applied", payout="0.00")


def test_a_dead_heat_factor_of_0_is_refused_wherever_it_is_sent(client):
    unset = {"won": True, "void_factor": 0, "dead_heat_factor": 0}
    market_id = client.open_market()
    bet, bad_leg = client.place(market_id), leg(market_id, result=unset)
    each_way = messages.bet(legs=[leg("m", place=bad_leg)], each_way=True)
    for command, field in [
        (messages.bet(legs=[bad_leg]), "legs.0.result.dead_heat_factor"),
        (each_way, "legs.0.place.result.dead_heat_factor"),
        (messages.amendment(bet, bad_leg), "legs.0.result.dead_heat_factor"),
    ]:
        expect(client.ask(command), status="invalid", field=field)

    update = json.dumps(messages.market(market_id, result=unset)).encode()
    client.publish(update, key=market_id)
    expect(client.quote(bet), cause="market_suspended")
    assert "selections.0.result.dead_heat_factor" in str(client.dead_letter(update).headers)
