"""Offers on one bookmaker's closing odds, against their value at another's fair prices.

The matches are five English divisions of 2019-20, compiled by football-data.co.uk. They are not
part of the project, so these tests skip without them.
"""

import csv
import random
from fractions import Fraction
from math import inf, prod
from typing import NamedTuple

import pytest

from tests.support import messages, oracle
from tests.support.documented import ROOT
from tests.support.waiting import eventually

SEASON = ROOT.parent / "shared/data/football"
STAKE, ACCUMULATORS = 100, 2000

pytestmark = pytest.mark.skipif(not SEASON.is_dir(), reason=f"there are no matches in {SEASON}")


class Pick(NamedTuple):
    leg: dict
    value: Fraction
    """Of a stake of 1, at the second bookmaker's fair price."""


@pytest.fixture(scope="module")
def matches(engine):
    """The three picks of each match, once the engine has its market."""
    updates, picks = [], []
    for path in sorted(SEASON.glob("*.csv")):
        for row in csv.DictReader(path.read_text("utf-8-sig").splitlines()):
            own, second = ([row[f"{name}{side}"] for side in "HDA"] for name in ("B365C", "PSC"))
            if all(own + second):
                updates.append(update := messages.whole_market(None, *own))
                legs = [{"market_id": update["market_id"], **each} for each in update["selections"]]
                chances = zip(legs, oracle.power_method(second), strict=True)
                picks.append([Pick(leg, Fraction(leg["odds"]) * chance) for leg, chance in chances])
    last_sent = {sent.partition: sent for sent in engine.client.send_all(updates)}
    for sent in last_sent.values():
        engine.client.wait_acknowledged(sent)
    return picks


def offered_share_of_value(client, slips):
    account = {"account_id": messages.new_id("account")}
    bets = [messages.bet(legs=[p.leg for p in slip], stake=STAKE, **account) for slip in slips]
    last_sent = {sent.partition: sent for sent in client.send_all(bets)}
    assert all(client.answer(sent)["status"] == "applied" for sent in last_sent.values())
    client.send_all(map(messages.quote_request, bets))

    def every_offer():
        offers = client.records("quotes", type="quote.offered", **account)
        return len(offers) == len(bets) and offers

    offered = sum(Fraction(each.body["amount"]) for each in eventually(every_offer, every=0.2))
    share = float(offered / sum(STAKE * prod(pick.value for pick in slip) for slip in slips))
    print(f"{len(slips)} bets are offered {share:.3f} of their value")
    return share


@pytest.mark.parametrize(("low", "high"), [(1, 2), (2, 6), (6, inf)])
def test_singles_are_offered_a_little_under_their_value(client, matches, low, high):
    picks = [pick for match in matches for pick in match if low <= float(pick.leg["odds"]) < high]
    assert 0.92 <= offered_share_of_value(client, [[pick] for pick in picks]) <= 1


def as_often_as_its_odds_imply(pick):
    """That is how the stakes of a balanced book fall."""
    return 1 / float(pick.leg["odds"])


def equally_often(_pick):
    return 1


@pytest.mark.parametrize(
    ("legs", "weight", "least"),
    [
        *((legs, as_often_as_its_odds_imply, 0.92) for legs in (3, 5, 10)),
        *((legs, equally_often, 0.92) for legs in (3, 5)),
        # The second bookmaker rates long shots higher than the first, and ten legs compound that.
        (10, equally_often, 0.89),
    ],
)
def test_accumulators_are_offered_a_little_under_their_value(client, matches, legs, weight, least):
    seeded = random.Random(legs)
    slips = [
        [seeded.choices(picks, map(weight, picks))[0] for picks in seeded.sample(matches, legs)]
        for _ in range(ACCUMULATORS)
    ]
    assert least <= offered_share_of_value(client, slips) <= 1
