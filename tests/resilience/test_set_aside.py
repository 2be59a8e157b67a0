"""One bet's trouble is kept from the others."""

import pytest

from tests.support import messages
from tests.support.checks import expect
from tests.support.engine import running_engine
from tests.support.in_play import PendingCashout
from tests.support.messages import cashout, settlement
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def engine(servers, tmp_path_factory):
    with running_engine(servers, tmp_path_factory.mktemp("aside"), quote_ttl_seconds=600) as own:
        own.query("ALTER TABLE ledger DISABLE TRIGGER ledger_is_append_only")
        yield own


def metric(engine, name):
    lines = engine.replica("commit").get("/metrics")[1].splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"{name} "))


def enter_in_ledger(engine, tap):
    engine.query(
        "INSERT INTO ledger (bet_id, source, bet_version, event_id, account_id, debit, credit,"
        " amount_minor, currency, exponent, posted_at)"
        " VALUES ($1, $2, 2, 'x', 'a', 'house:cashouts', 'customer', 1, 'EUR', 2, now())",
        tap["bet_id"],
        f"cashout:{tap['idempotency_key']}",
    )
    return "DELETE FROM ledger WHERE bet_id = $1"


def spoil_legs(engine, tap):
    engine.query("UPDATE bets SET legs = json_build_array(legs) WHERE bet_id = $1", tap["bet_id"])
    return "UPDATE bets SET legs = legs -> 0 WHERE bet_id = $1"


@pytest.mark.parametrize("damage", [enter_in_ledger, spoil_legs])
def test_a_bet_that_cannot_be_decided_is_set_aside_until_it_is_mended(engine, client, damage):
    market_id = client.open_market()
    bets = [client.place(market_id) for _ in range(5)]
    taps = [cashout(client.offer(bet)) for bet in bets]
    repair = damage(engine, taps[2])

    *others, settled = client.send_all([*taps, settlement(bets[2], "won", "40.00")], partition=0)
    stuck = others.pop(2)
    for sent in others:
        expect(client.final_answer(sent), status="committed")
    expect(client.answer(stuck), status="pending", reason="dependency_failed")
    client.wait_acknowledged(settled)
    assert not client.records("results", correlation_id=settled.correlation_id)
    assert client.quote(bets[2])["type"] == "quote.unavailable"
    client.offer(client.place(market_id))
    eventually(lambda: metric(engine, "cashout_bets_set_aside") == 1, "the alert's metric")

    engine.query(repair, bets[2]["bet_id"])
    engine.query("UPDATE set_aside_bets SET tried_at = '-infinity'")
    expect(client.final_answer(stuck), status="committed")
    expect(client.final_answer(settled), status="applied", payout="0.00")
    eventually(lambda: metric(engine, "cashout_bets_set_aside") == 0, "the alert to clear")


def test_a_set_aside_bets_cashout_is_not_counted_as_overdue(engine, client):
    """It has an alert of its own, and must neither page nor hide the cashouts that are late."""
    pending = PendingCashout(client, delay_seconds=600)
    eventually(lambda: metric(engine, "cashout_pending_cashouts") == 1, "it to be counted")
    engine.query(
        "INSERT INTO set_aside_bets (bet_id, error, set_aside_at, tried_at)"
        " VALUES ($1, 'a fault', now(), 'infinity')",
        pending.bet["bet_id"],
    )
    eventually(lambda: metric(engine, "cashout_pending_cashouts") == 0, "it to be left out")
    engine.query("DELETE FROM set_aside_bets")


def test_a_batch_that_is_too_slow_is_run_in_halves(engine, client):
    engine.query("""
        CREATE FUNCTION time_out() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF (SELECT count(*) FROM new_rows) > 3 THEN RAISE query_canceled; END IF;
            RETURN NULL;
        END $$
    """)
    engine.query("""
        CREATE TRIGGER time_out AFTER INSERT ON bets REFERENCING NEW TABLE AS new_rows
        EXECUTE FUNCTION time_out()
    """)
    for sent in client.send_all([messages.bet() for _ in range(20)], partition=0):
        expect(client.answer(sent), status="applied", replayed=False)
    assert engine.query("SELECT FROM set_aside_view") == []


def test_a_settlement_that_waits_for_its_bet_shows_in_the_metrics(engine, client):
    bet = messages.bet()
    expect(client.ask(settlement(bet, "void")), status="pending")
    engine.query(
        "UPDATE operations SET created_at = now() - interval '1 hour' WHERE parked IS NOT NULL"
    )
    eventually(lambda: metric(engine, "cashout_parked_age_seconds") >= 3600, "the alert's metric")
    client.ask(bet)
    eventually(lambda: metric(engine, "cashout_parked_commands") == 0, "the alert to clear")


def test_an_unclear_command_is_refused_and_not_held(engine, client):
    bet = client.place()
    tap = cashout(client.offer(bet))
    repair = spoil_legs(engine, tap)
    held = client.send(tap)
    expect(client.answer(held), reason="dependency_failed")

    unclear = settlement(bet, "won", "40.00", fullReturn="4.00")
    expect(client.ask(unclear), status="invalid", field="full_return")
    kinds = engine.query("SELECT kind FROM held_commands WHERE bet_id = $1", bet["bet_id"])
    assert [row["kind"] for row in kinds] == ["cashout"]

    engine.query(repair, bet["bet_id"])
    engine.query("UPDATE set_aside_bets SET tried_at = '-infinity'")
    expect(client.final_answer(held), status="committed")
