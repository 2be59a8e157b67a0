from datetime import UTC, datetime, timedelta

import pytest

from cashout_contracts.markets import MarketUpdated
from cashout_domain.markets import MarketSnapshot
from cashout_pricing.doubt import cause_for_selection
from cashout_pricing.terms import Terms
from cashout_quote.intake.jumps import MAX_ABSENT_SELECTIONS, JumpGuard
from cashout_quote.intake.markets import apply_update
from cashout_quote.intake.missed import Unreadable, apply_unreadable
from tests.support import messages

START = datetime(2026, 1, 1, tzinfo=UTC)
GUARD = JumpGuard(10, timedelta(seconds=10))
SUSPENDED, UNREADABLE, ABSENT = "suspended", "unreadable", "absent"


def after(stored, second, *, read_at=None, **fields):
    at = START + timedelta(seconds=second)
    update = MarketUpdated.model_validate(messages.market("m", as_of=at, **fields))
    return apply_update(stored, update, GUARD, at, read_at or at)


def is_usable(market, now):
    snapshot, terms = MarketSnapshot(now, {}), Terms(max_price_age=timedelta(days=1))
    return cause_for_selection(market, "home", snapshot, terms) is None


@pytest.mark.parametrize(
    ("history", "asked_at", "usable"),
    [
        ({0: "3", 1: "29.99"}, 1, True),
        ({0: "3", 1: "30"}, 1, False),
        ({0: "20", 1: "2"}, 1, False),
        ({0: "3", 1: "30.01"}, 1, False),
        ({0: "30.01", 1: "3"}, 1, False),
        ({0: "2", 1: "50"}, 11, True),
        ({0: "2", 1: "50", 5: "50", 9: "55"}, 10, False),
        ({0: "2", 1: "50", 5: "50", 9: "55"}, 11, True),
        ({0: "2", 1: "50", 12: "55"}, 12, True),
        ({0: "2", 1: "50", 9: "900"}, 12, False),
        ({0: "2", 1: "50", 3: "2.1"}, 3, True),
        ({0: "2", 1: SUSPENDED, 2: "50"}, 2, True),
        ({0: "2", 1: None, 2: "50"}, 2, False),
        ({0: "2", 1: "50", 2: None, 30: "50"}, 30, False),
        ({0: "20", 1: ABSENT, 2: ABSENT, 600: "1.05"}, 600, False),
        ({0: "20", 1: UNREADABLE, 2: "1.05"}, 2, False),
        ({0: "20", 1: SUSPENDED, 2: UNREADABLE, 3: "1.05"}, 3, True),
        ({0: "20", 1: SUSPENDED, 2: "20", 3: UNREADABLE, 4: "1.05"}, 4, False),
        ({0: "20", 600: "5", 600.02: "1.05"}, 601, False),
        ({0: "20", 1: "5", 9: "4", 10.9: "1.05"}, 11, False),
        ({0: "20", 1: "5", 2: "1.05", 3: "20"}, 3, True),
        ({0: "20", 1: "5", 22: "1.05"}, 22, True),
    ],
)
def test_a_jump_with_no_suspension_before_it_must_stand_first(history, asked_at, usable):
    stored = None
    for second, odds in history.items():
        if odds == UNREADABLE:
            at = START + timedelta(seconds=second)
            stored = apply_unreadable(stored, "m", Unreadable(None), at)
        else:
            special = {SUSPENDED: {"status": SUSPENDED}, ABSENT: {"selections": []}}
            stored = after(stored, second, **special.get(odds, {"odds": odds}))
    assert is_usable(stored, START + timedelta(seconds=asked_at)) is usable


def test_an_hour_of_drift_that_is_read_in_a_moment_is_no_jump():
    stored, now = None, START + timedelta(hours=1)
    for minute in range(60):
        stored = after(stored, 60 * minute, odds=str(2 + minute), read_at=now)
        assert is_usable(stored, now)


def test_what_the_guard_stores_is_bounded():
    stored = None
    for second in range(60):
        passing = [{"selection_id": f"{second}/{n}", "odds": "9"} for n in range(50)]
        home = {"selection_id": "home", "odds": str(2 + second % 3)}
        stored = after(stored, second, selections=[home, *passing])
        assert len(stored.recent_prices.get("home", ())) <= 2
    assert len(stored.selections) == 51 + MAX_ABSENT_SELECTIONS
    assert stored.recent_prices.keys() <= stored.selections.keys()


@pytest.mark.parametrize("meanwhile", [[], [{"selection_id": "home", "odds": 1, "active": False}]])
def test_orders_wait_for_a_first_price_that_comes_after_the_reopening(meanwhile):
    market = after(after(after(None, 0), 1, status="suspended"), 2, selections=meanwhile)
    assert after(market, 9, odds="200").orders_wait_until == START + timedelta(seconds=12)
