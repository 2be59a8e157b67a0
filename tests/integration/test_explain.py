"""`cashout explain`, on the shared engine's store."""

import re
from itertools import repeat

import pytest

from tests.support import messages
from tests.support.checks import expect
from tests.support.operator import operate, store_only, wait_given_up
from tests.support.waiting import eventually


def explain(engine, *arguments):
    return operate(store_only(engine), "explain", *arguments)


def lines(done, mark="[ >]"):
    """The timeline's lines, without their times and correlation ids."""
    assert done.exit_code == 0, done.stderr
    found = re.findall(rf"^{mark} [\d:.]{{12}}  (.*?)(?:  \[\S*\])?$", done.stdout, re.MULTILINE)
    return [" ".join(line.split()) for line in found]


def decisions(done):
    return [line for line in lines(done) if not line.startswith(("webhook", "unsent", "offer"))]


def test_a_bet_is_told_in_order_and_a_key_or_correlation_id_marks_its_lines(engine, client):
    bet, key = client.place(), messages.new_id("key")
    offer = client.offer(bet, cashout_stake="4.00")
    command = messages.cashout(offer, idempotency_key=key)
    client.ask(command)
    again = client.ask(command)
    client.ask(messages.cashout(offer, idempotency_key="late"))
    client.ask(messages.cashout(offer, idempotency_key="theirs", account_id="stranger"))
    client.ask(messages.settlement(bet, "won", "40.00"))
    client.ask(messages.settlement(bet, "reopened", revision=2))
    client.ask(messages.settlement(bet, "won", revision=3))

    done = explain(engine, bet["bet_id"])
    assert "is partially_cashed_out at version 4" in done.stdout
    story = decisions(done)
    assert story[:-1] == [
        "event 1 registered: 10.00 EUR on 1 leg",
        f"event 2 cashout {key} committed: 7.60 EUR for 4.00 EUR of stake",
        "ledger 7.60 EUR from house:cashouts to customer",
        f"repeat cashout {key} came again, and got the stored answer, committed",
        "refused cashout late answered rejected: bet_changed",
        "refused cashout theirs from account stranger answered invalid: bet_not_found",
        "event 3 settled as won by revision 1: payout 24.00 EUR",
        "ledger 24.00 EUR from house:settlements to customer",
        "event 4 reopened by revision 2",
        "ledger 24.00 EUR from customer to house:settlements",
    ]
    assert story[-1].endswith("answered invalid: invalid_message")
    assert lines(explain(engine, key), ">") == story[1:4]
    assert lines(explain(engine, again["correlation_id"]), ">") == [story[3]]


def working(done):
    """The lines that show a sum, without the markets' ids and times."""
    found = re.findall(r"^[ >] {27}(\S.*)$", done.stdout, re.MULTILINE)
    return [re.sub(r" in market-\w+|, sequence \d+|, as of [^)]*", "", line) for line in found]


def test_an_amount_is_worked_step_by_step_and_its_offer_and_reversal_are_told(engine, client):
    won = client.open_market(result={"won": True})
    deductions = [{"at": "2021-01-01T00:00:00Z", "fraction": "0.25"}]
    markets = won, client.open_market("3.00", deductions=deductions)
    bet = client.place(*markets, system=[1], max_payout="30.00", placed_at="2020-01-01T00:00:00Z")
    client.set_policies(messages.policy("account", bet["account_id"], margin="0.1"))
    paid = client.cash_out(bet, cashout_stake="4.00")
    client.ask(messages.reversal(bet, paid["cashout"], actor="desk", note="wrong\x1b price"))

    offer = "offer 9.20 EUR for 4.00 EUR of stake"
    eventually(lambda: offer in str(lines(explain(engine, bet["bet_id"]))), "the logged offer")
    done = explain(engine, bet["bet_id"])
    assert working(done) == [
        "leg 1: home, taken at 4.00, won (open): worth 4 times its stake",
        "leg 2: home, taken at 4.00, less a deduction of 0.25, now 3.00,"
        " with an overround that could not be measured (open): worth 1.083333... times its stake",
        f"margin 0.1, from policy account:{bet['account_id']}",
        "lines of 1 legs, and any bankers",
        "on the whole stake, decided lines return 20 and open ones are worth 5.416666...",
        "the cap of 30.00 leaves room for 0.615384... of the open lines' best return",
        "the whole stake of 10.00 is worth min(20, 30.00) + 5.416666... × (1 − 0.1) × 0.615384..."
        " = 23",
        "23 × 4.00 ÷ 10.00, rounded down, is 9.20",
        "quoted 9.20, accept quoted, tolerance 0.02 from the settings,"
        " with none on the decided 8.00: the amount is 9.20",
    ]
    assert decisions(done)[-2:] == [
        f"event 3 cashout {paid['idempotency_key']} reversed by desk (wrong\\x1b price):"
        " 9.20 EUR taken back for 4.00 EUR of stake",
        "ledger 9.20 EUR from customer to house:cashouts",
    ]


def test_a_rejection_shows_the_prices_that_it_found(engine, client):
    market_id = client.open_market()
    bet = client.place(market_id)
    offer = client.offer(bet)
    for update in ({"odds": "2.50"}, {"status": "suspended"}):
        client.publish(messages.market(market_id, **update))
        client.ask(messages.cashout(offer))
    *_, fell, suspended, _ = working(explain(engine, bet["bet_id"]))
    assert fell.endswith("the price has fallen too far")
    assert suspended == (
        "leg 1: home, taken at 4.00, now 2.00, with an overround that could not be measured"
        " (suspended)"
    )


def test_a_rejection_says_why_its_market_was_in_doubt(engine, client):
    market_id = client.open_market()
    bet = client.place(market_id)
    offer = client.offer(bet)
    client.publish(messages.market(market_id, sequence=1))
    expect(client.ask(messages.cashout(offer)), cause="price_stale")
    leg, _ = working(explain(engine, bet["bet_id"]))
    assert re.search(r"in doubt since 20.* \(out_of_sequence\)", leg)


def test_a_delay_and_its_end_are_told(engine, client):
    bet = client.place(client.open_market(delay_seconds=60))
    client.ask(messages.cashout(client.offer(bet), idempotency_key="k"))
    client.ask(messages.settlement(bet, "lost"))
    _, began, ended, *_ = decisions(explain(engine, bet["bet_id"]))
    assert began.startswith("event 2 cashout k of 10.00 EUR began its in-play delay")
    assert ended == "event 3 cashout k ended its delay unpaid: bet_settled"


def test_a_bet_that_never_came_still_has_a_history(engine, client):
    bet = messages.bet()
    client.ask(messages.settlement(bet, "lost"))
    done = explain(engine, bet["bet_id"])
    assert "is not registered" in done.stdout
    assert decisions(done) == [
        "parked settlement revision 1 came before its bet, and still waits for it"
    ]


def test_what_has_not_reached_the_sportsbook_is_shown(engine, client, webhooks):
    bet = messages.bet()
    webhooks.answer(bet, repeat(500))
    client.ask(bet)
    wait_given_up(engine, bet)
    [row] = engine.query(
        "INSERT INTO outbox (topic, key, type, message_id, traceparent, refused_until)"
        " VALUES ('events', $1, 'bet.settled', '', '', now() + interval '1 hour') RETURNING id",
        bet["bet_id"].encode(),
    )
    try:
        *_, webhook, unsent = lines(explain(engine, bet["bet_id"]))
    finally:
        engine.query("DELETE FROM outbox WHERE id = $1", row["id"])
    assert webhook.startswith("webhook event 1 given up after 4 tries: HTTP 500")
    assert unsent.startswith("unsent bet.settled for events was refused by Kafka")


def test_an_id_stays_text(engine, client):
    bet = client.place(bet_id=messages.new_id("-[red]Zoë'%:id\u202e"))
    done = explain(engine, "--", bet["bet_id"])
    assert done.stdout.startswith("Bet -[red]Zoë'%:id\\u202e-")


def test_a_key_on_many_bets_shows_some_and_counts_the_rest(engine, client):
    key = messages.new_id("key")
    for _ in range(3):
        client.ask(messages.cashout(messages.bet() | {"offer_token": "t"}, idempotency_key=key))
    done = explain(engine, key, "--limit", "2")
    assert len(lines(done, ">")) == 2
    assert "1 more" in done.stdout


def test_an_unknown_id_is_said_plainly(engine):
    done = explain(engine, "%")
    assert (done.exit_code, done.stdout) == (1, "")
    assert done.stderr.startswith("No bet, idempotency key or correlation id is stored as '%'.")


@pytest.mark.parametrize("typed", ["", "x" * 256, "\x1b[2J", "\udcff"], ids=ascii)
def test_what_cannot_be_an_id_is_refused(engine, typed):
    done = explain(engine, typed)
    assert done.exit_code == 2
    assert done.stderr.startswith("error: an id must be")
