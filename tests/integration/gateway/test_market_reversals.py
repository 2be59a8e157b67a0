"""Finding a market's cashouts and reversing them all. 10.00 at 4.00 cashes out for 19.00."""

import shlex
import subprocess
import sys
import time
from datetime import UTC, datetime
from decimal import Decimal

import pytest
import typer

from cashout_reversals import search
from tests.model.kafka import wrong_payments
from tests.support import messages
from tests.support.checks import column, expect
from tests.support.customer import answered, path, refused
from tests.support.documented import code_blocks
from tests.support.operator import operate


@pytest.fixture
def trader(sign_in):
    return sign_in(scope="operator")


@pytest.fixture
def market_id(client):
    return client.open_market()


@pytest.fixture
def reverse(engine, market_id):
    def run(*options, actor="ann", on=("--market", market_id)):
        signature = ("--actor", actor, "--note", "wrong price")
        return operate(engine.settings_as("operator"), "reverse", *on, *signature, *options)

    return run


def paid_bet(client, *market_ids, **fields):
    bet = client.place(*market_ids, **fields)
    return bet | {"paid": client.cash_out(bet)["cashout"]}


def find(trader, **query):
    """Every page's cashouts."""
    page = answered(trader.get("/v1/cashouts", **query))
    cursor = page.get("next_cursor")
    return page["cashouts"] + (find(trader, **query | {"cursor": cursor}) if cursor else [])


def ids(*bets):
    return column(bets, "bet_id")


def test_a_cashout_is_found_by_what_it_was_priced_on(client, trader, reverse, monkeypatch):
    event_id, league = messages.new_id("event"), messages.new_id("league")
    wrong, other = client.open_market(event_id=event_id, groups=[league]), client.open_market()
    with_place = [messages.leg(other, place=messages.leg(wrong, "2.00"))]
    single, double = paid_bet(client, wrong), paid_bet(client, other, wrong)
    each_way = paid_bet(client, other, legs=with_place, each_way=True)
    paid_bet(client, other, legs=with_place)
    in_league = paid_bet(client, other, groups=[league])
    moved_away, moved_here = paid_bet(client, wrong), paid_bet(client, other)
    client.ask(messages.amendment(moved_away, messages.leg(other)))
    client.ask(messages.amendment(moved_here, messages.leg(wrong)))
    passed_by = client.place(other)
    client.ask(messages.amendment(passed_by, messages.leg(wrong)))
    client.cash_out(passed_by, cashout_stake="2.00")
    client.ask(messages.amendment(passed_by, messages.leg(other), revision=2))
    client.cash_out(passed_by, cashout_stake="3.00")
    client.ask(messages.order(ordered := client.place(wrong), ("4.00", "1.00"), order_id="o"))
    client.wait_for("events", bet_id=ordered["bet_id"], type="cashout.committed")

    on_market = ids(single, double, each_way, moved_away, passed_by, ordered)
    found = find(trader, market_id=wrong)
    assert column(found, "bet_id") == on_market
    expect(found[-2], cashout_stake="2.00", wallet_delta="-3.80", status="reversible")
    expect(found[-1], key="o/1", order_id="o")
    assert find(trader, market_id=wrong, limit=1) == found
    assert find(trader, group=f"event:{event_id}") == found
    in_group = [*on_market[:3], in_league["bet_id"], *on_market[3:]]
    assert column(find(trader, group=league), "bet_id") == in_group

    period = {"from": found[1]["paid_at"], "to": found[3]["paid_at"]}
    assert find(trader, market_id=wrong, **period) == found[1:3]

    listed = reverse(on=("--group", league)).stdout
    assert [line.split()[1] for line in listed.splitlines()[1:8]] == in_group
    monkeypatch.setattr(search, "MAX_BETS", 1)
    monkeypatch.setattr(search, "MAX_ENTRIES", 2)
    assert reverse(on=("--group", league)).stdout == listed, "a crowded group is read by time"


def test_the_money_shown_is_the_money_that_moves(engine, client, trader, market_id, reverse):
    started_at = time.time()
    thirds = client.place(market_id)
    for stake in ("3.33", "3.33", "3.34"):
        client.cash_out(thirds, cashout_stake=stake)
    client.ask(messages.settlement(thirds, "won", "40.01"))
    yen = paid_bet(client, market_id, currency="JPY", stake="1000")
    live, void = paid_bet(client, market_id), paid_bet(client, market_id)
    client.ask(messages.settlement(void, "void"))
    deltas = ["7.00", "7.00", "7.03", "-1900", "-19.00", "-9.00"]

    assert column(find(trader, market_id=market_id, limit=1), "wallet_delta") == deltas
    page = answered(trader.get("/v1/cashouts", market_id=market_id), is_offering=True)
    assert [tuple(total.values()) for total in page["totals"]] == [
        ("reversible", "EUR", 2, "38.00", "28.00", "0.00"),
        ("reversible", "JPY", 1, "1900", "1900", "0"),
        ("needs_approval", "EUR", 3, "18.98", "0.00", "21.03"),
    ]
    alone = answered(trader.get(path(thirds, "cashouts")))["cashouts"]
    assert column(alone, "wallet_delta") == ["7.00", "7.00", "7.02"]

    first = reverse("--yes")
    assert first.exit_code == 1
    assert "Reversed: 2 cashouts that paid 38.00 EUR; 28.00 EUR taken back" in first.stdout
    assert "Waits for a second operator: 3 cashouts that paid 18.98 EUR" in first.stdout
    assert client.quote(live)["cause"] == "disabled"
    for same in ("ann", " ANN ", "A nn\u200b"):
        again = reverse("--yes", actor=same)
        assert (again.exit_code, "nothing for you to reverse" in again.stdout) == (1, True)
    waiting = find(trader, market_id=market_id)
    assert column(waiting, "status") == ["approvable"] * 3 + ["reversed"] * 3

    second = reverse("--yes", actor="bob")
    assert (second.exit_code, "21.03 EUR paid out" in second.stdout) == (0, True)
    assert reverse("--yes", actor="bob").exit_code == 0
    assert column(find(trader, market_id=market_id), "wallet_delta") == deltas
    totals = [client.wallet(*each) for each in ((thirds, 8), (yen, 3), (live, 3), (void, 4))]
    assert totals == [Decimal("40.01"), 0, 0, 10]
    explained = operate(engine.settings, "explain", thirds["bet_id"]).stdout
    assert explained.count("reversed by ann and bob (wrong price)") == 3
    assert wrong_payments(engine, started_at) == []


def test_it_names_what_it_cannot_reverse_and_prints_ids_as_text(client, market_id, reverse):
    own = paid_bet(client, market_id, account_id="Ann")
    paid_bet(client, market_id, bet_id=messages.new_id("[red]\u202e"))

    unasked = reverse()
    assert (unasked.exit_code, "add --yes" in unasked.stderr) == (1, True)
    assert "still giving offers" in unasked.stdout
    assert "[red]\\u202e" in unasked.stdout

    client.switch("market", market_id, enabled=False)
    done = reverse("--yes")
    assert done.exit_code == 1
    assert "To reverse: 1 cashout" in done.stdout, "the first run reversed nothing"
    assert "still giving offers" not in done.stdout
    assert "Reversed: 1 cashout" in done.stdout
    assert "Refused (own_account): cashout key-" in done.stdout
    assert client.records("events", bet_id=own["bet_id"], type="cashout.reversed") == []


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        (["--to", "2020-01-01"], 0, "Found 0 cashouts"),
        (["--from", "2020-01-02", "--to", "2020-01-01"], 2, "--from must be before the end"),
        (["--from", "2020-01-01 15:00"], 2, "a time with an offset"),
        (["--group", "league"], 2, "not both"),
        (["--actor", " "], 2, "--actor must be"),
        (["--note", "n" * 1001], 2, "--note must be"),
    ],
)
def test_a_mistake_gets_a_plain_message(reverse, options, status, said):
    result = reverse("--yes", *options)
    assert (result.exit_code, said in result.output) == (status, True), result.output


def test_the_route_refuses_what_could_mislead(trader, sign_in):
    def refuses(field, **query):
        refused(trader.get("/v1/cashouts", **query), 400, "invalid_message", field=field)

    refuses("market", market="m")
    refuses("market_id")
    refuses("market_id", market_id="m", group="g")
    refuses("from", market_id="m", **{"from": "2026-12-25T12:00:00"})
    refuses("from", market_id="m", **{"from": messages.timestamp(9), "to": messages.timestamp()})
    answered(trader.get("/v1/cashouts", market_id="never sent"), cashouts=[], is_known=False)
    refused(sign_in(scope="support").get("/v1/cashouts", market_id="m"), 403, "forbidden")


def test_the_documented_example_reverses_a_cashout(engine, client):
    bet = paid_bet(client, client.open_market(market_id="final-winner"))
    (example,) = (block for block in code_blocks("sh", "trading.md") if "cashout reverse" in block)
    typed = example.replace("\\\n", "").replace("2026-12-25T15:00Z", messages.timestamp(-60))
    typed = typed.replace("2026-12-25T15:05Z", datetime.now(UTC).isoformat())

    result = operate(engine.settings, *shlex.split(typed)[1:], "--yes")

    assert (result.exit_code, client.wallet(bet, 3)) == (0, 0)


def test_an_event_covers_the_builders_on_it_and_a_parts_market_does_not(client, trader):
    part = client.open_market(event_id=(event_id := messages.new_id("event")))
    builder = client.open_market(depends_on=[{"market_id": part, "selection_id": "home"}])
    bet = paid_bet(client, builder)
    assert column(find(trader, group=f"event:{event_id}"), "bet_id") == ids(bet)
    assert find(trader, market_id=part) == []


def test_a_builder_whose_parts_have_won_needs_a_second_operator(client, trader):
    part = client.open_market()
    builder = client.open_market(depends_on=[{"market_id": part, "selection_id": "home"}])
    paid_bet(client, builder)
    client.publish(messages.market(part, result={"won": True}))
    assert column(find(trader, market_id=builder), "status") == ["needs_approval"]


def test_an_approval_covers_only_the_payout_that_was_shown(client, market_id, reverse, monkeypatch):
    bet = paid_bet(client, market_id)
    client.ask(messages.settlement(bet, "won", "40.00"))
    reverse("--yes")

    def resettle_and_agree(*_, **__):
        return client.ask(messages.settlement(bet, "won", "400.00", revision=2))

    monkeypatch.setattr(typer, "confirm", resettle_and_agree)
    late = reverse(actor="bob")
    assert (late.exit_code, "+21.00" in late.stdout, client.wallet(bet, 4)) == (1, True, 19)
    assert "381.00 EUR paid out" in reverse("--yes", actor="bob").stdout
    assert client.wallet(bet, 5) == 400


def test_nothing_is_left_out_in_silence(client, market_id, reverse):
    bet = paid_bet(client, market_id, groups=[league := messages.new_id("league")])
    for mixed_up in (("--group", market_id), ("--market", league), ("--market", "never sent")):
        unknown = reverse("--yes", on=mixed_up)
        assert (unknown.exit_code, f"stored as '{mixed_up[1]}'" in unknown.stderr) == (1, True)
    twice = reverse("--yes", "--market", "another")
    assert (twice.exit_code, "given once" in twice.stderr) == (2, True)
    copied = bet["paid"]["committed_at"].partition(".")[0].removesuffix("Z") + "Z"
    assert "1 cashout in the second that --to names" in reverse("--to", copied).stdout


def test_a_leg_that_had_its_own_result_was_not_priced_on_its_market(client, trader, market_id):
    void = messages.leg(market_id, result={"won": False, "void_factor": 1})
    paid_bet(client, market_id, legs=[void, messages.leg(client.open_market())])
    assert find(trader, market_id=market_id) == []


@pytest.mark.parametrize(("answer", "paid"), [("y\n", 0), ("n\n", 19)])
def test_the_answer_may_come_from_a_pipe(engine, client, market_id, answer, paid):
    bet = paid_bet(client, market_id)
    command = [sys.executable, "-m", "cashout_tools", "reverse", "--market", market_id]
    command += ["--actor", "ann", "--note", "wrong price"]
    subprocess.run(command, input=answer, text=True, env=engine.settings, timeout=60)
    assert client.wallet(bet, 2 if paid else 3) == paid
