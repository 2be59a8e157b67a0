"""Commands that release 8466ccd read differently. `tests/release` runs the release itself."""

import json

import pytest

from cashout_commit.commands import command_for
from cashout_commit.commands.received import Received, receive
from cashout_contracts.topics import Topic
from tests.support import messages
from tests.support.checks import column, expect
from tests.support.forms import twice
from tests.support.messages import leg
from tests.support.rules import Rules

BET = messages.bet("m1", odds="150", bet_id="b1", account_id="a1", correlation_id="c1")
AMERICAN = BET | {"legs": [leg("m1", "+150")]}


def stored_by_the_release(*commands):
    """It stored the hashes that clean commands still have, and results with no `ignored_fields`."""
    rules = Rules()
    read = [receive(Topic.COMMANDS, json.dumps(command).encode())[0] for command in commands]
    rules.decide([(message, Received()) for message in read])
    return rules


@pytest.mark.parametrize(
    ("command", "released_hash"),
    [
        (BET, "5acf40ebf71596d8bd43aee64b70be82"),
        (
            BET | {"max_payout": 50, "legs": [leg("m1", "4." + "3" * 30)]},
            "d501b5f015ec7866944c9ea9366c81d6",
        ),
        (
            messages.amendment(BET, leg("m1", result={"won": True, "void_factor": "0.5"})),
            "e896184616422bc11120113bf892d8e8",
        ),
        (messages.settlement(BET, "won", "40.00"), "ff9213f31b183aa810d16450052d3a0c"),
        (
            messages.cashout(BET | {"offer_token": "t"}, min_amount="5.00"),
            "bf80ce3ddef83f8b6be25e349bbaa1a2",
        ),
        (
            messages.order(BET, ("1", "2"), expires_at="2026-12-26T13:00:00+01:00"),
            "79aacd5cce197a0ab736daeb80e9633f",
        ),
    ],
    ids=lambda part: part["type"] if isinstance(part, dict) else "",
)
def test_a_clean_command_keeps_its_hash(command, released_hash):
    message, _ = receive(Topic.COMMANDS, json.dumps(command).encode())
    assert command_for(message, None).input_hash().hex() == released_hash


@pytest.mark.parametrize(
    ("sent", "ignored_fields"),
    [
        (BET, None),
        (BET | {"maxPayout": "50.00"}, ["maxPayout"]),
        (AMERICAN | {"channel": "web"}, ["channel", "legs.0.odds"]),
        (BET | {"maxPayout": "none"}, ["maxPayout"]),
        (BET | {"accountId": "a2"}, ["accountId"]),
        (twice(BET, "stake", "1.00"), None),
    ],
    ids=["clean", "camelCase", "American", "invalid today", "both spellings", "twice"],
)
def test_the_same_bytes_replay_and_say_what_the_stored_bet_lacks(sent, ignored_fields):
    rules = stored_by_the_release(BET)
    stored = rules.bets["b1"]
    [answer] = rules.run([sent])
    expect(answer, status="applied", replayed=True, ignored_fields=ignored_fields)
    assert rules.bets["b1"] == stored
    assert column(rules.events, "type") == ["bet.registered"]


@pytest.mark.parametrize("sent", [BET | {"maxPayout": "50.00"}, AMERICAN])
def test_they_conflict_with_a_bet_that_was_registered_later(sent):
    expect(Rules().run([BET, sent])[1], status="rejected", reason="bet_conflict")


def test_other_content_still_conflicts_with_a_bet_of_the_release():
    others = [BET | {"max_payout": "50.00"}, AMERICAN | {"stake": "11.00"}]
    assert column(stored_by_the_release(BET).run(others), "reason") == ["bet_conflict"] * 2


@pytest.mark.parametrize("commands", [[], [BET | {"stake": "11.00"}]], ids=["new", "other bet"])
def test_bytes_that_only_the_release_took_are_never_decided(commands):
    rules = stored_by_the_release(*commands)
    [answer] = rules.run([twice(BET, "stake", "1.00")])
    expect(answer, status="invalid", reason="invalid_message", field="stake")
    assert len(rules.events) == len(commands)


def test_a_settlement_that_the_release_parked_is_paid_once_as_it_was_read():
    void = messages.settlement(BET, "void", correlation_id="c2")
    rules = stored_by_the_release(void)
    answer = rules.run([BET, void | {"fullReturn": "5.00"}])[-1]
    expect(answer, replayed=True, payout="10.00", ignored_fields=["fullReturn"])
    assert [entry.amount_minor for entry in rules.ledger] == [1000]


def test_a_flag_that_the_release_ignored_replays_and_is_named():
    amended = messages.amendment(BET, leg("m1")) | {"correlation_id": "c2"}
    flagged = [BET | {"each_way": True}, amended | {"eligible": False}]
    answers = stored_by_the_release(BET, amended).run(flagged)
    assert column(answers, "replayed") == [True, True]
    assert column(answers, "ignored_fields") == [["each_way"], ["eligible"]]
