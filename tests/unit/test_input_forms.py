"""A form with one meaning reads as the usual form. Any other is refused with its cause."""

import json
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cashout_contracts.bets import Leg
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.odds import odds_ratio
from cashout_contracts.parsing import parse, salvage
from cashout_contracts.policies import Overround
from cashout_contracts.topics import Topic
from cashout_domain.markets import Book, Selection
from cashout_pricing.chances import chance_of
from cashout_pricing.tokens import Offer
from tests.support import messages
from tests.support.checks import column, expect
from tests.support.forms import ENVELOPES, in_camel_case, twice
from tests.support.messages import leg
from tests.support.rules import KEYRING, Rules

DEAD_HEAT = {"won": True, "dead_heat_factor": "0.5"}
BET = messages.bet(
    legs=[leg("m1"), leg("m2", result=DEAD_HEAT)], max_payout="50.00", correlation_id="c1"
)
MARKET = messages.market("m1", delay_seconds=5)
NOON = datetime(2026, 12, 26, 12, tzinfo=UTC)


def read(message, topic=Topic.COMMANDS):
    return parse(topic, message if isinstance(message, bytes) else json.dumps(message).encode())


def refusal(message, topic=Topic.COMMANDS):
    with pytest.raises(InvalidMessageError) as caught:
        read(message, topic)
    return str(caught.value)


def odds_of(sent):
    return Leg.model_validate(leg("m1", sent)).odds


# Odds


@pytest.mark.parametrize(
    ("sent", "exact"),
    [
        ("5/2", "7/2"),
        (" 5 / 2 ", "7/2"),
        ("100/30", "13/3"),
        ("1/512", "513/512"),
        ("evens", "2"),
        ("EVS", "2"),
        ("+150", "5/2"),
        ("-200", "3/2"),
        ("−200", "3/2"),
        ("+100", "2"),
        ("-100", "2"),
        ("-110", "21/11"),
        ("-112.5", "17/9"),
        ("150", "150"),
        (150, "150"),
        ("1.5e2", "150"),
        ("4.333333333333333", "4.333333333333333"),
        ("1.123456789012345678901234567891", "1.123456789012345678901234567891"),
    ],
)
def test_odds_are_read_exactly(sent, exact):
    assert Fraction(*odds_ratio(odds_of(sent))) == Fraction(exact)


@given(st.integers(0, 10**9 - 1), st.integers(1, 10**9 - 1))
def test_any_fraction_survives_being_written_as_a_decimal(won, staked):
    written = json.loads(Leg.model_validate(leg("m1", f"{won}/{staked}")).to_json())["odds"]
    assert abs(Fraction(Decimal(written)) - 1 - Fraction(won, staked)) < Fraction(1, 10**30)
    assert Fraction(*odds_ratio(odds_of(written))) == 1 + Fraction(won, staked)


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        *[(odds, "must be American odds") for odds in ("+50", "-99", "+2.5", "-0", "-5/2")],
        (-200, "must be a string with a sign"),
        ("5/0", "0 below the line"),
        *[(odds, "fractional such as") for odds in ("5-2", "2,50", "1/2/3", "", "1" * 10 + "/3")],
        ("0.5", "greater than or equal to 1"),
    ],
)
def test_odds_with_no_single_meaning_are_refused(sent, cause):
    error = refusal(messages.bet(odds=sent))
    assert error.startswith("legs.0.odds: ")
    assert cause in error


@pytest.mark.parametrize(
    ("taken", "now", "stake", "amount"),
    [
        ("100/30", "evens", "6.00", "12.35"),  # 6 × 13/3 ÷ 2 × 0.95. With 4.33…3 it is 12.34.
        ("4/1", "4/6", "10.00", "28.50"),  # 10 × 5 ÷ 5/3 × 0.95. With 1.66…7 it is 28.49.
        ("+150", "-200", "6.00", "9.50"),
    ],
)
def test_a_cashout_loses_nothing_to_the_form_of_the_odds(taken, now, stake, amount):
    rules, bet = Rules(), messages.bet("m1", odds=taken, stake=stake, correlation_id="c1")
    rules.show("m1", odds_of(now))
    rules.run([bet])
    rules.run([messages.order(bet, (stake, amount), correlation_id="c2")])
    assert [entry.amount_minor for entry in rules.ledger] == [int(Decimal(amount) * 100)]
    assert rules.replayed(bet["bet_id"]) == rules.bets[bet["bet_id"]]


def test_a_won_leg_and_the_cap_use_the_exact_odds():
    rules = Rules()
    rules.show("m2", "2.00")
    legs = [leg("m1", "100/30", result={"won": True}), leg("m2", "2.00")]
    won = messages.bet(legs=legs, stake="60.00", correlation_id="c1")
    capped = messages.bet("m2", odds="4/6", stake="60.00", max_payout="80.00", correlation_id="c2")
    rules.run([won, capped])
    rules.run([messages.order(b, ("60.00", "1.00"), correlation_id="c3") for b in (won, capped)])
    assert sorted(entry.amount_minor for entry in rules.ledger) == [3800, 24700]
    assert chance_of(Selection(odds_of("4/6")), Book.FAIR, Overround.REMOVE).win == (3, 5)


def test_one_price_in_any_form_is_the_same_bet():
    bet = messages.bet("m1", correlation_id="c1")
    forms = [bet | {"legs": [leg("m1", odds)]} for odds in ("2.50", "6/4", "3/2", "+150", "150")]
    answers = Rules().run(forms)
    assert column(answers, "replayed") == [False, True, True, True, False]
    expect(answers[-1], reason="bet_conflict")


# Keys


@pytest.mark.parametrize(
    ("message", "topic"),
    [
        (BET, Topic.COMMANDS),
        (messages.settlement(BET, "void", "5.00"), Topic.COMMANDS),
        (messages.cashout(BET | {"offer_token": "t"}, min_amount="5.00"), Topic.COMMANDS),
        (messages.order(BET, ("1", "2"), expires_at=NOON.isoformat()), Topic.COMMANDS),
        (messages.quote_request(BET, cashout_stake="4.00"), Topic.QUOTE_REQUESTS),
        (MARKET, Topic.MARKETS),
    ],
    ids=lambda part: part["type"] if isinstance(part, dict) else "",
)
def test_a_field_in_camel_case_is_that_field(message, topic):
    assert in_camel_case(message) != message
    assert read(in_camel_case(message), topic) == read(message, topic)


def test_other_spellings_are_read_too():
    spelled = {"type": "Type", "max_payout": "MaxPayout", "bet_id": "betID", "legs": "LEGS"}
    assert read({spelled.get(key, key): value for key, value in BET.items()}) == read(BET)


@pytest.mark.parametrize(
    "form",
    [BET | {"maxPayout": "50.00"}, BET | {"maxPayout": None}, twice(BET, "stake", "10.00")],
    ids=["both spellings", "one of them null", "twice"],
)
def test_a_key_may_be_repeated_with_the_same_value(form):
    assert read(form) == read(BET)


@pytest.mark.parametrize(
    ("form", "error"),
    [
        (twice(BET, "stake", "1.00"), "stake: is given twice"),
        (twice(BET, "max_payout", None), "max_payout: is given twice"),
        (twice(BET, "won", False), "legs.1.result.won: is given twice"),
        (twice(BET | {"a\0\ud800": 1}, "a\0\ud800", 2), "a\\x00\\ud800: is given twice"),
        (BET | {"maxPayout": "5.00"}, "max_payout: is given in two spellings"),
        (BET | {"legs": [leg("m1", marketId="m2")]}, "legs.0.market_id: is given in two spellings"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_key_with_two_values_is_refused_by_name(form, error):
    assert refusal(form) == f"{error}, with different values"


def test_values_at_any_depth_can_be_compared():
    for depth in range(800, 1000, 5):
        deep = "[" * depth + "]" * depth
        for other_key in ("max_payout", "maxPayout"):
            text = f'{{"type": "bet.register", "max_payout": {deep}, "{other_key}": [{deep}]}}'
            assert refusal(text.encode()).startswith(("message: ", "max_payout: "))


def test_an_invalid_message_is_answered_at_the_ids_that_are_not_in_doubt():
    assert salvage(twice(in_camel_case(BET), "betId", "another")) == {
        "type": "bet.register",
        "account_id": BET["account_id"],
        "correlation_id": "c1",
    }


def test_a_result_lists_the_fields_that_were_not_known():
    legs = [leg("m1", colour="red", result={"won": False, "voidFactor": 1, "score": "1-0"})]
    noisy = messages.bet(legs=legs, tax_band="50.00", cashedStake="1.00", correlation_id="c1")
    clean = {key: value for key, value in noisy.items() if key != "tax_band"}
    clean["legs"] = [leg("m1", result={"won": False, "void_factor": 1})]
    early = messages.settlement(noisy, "void", reason="rain", correlation_id="c2")
    answers = Rules().run([early, noisy, clean, noisy | {"stake": "11.00"}])
    unknown = ["legs.0.colour", "legs.0.result.score", "tax_band"]
    assert [(answer["status"], answer["ignored_fields"]) for answer in answers] == [
        ("pending", ["reason"]),
        ("applied", unknown),
        ("applied", ["reason"]),
        ("applied", []),
        ("rejected", unknown),
    ]


def test_the_list_of_unknown_fields_is_bounded():
    extra = {f"{number}{'x' * 200}": 1 for number in range(200)}
    [answer] = Rules().run([BET | extra])
    assert [len(path) for path in answer["ignored_fields"]] == [64] * 100


def test_a_minimum_in_camel_case_stops_a_lower_payment():
    rules, bet = Rules(), messages.bet("m1", correlation_id="c1")
    rules.show("m1", "4.00")
    offer = Offer(bet["bet_id"], bet["account_id"], 1, 1000, 1900, NOON)
    tap = messages.cashout(bet | {"offer_token": KEYRING.sign(offer)}, correlation_id="c2")
    rules.run([bet])
    [answer] = rules.run([tap | {"accept": "any", "minAmount": "15.00"}])
    expect(answer, reason="price_changed", current_amount="9.50")


# Times


@pytest.mark.parametrize(
    "sent",
    [
        "2026-12-26T12:00Z",
        "2026-12-26 12:00:00+00",
        "2026-12-26 07:00:00 -0500",
        "2026-12-26 12:00:00 UTC",
        "2026-12-26T12:00:00,000Z",
        "2026-12-26T13:00:00+01:00[Europe/Paris]",
        "2026-12-26T13:00+01:00[!Europe/Paris][u-ca=iso8601]",
        "2026-12-26T13:00[Europe/Paris]",
        "2026-12-26T12:00:00Z[Europe/Paris]",
        "2026-12-26T13:00+01:00[GMT+01:00]",
        1798286400,
        1798286400.0,
        1798286400000,
        "1798286400000",
    ],
)
def test_a_time_in_any_form_is_that_time(sent):
    as_of = read(MARKET | {"as_of": sent}, Topic.MARKETS).as_of
    assert (as_of, as_of.tzinfo) == (NOON, UTC)


@pytest.mark.parametrize("sent", [1798286400.123, 1798286400123])
def test_an_epoch_time_keeps_its_milliseconds(sent):
    assert read(MARKET | {"as_of": sent}, Topic.MARKETS).as_of == NOON.replace(microsecond=123_000)


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ("2026-12-26T12:00", "has no offset"),
        ("2026-12-26T12:00[Europe/Atlantis]", "no known time zone"),
        ("2026-12-26T12:00[/etc]", "no known time zone"),
        ("2026-12-26T12:00+02:00[Europe/Paris]", "an offset that its time zone does not have"),
        ("2026-10-25T02:30[Europe/Paris]", "repeats or skips that hour"),
        ("2026-03-29T02:30[Europe/Paris]", "repeats or skips that hour"),
        ("0001-01-01T00:00[Europe/Paris]", "between the years"),
        ("26/12/2026 12:00", "RFC 3339"),
        *[
            (number, "epoch seconds (10 digits) or milliseconds (13 digits)")
            for number in (3600, 20261226, 202612261200, 1798286400000000, -1798286400, True)
        ],
        (float("nan"), "epoch seconds"),
    ],
)
def test_a_time_with_no_single_meaning_is_refused(sent, cause):
    error = refusal(MARKET | {"as_of": sent}, Topic.MARKETS)
    assert error.startswith("as_of: ")
    assert cause in error


# Envelopes


@pytest.mark.parametrize("name", ENVELOPES)
def test_an_envelope_is_refused_by_name_and_answered_at_the_ids_inside_it(name):
    value = ENVELOPES[name](BET)
    assert refusal(value).startswith("message: is ")
    assert name in refusal(value)
    expect(salvage(value), type="bet.register", bet_id=BET["bet_id"], correlation_id="c1")


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (b"\0\0\0\0\x07\x04b1\xd0\x0f", "message: is a Schema Registry frame"),
        (json.dumps(BET).encode("utf-16-be"), "message: is not JSON"),
        (json.dumps(BET).encode("utf-16-le"), "message: is not JSON"),
        ({"specversion": "1.0", "type": "bet.register", "data_base64": "e30="}, "message: is a st"),
        (BET | {"legs": json.dumps(BET["legs"])}, "legs: is JSON inside a JSON string"),
    ],
    ids=["Avro", "UTF-16BE", "UTF-16LE", "base64", "one field"],
)
def test_other_wrappings_are_named(value, error):
    assert refusal(value).startswith(error)


def test_a_valid_message_may_have_the_fields_of_an_envelope():
    assert read(BET | {"schema": 1, "payload": {}, "specversion": "1.0", "data": {}}) == read(BET)
