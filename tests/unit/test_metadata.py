"""A bet's metadata and groups on its events, and `full_return` on its settlement."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from cashout_commit.batch.messages import event_message
from cashout_commit.rules.commands import command_for, stored_command
from cashout_commit.rules.received import receive
from cashout_commit.rules.replies import Origin
from cashout_commit.rules.state import Change
from cashout_contracts.bets import RegisterBet
from cashout_contracts.catalog import MESSAGES
from cashout_contracts.consumer import parse_event
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import parse
from cashout_contracts.topics import Topic
from cashout_domain.events import STORED_EVENT, evolve
from tests.support import messages
from tests.support.checks import column, expect
from tests.support.messages import METADATA, settlement, with_metadata
from tests.support.rules import Rules

BET = messages.bet("m1", correlation_id="c1")

TEXT = st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=8)
NUMBERS = (
    st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.decimals(min_value=-(10**30), max_value=10**30, places=25)
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(TEXT, parts, max_size=3),
    max_leaves=6,
)


def published(rules):
    """The bytes of BET's events, made from what is stored of them."""
    bet, values = None, []
    for event, _, at in rules.histories[BET["bet_id"]]:
        before, bet = bet, evolve(bet, event, at)
        values.append(event_message(Change.of(before, event, bet, Origin("c", ""), at)).to_json())
    return values


def input_hash(message):
    return command_for(message, None).input_hash()


def test_every_kind_of_event_has_the_metadata_and_the_groups():
    rules = Rules()
    rules.show("m1", "2.00")
    [answer] = rules.run([with_metadata(BET | {"groups": ["brand:north", "vip"]})])
    expect(answer, status="applied", ignored_fields=[])
    rules.ask(messages.reversal(BET, rules.ask(rules.tap(BET, 400))["cashout"], resume=True))
    rules.ask(messages.order(BET, ("1.00", "99.00")))
    rules.show("m1", "2.00", delay_seconds=5)
    rules.ask(rules.tap(BET, 100))
    rules.ask(messages.amendment(BET, messages.leg("m1", "3.00")))
    rules.ask(settlement(BET, "won", "30.00"))
    rules.ask(settlement(BET, "reopened", revision=2))
    rules.ask(settlement(BET, "lost", revision=0, paid_elsewhere=True))

    events = list(map(parse_event, published(rules)))
    assert {event.type for event in events} == set(MESSAGES[Topic.EVENTS])
    for value, event in zip(published(rules), events, strict=True):
        assert b'"metadata":' + METADATA in value
        assert event.metadata == json.loads(METADATA, parse_float=Decimal)
        assert event.groups == ("brand:north", "vip")
        assert event.to_json() == value


def test_a_bet_with_neither_has_neither_on_its_events():
    rules = Rules()
    rules.run([BET | {"metadata": None, "groups": []}])
    assert not rules.events[0].keys() & {"metadata", "groups"}


@pytest.mark.parametrize(
    "metadata",
    [
        *(b"{}", b"[]", b"0", b"false", b'""', b'"{\\"a\\": 1}"', b"0.00000010", b"1.5E+300"),
        b'{"schema":1,"payload":2,"type":"x","is_free_bet":true}',
        b"[" * 20 + b"]" * 20,
        ('"' + "é" * 511 + '"').encode(),
    ],
    ids=lambda metadata: ascii(metadata[:20]),
)
def test_any_json_within_the_limits_comes_back_as_it_was_sent(metadata):
    rules = Rules()
    first, repeat = rules.run([with_metadata(BET, metadata)] * 2)
    expect(first, status="applied", ignored_fields=[])
    expect(repeat, replayed=True, ignored_fields=[])
    assert published(rules)[0].endswith(b'"metadata":' + metadata + b"}")


def test_spaces_and_escapes_do_not_count_towards_the_limit():
    metadata = json.dumps(["é" * 100] * 5, indent=100).encode()
    assert parse(Topic.BULK, with_metadata(BET, metadata)).metadata == ["é" * 100] * 5


@pytest.mark.parametrize(
    ("metadata", "detail"),
    [
        (b'{"secret": "a\\u0000"}', "NUL"),
        (b'{"secret\\u0000": 1}', "NUL"),
        (b'{"secret": ["\\ud83c"]}', "surrogate"),
        (b'{"secret": NaN}', "NaN"),
        (b'{"secret": -Infinity}', "infinite"),
        (b'{"secret": 1e999999999}', "too large"),
        (b"9" * 400, "too large"),
        (b'{"secret": 1, "secret": 2}', "given twice"),
        (b"[" * 21 + b"]" * 21, "nested more than 20"),
        (b'{"a":' * 500 + b"1" + b"}" * 500, "nested more than 20"),
        (('"' + "é" * 511 + 'x"').encode(), "larger than 1024 bytes"),
        (b"[" + b"1," * 30_000 + b"NaN]", "larger than 1024 bytes"),
    ],
    ids=lambda part: ascii(part[:20]),
)
def test_a_refusal_names_the_field_and_quotes_none_of_it(metadata, detail):
    with pytest.raises(InvalidMessageError, match=detail) as refused:
        parse(Topic.COMMANDS, with_metadata(BET, metadata))
    assert refused.value.field == "metadata"
    assert "secret" not in f"{refused.value} {refused.value.ignored_fields}"


@pytest.mark.parametrize("value", [{1: "a"}, {"a": {1}}, b"a", datetime.now(UTC), float("nan")])
def test_the_constructor_refuses_what_is_not_json(value):
    with pytest.raises(ValidationError, match="metadata"):
        RegisterBet(**BET, metadata=value)


@given(ANY_JSON)
def test_a_command_that_is_written_and_read_is_the_same_command(metadata):
    command = RegisterBet(**BET, metadata=metadata)
    parsed, received = receive(Topic.COMMANDS, command.to_json())
    held = stored_command("register", command.to_json().decode(), None, received).message
    assert parsed == held == command
    assert input_hash(parsed) == input_hash(held) == input_hash(command)
    assert received.ignored_fields == ()


def test_a_python_number_stays_a_number_however_the_model_is_written():
    command = RegisterBet(**BET, metadata={"a": 0.1, "b": Decimal("0.10"), "c": None})
    assert command.to_json().endswith(b'"metadata":{"a":0.1,"b":0.10,"c":null}}')
    assert json.loads(command.model_dump_json())["metadata"] == {"a": 0.1, "b": 0.1, "c": None}


def test_a_repeat_may_order_its_keys_and_write_its_numbers_differently():
    rules = Rules()
    first = with_metadata(BET, '{"a":{"x":0.10,"y":100},"b":"é"}'.encode())
    again = with_metadata(BET, b'{"b": "\\u00e9", "a": {"y": 1e2, "x": 0.1}}')
    expect(rules.run([first, again])[1], status="applied", replayed=True, ignored_fields=[])


@pytest.mark.parametrize(
    ("first", "other"),
    [
        (b'{"a":1}', b'{"a":2}'),
        (b'{"a":1}', b'{"a":"1"}'),
        (b'{"a":1}', b'{"a":true}'),
        (b'{"a":1}', b'{"A":1}'),
        (b'{"a":null}', b"{}"),
        (b"[1,2]", b"[2,1]"),
        (b"1" * 40, b"1" * 39 + b"2"),
        (b"{}", b"null"),
        (b"null", b"{}"),
    ],
)
def test_other_metadata_is_a_conflict(first, other):
    answers = Rules().run([with_metadata(BET, first), with_metadata(BET, other)])
    assert column(answers, "reason") == [None, "bet_conflict"]


@pytest.mark.parametrize(
    ("outcome", "sent", "full_return", "payout"),
    [
        ("won", 40, "40.00", "24.00"),
        ("void", None, "10.00", "6.00"),
        ("lost", None, "0.00", "0.00"),
    ],
)
def test_a_settlement_says_what_the_whole_stake_returned(outcome, sent, full_return, payout):
    rules = Rules()
    rules.show("m1", "2.00")
    rules.ask(BET)
    rules.ask(rules.tap(BET, 400))
    rules.ask(settlement(BET, outcome, sent))
    expect(rules.events[-1], type="bet.settled", full_return=full_return, payout=payout)


def test_a_settlement_that_was_stored_without_its_full_return_is_published_without_it():
    rules = Rules()
    rules.ask(BET)
    stored = '{"type": "settled", "revision": 1, "outcome": "won", "payout_minor": 4000}'
    rules.histories[BET["bet_id"]].append((STORED_EVENT.validate_json(stored), 2, rules.now))
    settled = expect(json.loads(published(rules)[1]), payout="40.00")
    assert "full_return" not in settled
