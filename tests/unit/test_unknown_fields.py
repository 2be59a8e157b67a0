"""A field that is not known is refused wherever dropping it could change an amount."""

import json

import pytest
from pydantic import ValidationError

from cashout_contracts.bets import BetResult, RegisterBet
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import parse
from cashout_contracts.topics import Topic
from tests.support import messages

BET = messages.bet("m1")
TAP = messages.cashout(BET | {"offer_token": "t"})
MARKET = messages.market("m1")


def read(message):
    topic = Topic.MARKETS if message["type"] == "market.updated" else Topic.COMMANDS
    return parse(topic, json.dumps(message).encode())


@pytest.mark.parametrize(
    ("message", "field", "meant"),
    [
        (BET | {"is_free_bet": True}, "is_free_bet", "free_bet"),
        (BET | {"isFreeBet": True, "free_bet": None}, "isFreeBet", "free_bet"),
        (BET | {"eachway_terms": "1/4"}, "eachway_terms", "each_way"),
        (BET | {"maximum_payout": "20"}, "maximum_payout", "max_payout"),
        (BET | {"max_payot": "20"}, "max_payot", "max_payout"),
        (BET | {"cashed_out_stake": "4"}, "cashed_out_stake", "cashed_stake"),
        (BET | {"eligable": False}, "eligable", "eligible"),
        (BET | {"group": "north"}, "group", "groups"),
        (BET | {"legs": [messages.leg("m1", is_banker=True)]}, "legs.0.is_banker", "banker"),
        (
            messages.amendment(BET, messages.leg("m1", result={"won": True, "void_facter": 1})),
            "legs.0.result.void_facter",
            "void_factor",
        ),
        (messages.settlement(BET, "void", ful_return="5"), "ful_return", "full_return"),
        (TAP | {"minimum_amount": "5"}, "minimum_amount", "min_amount"),
        (MARKET | {"delay_secs": 5}, "delay_secs", "delay_seconds"),
        (
            MARKET | {"selections": [{"selection_id": "home", "odds": 2, "is_active": False}]},
            "selections.0.is_active",
            "active",
        ),
    ],
)
def test_a_field_that_is_close_to_an_absent_one_is_refused_with_both_names(message, field, meant):
    with pytest.raises(InvalidMessageError, match=f"Did you mean {meant}") as refusal:
        read(message)
    assert refusal.value.field == field


@pytest.mark.parametrize(
    "message",
    [
        BET | {"is_free_bet": True, "free_bet": True},
        BET | {"is_free_bet": None},
        BET | {"channel": "web", "placed_by": "a1", "potential_return": "40", "source_system": "x"},
        TAP | {"amount": "19.00", "cashout_stake": "10.00", "expires_at": "soon"},
        MARKET | {"source_id": 1, "group": "a", "winner": "home", "names": "x"},
        messages.cancellation(BET | {"order_id": "o1"}) | {"why": "none"},
    ],
)
def test_other_unknown_fields_are_ignored(message):
    assert read(message).type == message["type"]


@pytest.mark.parametrize(
    "more", [{"is_free_bet": True}, {"colour": "red"}, {"legs": [messages.leg("m1", colour="red")]}]
)
def test_a_constructor_refuses_an_unknown_keyword_and_parsing_does_not(more):
    with pytest.raises(ValidationError, match=r"is_free_bet|colour"):
        RegisterBet(**BET | more)
    assert RegisterBet.model_validate(BET | more) == RegisterBet(**BET)
    assert RegisterBet.model_validate_json(json.dumps(BET | more)) == RegisterBet(**BET)


def test_the_constructor_of_an_answer_refuses_one_too():
    with pytest.raises(ValidationError, match="colour"):
        BetResult(correlation_id="c", status="applied", colour="red")
