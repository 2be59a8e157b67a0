"""`base_odds`, and the policy terms `grace_seconds` and `extra_delay_seconds`."""

import json
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from cashout_commit.rules.received import receive
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.evidence import SelectionEvidence
from cashout_contracts.markets import MarketStatus
from cashout_contracts.parsing import validate
from cashout_contracts.topics import Topic
from cashout_domain.policies import Policy
from cashout_operator.audit.evidence import mispriced
from cashout_pricing.policies import terms_for
from cashout_pricing.price import price
from cashout_pricing.terms import Terms
from cashout_pricing.tokens import Offer
from tests.support import messages
from tests.support.checks import expect
from tests.support.pricing import bet_and_snapshot, from_vector, offered
from tests.support.rules import KEYRING, Rules

NEW_BET = {"currency": "EUR", "stake": "10.00", "margin": "0.05", "grace_seconds": 60}
NEW_BET |= {"placed_seconds_ago": 59}
UNMOVED = {"odds": "2.00", "now": "2.00"}
IN_PLAY = UNMOVED | {"market": {"delay_seconds": 5}}
WON = {"odds": "1.01", "result": {"won": True}}


@pytest.mark.parametrize(
    ("changes", "amount"),
    [
        ({"legs": [UNMOVED]}, "10.00"),
        ({"legs": [UNMOVED, UNMOVED], "cashout_stake": "4.00"}, "4.00"),
        ({"legs": [{"odds": "2.00", "now": "1.60"}]}, "11.87"),
        ({"legs": [{"odds": "2.00", "probability": "0.5"}]}, "10.00"),
        ({"legs": [UNMOVED | {"odds": "3.00", "base_odds": "2.00"}]}, "10.00"),
        ({"legs": [{"odds": "10/11", "now": "1.91"}]}, "10.00"),
        ({"legs": [UNMOVED | {"probability": "0.47"}]}, "10.00"),
        ({"legs": [UNMOVED | {"probability": "0.2"}]}, "3.80"),
        ({"legs": [UNMOVED], "max_payout": "9.00"}, "9.00"),
        ({"legs": [UNMOVED], "placed_seconds_ago": 60}, "9.50"),
        ({"legs": [{"odds": "4.00", "now": "2.50"}], "free_bet": True}, "5.20"),
        ({"legs": [IN_PLAY]}, "9.50"),
        ({"legs": [UNMOVED, WON]}, "9.59"),
        ({"legs": [{"odds": "2.00", "now": "2.01"}]}, "9.45"),
        ({"legs": [{"odds": "2.00", "now": "1.99"}, {"odds": "2.00", "now": "2.01"}]}, "9.50"),
        ({"legs": [{"odds": "2.00", "probability": "0.49"}]}, "9.31"),
        ({"legs": [{"odds": "3.00", "base_odds": "2.00", "now": "2.50"}]}, "7.60"),
        ({"legs": [{"odds": "3.00", "now": "2.50", "deductions": ["0.5"]}]}, "7.60"),
        ({"legs": [UNMOVED | {"place": {"odds": "2", "now": "4"}}], "each_way": True}, "7.12"),
        ({"legs": [UNMOVED | {"parts": [UNMOVED, UNMOVED]}]}, "10.00"),
        ({"legs": [UNMOVED | {"parts": [UNMOVED, IN_PLAY]}]}, "9.50"),
        ({"legs": [UNMOVED | {"parts": [UNMOVED, WON]}]}, "9.50"),
        ({"legs": [UNMOVED | {"market": {"status": MarketStatus.SUSPENDED}}]}, "market_suspended"),
    ],
)
def test_a_new_bet_gets_its_stake_back_unless_anything_has_gone_against_it(changes, amount):
    assert offered(NEW_BET | changes) == amount


@pytest.mark.parametrize(("leg", "delay"), [(UNMOVED, 0), (IN_PLAY, 8)])
def test_an_extra_delay_is_added_only_in_play(leg, delay):
    case = NEW_BET | {"legs": [leg], "extra_delay_seconds": 3}
    assert price(*from_vector(case)).delay_seconds == delay


def test_among_equals_the_shortest_grace_and_the_longest_delay_win():
    bet, snapshot = bet_and_snapshot([UNMOVED], groups=("a", "b"))
    policies = {
        ("group", name): Policy("group", name, 1, grace_seconds=n, extra_delay_seconds=n)
        for name, n in (("a", 0), ("b", 9))
    }
    found = terms_for(bet, replace(snapshot, policies=policies), Terms())
    assert (found.grace_seconds, found.extra_delay_seconds) == (0, 9)


class WithGrace(Rules):
    """A bet at the market's price, whose policy has a wide tolerance."""

    def __init__(self):
        super().__init__()
        self.show("m", "2.00")
        self.bet = messages.bet("m", odds="2.00")

    def snapshot(self):
        policy = Policy("all", "all", 1, price_tolerance=Decimal("0.2"), grace_seconds=60)
        return replace(super().snapshot(), policies={("all", "all"): policy})

    def take(self, amount_minor):
        bet = self.bets[self.bet["bet_id"]]
        expires_at = self.now + timedelta(seconds=1)
        offer = Offer(bet.bet_id, bet.account_id, bet.version, 1000, amount_minor, expires_at)
        return self.ask(messages.cashout(self.bet | {"offer_token": KEYRING.sign(offer)}))


@pytest.mark.parametrize(("odds", "fields"), [("2.10", {}), ("2.00", {"delay_seconds": 5})])
def test_the_tolerance_does_not_pay_the_stake_back_once_the_bet_has_got_worse(odds, fields):
    engine = WithGrace()
    engine.ask(engine.bet)
    engine.show("m", odds, **fields)
    expect(engine.take(1000), reason="price_changed")
    assert engine.take(950)["status"] in ("committed", "pending")


def test_an_imported_bet_is_not_taken_for_a_new_one():
    engine = WithGrace()
    sent = json.dumps(engine.bet | {"correlation_id": "c"}).encode()
    engine.decide([receive(Topic.BULK, sent, record_id="0/0")])
    assert engine.ask(engine.tap(engine.bet, 1000))["cashout"]["amount"] == "9.50"


def test_the_tolerance_is_back_once_no_offer_from_the_grace_period_can_be_taken():
    engine = WithGrace()
    engine.ask(engine.bet)
    engine.wait(99)
    expect(engine.take(1000), reason="price_changed")
    engine.wait(1)
    expect(engine.take(1000), status="committed")


def test_base_odds_that_equal_the_odds_are_no_boost():
    bet = messages.bet("m") | {"legs": [messages.leg("m", "3.00", base_odds="2/1")]}
    assert validate(Topic.COMMANDS, bet).legs[0].base_odds is None


def test_the_audit_refuses_a_grace_period_that_the_evidence_does_not_allow():
    engine = WithGrace()
    engine.ask(engine.bet)
    before = engine.bets[engine.bet["bet_id"]]
    assert engine.take(1000)["cashout"]["amount"] == "10.00"
    paid, _, paid_at = engine.histories[before.bet_id][-1]

    def with_leg(**changes):
        legs = (paid.evidence.legs[0].model_copy(update=changes),)
        return replace(paid, evidence=paid.evidence.model_copy(update={"legs": legs}))

    assert mispriced(before, paid, paid_at) is None
    assert "was over" in mispriced(before, paid, paid_at + timedelta(seconds=60))
    for changes in ({"current_odds": Decimal(3)}, {"delay_seconds": 1}):
        assert "could not have" in mispriced(before, with_leg(**changes), paid_at)
    part = SelectionEvidence(market_id="p", selection_id="home", status="suspended")
    assert "gave no offer" in mispriced(before, with_leg(parts=(part,)), paid_at)
    assert "another bet" in mispriced(before, with_leg(base_odds=Decimal("1.9")), paid_at)


def test_a_boost_is_part_of_the_bet_and_is_not_cashed_out():
    engine = Rules()
    engine.show("m", "2.00")
    bet = messages.bet("m") | {"legs": [messages.leg("m", "3.00", base_odds="evens")]}
    engine.ask(bet)
    expect(engine.ask(bet | {"legs": [messages.leg("m", "3.00")]}), reason="bet_conflict")
    expect(engine.events[0]["legs"][0], odds="3.00", base_odds="2")
    assert engine.ask(engine.tap(bet, 1000))["cashout"]["amount"] == "9.50"


def test_a_reversal_counts_the_boost_in_what_the_bet_has_won():
    engine = Rules()
    engine.show("m", "1.02")
    bet = messages.bet("m") | {"legs": [messages.leg("m", "9.00", base_odds="2.00")]}
    engine.ask(bet)
    paid = engine.ask(engine.tap(bet, 1000))["cashout"]
    won = messages.leg("m", "9.00", base_odds="1.50", result={"won": True})
    engine.ask(messages.amendment(bet, won))
    undo = messages.reversal(bet, paid, actor="ann", needs_approval=True)
    expect(engine.ask(undo), reason="approval_needed")


@pytest.mark.parametrize(
    ("leg", "named"),
    [
        ({"odds": "2.00", "base_odds": "3.00"}, "legs.0.base_odds"),
        ({"odds": "SP", "base_odds": "3.00"}, "legs.0.base_odds"),
        ({"odds": "3.00", "base_odds": 0}, "legs.0.base_odds"),
        ({"odds": "3.00", "base_odd": "2.00"}, "legs.0.base_odd"),
    ],
)
def test_a_boost_that_cannot_be_right_is_refused(leg, named):
    with pytest.raises(InvalidMessageError) as refusal:
        validate(Topic.COMMANDS, messages.bet("m") | {"legs": [messages.leg("m") | leg]})
    assert refusal.value.field == named
