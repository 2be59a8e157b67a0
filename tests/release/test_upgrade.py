"""A release stores one of everything. Today's code takes over, and finishes what was pending."""

import json
import subprocess
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.release.stored import ACCOUNT, Stored
from tests.support import messages
from tests.support.checks import column, expect
from tests.support.deployment import deployed
from tests.support.releases import (
    FIRST_RELEASE,
    TODAY,
    first_release_only,
    later_releases_only,
    run,
)
from tests.support.waiting import eventually, until_past

_VIEW_COLUMNS = """
    SELECT table_name, column_name, data_type
    FROM information_schema.columns JOIN information_schema.views USING (table_schema, table_name)
    WHERE table_schema = current_schema()
"""


def view_columns(deployment):
    return {"{}.{} {}".format(*row.values()) for row in deployment.query(_VIEW_COLUMNS)}


def without_added_fields(today, released):
    """Today's JSON with only the fields that the release gave, since adding one is allowed."""
    if isinstance(today, dict) and isinstance(released, dict):
        return {k: without_added_fields(v, released[k]) for k, v in today.items() if k in released}
    if isinstance(today, list) and isinstance(released, list) and len(today) == len(released):
        return list(map(without_added_fields, today, released))
    return today


@pytest.fixture(scope="module")
def deployment(servers, release, tmp_path_factory):
    with deployed(servers, tmp_path_factory.mktemp("upgrade"), release) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def stored(deployment, release):
    return Stored(deployment, release)


@pytest.fixture(scope="module")
def upgrade(deployment, release, stored):
    """Upgrades in the documented order. Holds what each version said of the same stored data."""
    token = deployment.cashout(release, "token", ACCOUNT).strip()
    before = SimpleNamespace(
        views=view_columns(deployment),
        bets=deployment.get("/v1/bets", token),
        replays=stored.replays,
        unsent_events=deployment.query("SELECT 1 FROM outbox WHERE topic = 'events'"),
    )
    deployment.cashout(TODAY, "migrate")
    deployment.stop()
    deployment.start(TODAY, "quote")
    # The gateway reads the bets before commit and the notifier can change them.
    deployment.start(TODAY, "gateway")
    after = SimpleNamespace(views=view_columns(deployment), bets=deployment.get("/v1/bets", token))
    deployment.start(TODAY, "commit", "notifier")
    after.replays = stored.replay()
    deployment.wallet.script(stored.unanswered)
    deployment.webhooks.answer(stored.unanswered, [])
    deployment.cashout(TODAY, "redrive")
    return SimpleNamespace(before=before, after=after, token=token)


@pytest.fixture
def client(deployment, upgrade):
    """A sportsbook's client of the upgraded deployment."""
    return deployment.client


def test_every_key_replays_with_the_same_answer(upgrade):
    released = upgrade.before.replays
    assert set(column(released, "status")) == {"applied", "committed", "rejected", "pending"}
    assert all(column(released, "replayed"))
    assert without_added_fields(upgrade.after.replays, released) == released


@first_release_only
def test_a_command_that_the_release_misread_is_refused_and_not_paid_again(client, stored):
    answers = [client.ask(command) for command in stored.misread_commands]
    assert len(answers) == 5
    assert set(column(answers, "status")) <= {"rejected", "invalid"}
    events = client.events(stored.misread, 6)
    assert [e["wallet_delta"] for e in events if e["wallet_delta"] != "0.00"] == ["71.25", "31.50"]


def test_the_gateway_shows_every_bet_as_the_release_did(upgrade):
    released = upgrade.before.bets
    states = set(column(released["bets"], "state"))
    assert states == {"open", "partially_cashed_out", "cashed_out", "settled"}
    assert without_added_fields(upgrade.after.bets, released) == released


def test_the_documented_views_keep_their_columns(upgrade, release):
    docs = "".join(page.read_text("utf-8") for page in (release.source / "docs").glob("*.md"))
    public = {name for name in upgrade.before.views if name.partition(".")[0] in docs}
    assert "control_view.actor text" in public
    assert public - upgrade.after.views == set()


def test_an_offer_from_the_release_is_paid(client, stored):
    answer = expect(client.ask(messages.cashout(stored.unused_offer)), status="committed")
    expect(answer["cashout"], cashout_stake="6.00", amount="11.40")


def test_a_cashout_in_its_delay_ends_on_the_terms_that_were_stored(client, stored):
    answer = expect(stored.in_delay.finish(odds="2.50"), status="committed")
    expect(answer["cashout"], amount="15.20")
    expect(stored.below_minimum.finish(odds="3.00"), status="rejected", reason="price_changed")


def test_a_settlement_ahead_of_its_bet_is_paid_when_the_bet_comes(client, stored):
    expect(client.ask(stored.late_bet), status="applied")
    events = client.events(stored.late_bet, 3)
    assert column(events, "type") == ["bet.registered", "bet.amended", "bet.settled"]
    assert column(events, "wallet_delta") == ["0.00", "0.00", "30.00"]


def test_a_correction_posts_the_difference_from_the_stored_settlement(client, stored):
    client.send(messages.settlement(stored.corrected, "won", "25.00", revision=5))
    event = client.wait_for("events", bet_id=stored.corrected["bet_id"], revision=5)
    expect(event.body, wallet_delta="15.00")


def test_a_partly_filled_order_fills_its_last_step(client, stored):
    client.publish(messages.market(stored.ladder_market_id, "1.25"))

    def filled():
        events = client.records("events", type="order.changed", bet_id=stored.laddered["bet_id"])
        return [each.body["order"] for each in events if each.body["order"]["state"] == "filled"]

    assert column(eventually(filled, "the fill")[0]["steps"], "paid") == ["3.80", "6.08"]


def test_a_control_and_a_suspension_stay_in_force(client, stored):
    expect(client.quote(stored.suspended), cause="market_suspended")
    expect(client.quote(stored.switched_off), cause="disabled")
    client.switch("bet", stored.switched_off["bet_id"], enabled=True)
    expect(client.offer(stored.switched_off), amount="19.00")


def test_a_stop_that_the_release_stored_is_a_hold_of_its_own(client, deployment, stored):
    bet_id = stored.held["bet_id"]
    client.switch("bet", bet_id, enabled=False, expires_at=(end := messages.timestamp(1)))
    until_past(end)
    expect(client.quote(stored.held), cause="disabled")
    assert deployment.query(f"SELECT actor FROM hold_view WHERE id = '{bet_id}'") == [
        {"actor": "fraud"}
    ]


def test_unsent_events_are_published_and_an_unread_command_is_decided(client, stored, upgrade):
    assert len(upgrade.before.unsent_events) == 2
    expect(client.answer(stored.unread_settlement), status="applied", replayed=False)
    assert column(client.events(stored.unsent, 3), "wallet_delta") == ["0.00", "9.50", "20.00"]


def test_unfinished_and_failed_notifications_are_completed(client, deployment, stored):
    for bet in (stored.unanswered, stored.refused):
        event = client.wait_for("transfers", type="transfer.confirmed", bet_id=bet["bet_id"])
        expect(event.body, amount="19.00")

        def delivered(bet=bet):
            calls = deployment.webhooks.calls(bet)
            return {call.event["type"] for call in calls if call.status == 200}

        eventually(lambda: delivered() == {"bet.registered", "cashout.committed"}, "both webhooks")


def test_the_examples_of_the_release_work(client, deployment, release, tmp_path):
    examples = release.source / "examples"
    transcript = run(release.python, examples / "cash_out.py", env=deployment.environment)
    answer = json.loads(transcript.splitlines()[-1].removeprefix("< "))
    expect(answer, status="committed", replayed=True)

    event = client.wait_for("events", type="cashout.committed", bet_id=answer["bet_id"])
    command = [release.python, examples / "wallet.py", tmp_path / "wallet.db"]
    with subprocess.Popen(
        command, env=deployment.environment, stdout=subprocess.PIPE, text=True
    ) as wallet:
        try:
            assert f"applied 114.00 EUR alice {event.body['event_id']}\n" in wallet.stdout
        finally:
            wallet.terminate()


def test_the_python_client_of_the_release_works(client, deployment, release, upgrade, tmp_path):
    bet = client.place(account_id=ACCOUNT)
    program = Path(__file__).with_name("programs") / "use_client.py"
    gateway = deployment.running["gateway"].url
    output = run(release.python, program, gateway, upgrade.token, ACCOUNT, bet["bet_id"], tmp_path)
    assert json.loads(output) == {
        "cashout": "committed",
        "paid": "7.60",
        "placed": "working",
        "canceled": "canceled",
    }


def test_the_python_client_of_the_release_comes_through_a_reversal(
    client, deployment, release, upgrade, tmp_path
):
    """The account has the new kinds of bet too, which the client must be able to list."""
    market_id = client.open_market()
    legs = [messages.leg(market_id, "SP", place=messages.leg(client.open_market(), "SP"))]
    client.place(market_id, account_id=ACCOUNT, legs=legs, each_way=True)
    bet = client.place(market_id, account_id=ACCOUNT)
    paid = client.cash_out(bet, cashout_stake="4.00")["cashout"]
    program = Path(__file__).with_name("programs") / "watch_reversal.py"
    arguments = [deployment.running["gateway"].url, upgrade.token, ACCOUNT, bet["bet_id"], tmp_path]
    with subprocess.Popen(
        [release.python, program, *arguments], stdout=subprocess.PIPE, text=True
    ) as watcher:
        assert watcher.stdout.readline() == "partially_cashed_out 6.00 7.60 7.60 None\n"
        client.ask(messages.reversal(bet, paid, resume=True))
        assert watcher.stdout.read() == "open 10.00 0.00 None None\n19.00\n"


def paid_on(client, bet):
    return client.wait_for("events", type="cashout.committed", bet_id=bet["bet_id"]).body["cashout"]


@first_release_only
def test_a_cashout_of_the_release_has_no_evidence_and_says_so(client, deployment, stored):
    assert "no evidence" in deployment.cashout(TODAY, "explain", stored.cashed_out["bet_id"])
    token = deployment.cashout(TODAY, "token", "desk", "--scope", "support").strip()
    attempts = deployment.get(f"/v1/accounts/{ACCOUNT}/attempts", token)["attempts"]
    first = next(each for each in attempts if each["bet_id"] == stored.cashed_out["bet_id"])
    expect(first, status="committed", pricing=None, no_pricing="earlier_release")


def test_a_cashout_of_the_release_can_be_reversed(client, stored):
    bet = stored.cashed_out
    expect(client.ask(messages.reversal(bet, paid_on(client, bet))), status="applied")
    expect(client.events(bet, 3)[-1], wallet_delta="-19.00")


@first_release_only
def test_a_reversal_needs_the_return_that_the_release_did_not_store(client, stored):
    bet = stored.settled_after_cashout
    reversal = messages.reversal(bet, paid_on(client, bet))
    expect(client.ask(reversal), status="invalid", reason="return_unknown")
    client.ask(messages.settlement(bet, "won", "40.00", revision=2))
    expect(client.ask(reversal), status="applied", payout="40.00")


def test_a_bet_of_the_release_counts_as_placed_when_it_was_registered(client, stored):
    bet = stored.before_non_runner
    times = ("2020-01-01T00:00:00Z", messages.timestamp())
    deductions = [{"at": at, "fraction": "0.25"} for at in times]
    client.publish(messages.market(bet["legs"][0]["market_id"], deductions=deductions))
    expect(client.cash_out(bet, cashout_stake="8.00")["cashout"], amount="12.35")


@later_releases_only
def test_policies_sources_and_reversals_stay_in_force(client, stored):
    expect(client.offer(stored.under_policy), amount="9.00")
    expect(client.quote(client.place(account_id="resting")), cause="disabled")
    expect(client.quote(stored.source_down), cause="market_suspended")
    expect(client.offer(stored.sourced), amount="19.00")
    expect(client.offer(stored.reversed), cashout_stake="10.00")


@later_releases_only
def test_a_cashout_is_explained_by_the_rules_that_paid_it(client, deployment, stored):
    for bet, amount in ((stored.accumulator, "26.59"), (stored.free_system, "3.00")):
        expect(paid_on(client, bet), amount=amount)
        assert f"rounded down, is {amount}" in deployment.cashout(TODAY, "explain", bet["bet_id"])


@later_releases_only
def test_a_stored_market_loses_its_overround_before_its_next_update(client, stored):
    expect(client.offer(stored.accumulator), cashout_stake="7.00", amount="53.20")
    expect(client.offer(stored.free_system), cashout_stake="7.00", amount="9.10")


@later_releases_only
def test_a_stored_result_whose_correction_was_missed_is_in_doubt_until_an_update(client, stored):
    causes = [client.quote(bet).get("cause") for bet in stored.results_in_doubt]
    assert causes == ["market_suspended", "price_stale"]
    for bet in stored.results_in_doubt:
        client.publish(messages.market(bet["legs"][0]["market_id"], result={"won": True}))
        expect(client.offer(bet), amount="76.00")


@later_releases_only
def test_a_bet_with_a_result_that_is_now_refused_can_still_be_amended(client, stored):
    bet = stored.no_dead_heat_factor
    expect(
        client.ask(messages.amendment(bet) | {"legs": None, "eligible": False}), status="applied"
    )
    expect(client.events(bet, 3)[-1], type="bet.amended")


def test_the_audit_passes_and_the_wallet_has_what_the_ledger_owes(client, deployment, release):
    """It comes last, so that it also covers what the other tests did."""
    owed = """
        SELECT account_id, sum(CASE credit WHEN 'customer' THEN 1 ELSE -1 END * amount_minor)
        FROM ledger_view GROUP BY account_id
    """

    def paid_in_full():
        ledger = {row["account_id"]: row["sum"] / Decimal(100) for row in deployment.query(owed)}
        return ledger == deployment.wallet.balances

    eventually(paid_in_full, "the wallet to match the ledger", timeout=60)
    lacks_evidence = "with no evidence" in deployment.cashout(TODAY, "audit")
    assert lacks_evidence == (release.name == FIRST_RELEASE)
