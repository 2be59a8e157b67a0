"""Stops, limits and reversals hold, and each control and policy is answered."""

import json

import asyncpg
import pytest

from tests.support import messages
from tests.support.checks import column, expect
from tests.support.engine import running_engine
from tests.support.messages import cashout, order, policy, timestamp
from tests.support.waiting import until_past

pytestmark = pytest.mark.usefixtures("judged")


@pytest.fixture(scope="module")
def engine(servers, tmp_path_factory):
    with running_engine(servers, tmp_path_factory.mktemp("stops")) as engine:
        yield engine


@pytest.fixture
def bet(client):
    return client.place()


def switch(client, bet, *, enabled, **fields):
    return client.switch("bet", bet["bet_id"], enabled=enabled, **fields)


def test_a_stop_whose_expiry_has_no_offset_holds_until_it_is_lifted(client, bet):
    stop = switch(client, bet, enabled=False, expires_at="2020-01-01T12:00:00")
    assert client.try_to_cash_out(bet) == "disabled"
    expect(
        client.answer(stop),
        type="control.result",
        status="applied",
        enabled=False,
        field="expires_at",
    )
    expect(client.answer(switch(client, bet, enabled=True)), status="applied", enabled=True)
    assert client.try_to_cash_out(bet) == "19.00"


@pytest.mark.parametrize(
    "mistake",
    [
        {"sequence": None},
        {"sequence": "soon"},
        {"enabled": None},
        {"enabled": "nope"},
        {"type": "control.sett"},
        {"type": None},
        {"scope": "bets"},
        {"id": None},
        {"actor": ["desk"]},
    ],
    ids=json.dumps,
)
def test_a_stop_with_a_mistake_holds_and_is_answered(client, bet, mistake):
    stop = messages.control("bet", bet["bet_id"], False) | mistake
    answer = client.ask(stop, topic="controls", key=f"bet:{bet['bet_id']}")
    expect(answer, status="applied", scope="bet", id=bet["bet_id"], field=next(iter(mistake)))
    assert client.try_to_cash_out(bet) == "disabled"


def test_bytes_that_name_a_bet_only_in_their_key_stop_it_each_time(client, bet):
    for sequence in (1, 2):
        client.wait_acknowledged(client.send(b"{off", topic="controls", key=f"bet:{bet['bet_id']}"))
        expect(client.quote(bet), cause="disabled")
        switch(client, bet, enabled=True, sequence=sequence)
        expect(client.quote(bet), cause=None)


def test_a_lift_with_a_mistake_lifts_nothing_and_stops_nothing(client, bet):
    expect(client.answer(switch(client, bet, enabled=True, sequence="soon")), status="invalid")
    expect(client.quote(bet), cause=None)
    switch(client, bet, enabled=False)
    answer = client.answer(switch(client, bet, enabled=True, sequence="soon"))
    expect(answer, status="invalid", reason="invalid_message", field="sequence")
    expect(client.quote(bet), cause="disabled")


def test_a_stop_that_names_nothing_is_answered_as_invalid(client):
    stop = messages.control("sport", "tennis", False)
    expect(client.ask(stop, topic="controls", key="tennis"), status="invalid", field="scope")


def test_a_stop_holds_whatever_its_sequence(client, bet):
    switch(client, bet, enabled=True, sequence=1798200000000)
    switch(client, bet, enabled=False, sequence=7)
    assert client.try_to_cash_out(bet) == "disabled"
    switch(client, bet, enabled=True, sequence=8)
    assert client.try_to_cash_out(bet) == "19.00"


def test_a_copy_of_a_stop_or_of_a_lift_changes_nothing(client, bet):
    for sequence, enabled, replayed, cause in [
        (5, False, False, "disabled"),
        (9, True, False, None),
        (5, False, True, None),
        (6, False, False, "disabled"),
        (9, True, True, "disabled"),
    ]:
        answer = client.answer(switch(client, bet, enabled=enabled, sequence=sequence))
        expect(answer, status="applied", replayed=replayed, enabled=cause is None)
        expect(client.quote(bet), cause=cause)


def test_a_lift_leaves_the_holds_that_are_not_below_its_sequence(client, bet):
    switch(client, bet, enabled=False, sequence=5)
    answer = client.answer(switch(client, bet, enabled=True, sequence=5))
    expect(answer, status="rejected", reason="control_superseded", enabled=False)
    assert client.try_to_cash_out(bet) == "disabled"


def test_controls_of_one_kafka_batch_keep_their_order(client, bet):
    batch = [
        messages.control("bet", bet["bet_id"], on, sequence=n) for n, on in [(9, True), (7, False)]
    ]
    lift, stop = client.send_all(batch, topic="controls", key=f"bet:{bet['bet_id']}")
    assert column(map(client.answer, (lift, stop)), "status") == ["applied", "applied"]
    assert client.try_to_cash_out(bet) == "disabled"


def test_a_short_stop_does_not_end_a_lasting_one(client, bet):
    switch(client, bet, enabled=False, actor="fraud")
    switch(client, bet, enabled=False, actor="trading", expires_at=(end := timestamp(2)))
    until_past(end)
    assert client.try_to_cash_out(bet) == "disabled"


def test_a_stop_that_has_already_expired_is_rejected_and_lifts_nothing(client, bet):
    switch(client, bet, enabled=False)
    answer = client.answer(switch(client, bet, enabled=False, expires_at=timestamp(-60)))
    expect(answer, status="rejected", reason="control_expired", enabled=False)


def test_an_unknown_field_of_a_stop_is_named_and_the_stop_holds(client, bet):
    answer = client.answer(switch(client, bet, enabled=False, untill="tomorrow"))
    expect(answer, status="applied", ignored_fields=["untill"])
    expect(client.quote(bet), cause="disabled")


def test_max_amount_limits_all_that_a_bet_pays(client):
    bet = client.place(stake="1000.00")
    client.set_policies(policy("account", bet["account_id"], max_amount={"EUR": "100.00"}))
    client.ask(order(bet, *[("50.00", "1.00")] * 20))
    client.wait_for("events", bet_id=bet["bet_id"], type="cashout.committed")
    assert client.try_to_cash_out(bet, cashout_stake="2.00") == "3.80"
    assert client.try_to_cash_out(bet, cashout_stake="2.00") == "above_maximum"
    paid = client.records("events", bet_id=bet["bet_id"], type="cashout.committed")
    assert [each.body["wallet_delta"] for each in paid] == ["95.00", "3.80"]


def test_a_policy_on_the_group_of_an_event_is_in_force(client):
    bet = client.place(client.open_market(event_id=(event_id := messages.new_id("event"))))
    sent = client.set_policies(policy("group", f"event:{event_id}", margin="0.5"))
    assert client.try_to_cash_out(bet) == "10.00"
    expect(client.answer(sent), type="policy.result", status="applied", replayed=False)


def test_a_policy_that_loses_is_rejected_and_a_copy_is_replayed(client, bet):
    first = policy("account", bet["account_id"], margin="0.5", sequence=5)
    client.set_policies(first)
    expect(client.answer(client.set_policies(first)), status="applied", replayed=True)
    for sequence in (4, 5):
        answer = client.answer(client.set_policies(first | {"margin": "0", "sequence": sequence}))
        expect(answer, status="rejected", reason="policy_superseded")
    expect(client.offer(bet), amount="10.00")


@pytest.mark.parametrize(
    ("terms", "field"),
    [
        ({"max_payout": "50"}, "max_payout"),
        ({"margn": "0.5"}, "margn"),
        ({"delay_seconds": 5}, "delay_seconds"),
        ({"max_amount": {"EURO": "50"}}, "max_amount.EURO"),
    ],
)
def test_a_policy_with_an_unknown_term_is_refused_and_the_old_one_stays(client, bet, terms, field):
    client.set_policies(policy("account", bet["account_id"], margin="0.5"))
    sent = client.set_policies(policy("account", bet["account_id"], **terms))
    expect(client.offer(bet), amount="10.00")
    expect(client.answer(sent), type="policy.result", status="invalid", field=field)


def test_an_order_with_an_unknown_field_is_refused(client, bet):
    stop_loss = order(bet, ("10.00", "1.00"))
    stop_loss["steps"][0]["when_below"] = "5.00"
    expect(client.ask(stop_loss), status="invalid", field="steps.0.when_below")
    expect(client.ask(order(bet, ("10.00", "1.00"), until=1)), status="invalid", field="until")


def test_a_bet_with_a_misspelt_field_is_refused(client):
    bet = messages.bet(client.open_market(), is_free_bet=True)
    answer = client.ask(bet)
    assert client.try_to_cash_out(bet) == "bet_not_found"
    assert "free_bet" in expect(answer, status="invalid", field="is_free_bet")["detail"]


def test_a_reversal_holds_its_bet_until_staff_lift_that(client, bet):
    switch(client, bet, enabled=True, sequence=1798200000000)
    for sequence in (1, 2):
        client.ask(messages.reversal(bet, client.cash_out(bet)["cashout"]))
        assert client.try_to_cash_out(bet) == "disabled"
        expect(client.answer(switch(client, bet, enabled=True, sequence=sequence)), enabled=True)
    client.ask(messages.reversal(bet, client.cash_out(bet)["cashout"], resume=True))
    assert client.try_to_cash_out(bet) == "19.00"


def test_an_order_in_the_batch_of_a_reversal_waits_for_the_lift(client):
    bet = client.place(client.open_market())
    paid = client.cash_out(bet, cashout_stake="4.00")["cashout"]
    client.publish(messages.market(bet["legs"][0]["market_id"], delay_seconds=600))
    *_, placed = client.send_all([messages.reversal(bet, paid), order(bet, ("10.00", "1.00"))])
    client.answer(placed)
    expect(client.quote(bet), cause="disabled")
    switch(client, bet, enabled=True)
    client.wait_for("events", bet_id=bet["bet_id"], type="cashout.pending")


def test_nobody_reverses_a_cashout_of_their_own_account(client, bet):
    own = messages.reversal(bet, client.cash_out(bet)["cashout"], actor=bet["account_id"])
    expect(client.ask(own), status="invalid", reason="own_account")


def test_events_and_results_carry_only_their_public_message(client, bet):
    client.ask(cashout(client.offer(bet), min_amount="99.00"))
    paid = client.cash_out(bet)["cashout"]
    client.ask(messages.reversal(bet, paid, actor="night-desk", note="suspected fraud"))
    client.events(bet, 3)
    for record in [
        r for t in ("events", "results") for r in client.records(t, bet_id=bet["bet_id"])
    ]:
        published = f"{record.headers} {record.value}"
        assert not [word for word in ("margin", "night-desk", "fraud") if word in published]


@pytest.mark.parametrize("table", ["control_history", "policy_history", "market_resets"])
@pytest.mark.parametrize("statement", ["DELETE FROM {}", "UPDATE {} SET set_at = now()"])
def test_the_history_of_controls_is_append_only(engine, table, statement):
    with pytest.raises(asyncpg.RestrictViolationError, match="append-only"):
        engine.query(statement.format(table))
