import json
import sqlite3
from contextlib import closing, suppress
from decimal import Decimal

import pytest

from cashout_contracts.consumer import Deduplicator, RecentEvents, parse_event
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.events import CashoutCommitted, Event
from tests.support.documented import example


def record(**fields):
    return json.dumps(example("cashout.committed", **fields)).encode()


def handled(once, event_ids):
    passed = ""
    for event_id in event_ids:
        with once.handling(record(event_id=event_id)) as event:
            passed += event.event_id if event else ""
    return passed


def test_a_known_event_has_its_own_class_and_exact_amounts():
    event = parse_event(record())
    assert isinstance(event, CashoutCommitted)
    assert event.cashout.amount == Decimal("45.60")


def test_an_event_from_a_later_release_keeps_its_wallet_delta():
    event = parse_event(record(type="bonus.granted", wallet_delta="-0.10"))
    assert (type(event), event.type) == (Event, "bonus.granted")
    assert event.wallet_delta == Decimal("-0.10")


@pytest.mark.parametrize(
    ("value", "field"),
    [(None, "message"), (b"[]", "message"), (record(wallet_delta=None), "wallet_delta")],
)
def test_what_is_not_an_event_is_refused_by_field(value, field):
    with pytest.raises(InvalidMessageError) as refused:
        parse_event(value)
    assert refused.value.field == field


def test_copies_are_dropped():
    assert handled(Deduplicator(), "abacb") == "abc"


def test_an_event_whose_handling_failed_is_handled_again():
    once = Deduplicator()
    with pytest.raises(ConnectionError), once.handling(record(event_id="a")):
        raise ConnectionError
    assert handled(once, "aa") == "a"


def test_memory_forgets_the_oldest_id_past_its_capacity():
    assert handled(Deduplicator(RecentEvents(2)), "abacba") == "abca"


def test_a_store_that_starts_empty_is_still_the_one_used():
    seen = set()
    assert handled(Deduplicator(seen), "a") + handled(Deduplicator(seen), "ab") == "ab"


def test_a_store_in_the_payments_transaction_pays_once_across_crashes():
    class Stored:
        def __contains__(self, event_id):
            return any(database.execute("SELECT 1 FROM seen WHERE id = ?", [event_id]))

        def add(self, event_id):
            database.execute("INSERT INTO seen VALUES (?)", [event_id])

    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE seen (id PRIMARY KEY); CREATE TABLE paid (amount)")
        for crashes in (True, False, False):
            with suppress(SystemExit), database:
                with Deduplicator(Stored()).handling(record()) as event:
                    if event:
                        database.execute("INSERT INTO paid VALUES (?)", [str(event.wallet_delta)])
                if crashes:
                    raise SystemExit
        assert database.execute("SELECT * FROM paid").fetchall() == [("45.60",)]
