"""Hashes are stored with operations for ever, so a command must keep the hash that it had."""

import json

import pytest

from cashout_commit.rules.commands import command_for
from cashout_commit.rules.received import receive
from cashout_contracts.topics import Topic
from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import leg
from tests.support.rules import Rules

BET = messages.bet("m1", odds="150", bet_id="b1", account_id="a1", correlation_id="c1")
AMERICAN = BET | {"legs": [leg("m1", "+150")]}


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


@pytest.mark.parametrize("sent", [BET | {"maxPayout": "50.00"}, AMERICAN])
def test_bytes_that_were_once_read_as_another_bet_conflict_with_it(sent):
    rules = Rules()
    expect(rules.run([BET, sent])[1], status="rejected", reason="bet_conflict")
    assert column(rules.events, "type") == ["bet.registered"]
