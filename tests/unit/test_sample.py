"""The match and the bets of `make run`."""

from datetime import UTC, datetime
from itertools import groupby, islice

import pytest

from cashout_contracts.bets import RegisterBet
from cashout_local.sample.bets import ACCOUNT, live_matches, other_bets, other_updates
from cashout_local.sample.match import (
    FULL_TIME_SECONDS,
    SECONDS_PER_MATCH_MINUTE,
    SUSPENSION_SECONDS,
)

NOW = datetime.now(UTC)
MATCHES = list(islice(live_matches(), 4))


def backed(bet, updates):
    """The selection of each leg."""
    on = {(each.market_id, s.selection_id): s for each in updates for s in each.selections}
    return [on[leg.market_id, leg.selection_id] for leg in bet.legs]


@pytest.mark.parametrize("match", MATCHES[:2], ids=lambda match: match.name)
def test_each_goal_suspends_the_match_and_full_time_closes_it(match):
    statuses = (match.updates(second, NOW)[0].status for second in range(FULL_TIME_SECONDS + 1))
    spells = [status for status, _ in groupby(statuses)]
    assert spells == ["open", *["suspended", "open"] * len(match.goals), "closed"]


def test_a_goal_shortens_the_scorers_odds():
    match = MATCHES[0]
    minute, scorer = match.goals[0]
    [bet] = [bet for bet in match.bets("a") if bet.legs[0].selection_id == scorer]
    [after] = backed(
        bet, match.updates(minute * SECONDS_PER_MATCH_MINUTE + SUSPENSION_SECONDS, NOW)
    )
    assert after.odds < bet.legs[0].odds


@pytest.mark.parametrize(("match", "won"), [(MATCHES[0], True), (MATCHES[1], False)])
def test_bets_are_settled_as_the_match_ends(match, won):
    bets = match.bets("a")
    assert len(bets) == 2
    for bet in bets:
        [selection] = backed(bet, match.updates(FULL_TIME_SECONDS, NOW))
        assert selection.result.won is won
        assert match.settlement(bet).outcome == ("won" if won else "lost")


def test_every_bet_has_its_own_id_and_is_on_published_selections():
    bets = [each for each in other_bets(NOW) if isinstance(each, RegisterBet)]
    updates = other_updates(NOW, NOW)
    for match in MATCHES:
        bets += match.bets(ACCOUNT)
        updates += match.updates(0, NOW)
    assert len({bet.bet_id for bet in bets}) == len(bets)
    assert all(each.odds or each.result for bet in bets for each in backed(bet, updates))


def test_every_open_market_is_whole_and_has_a_bookmakers_overround():
    updates = [*other_updates(NOW, NOW), *MATCHES[0].updates(0, NOW)]
    open_markets = [update for update in updates if update.status == "open"]
    books = [sum(1 / s.odds for s in each.selections) / each.winners for each in open_markets]
    assert len(books) == 7
    assert all(1.02 < book < 1.12 for book in books)
