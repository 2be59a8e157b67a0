"""Stored JSON keeps the keys that the first release gave it."""

from datetime import UTC, datetime

from pydantic import TypeAdapter

from cashout_contracts.cashouts import Accept
from cashout_domain.bets import CashoutRequest, PendingCashout
from cashout_domain.markets import Position

STORED_PENDING = {
    "claim": {
        "idempotency_key": "k1",
        "stake_minor": 400,
        "quoted_minor": 760,
        "accept": "any",
        "floor_minor": 700,
        "order_id": None,
    },
    "correlation_id": "c1",
    "traceparent": "",
    "begun": {"m1": [7, "2026-12-25T12:00:00Z"]},
    "delayed": ["m1"],
}


def test_a_pending_cashout_is_read_and_written_under_its_stored_keys():
    request = CashoutRequest("k1", 400, 760, Accept.ANY, 700)
    start_positions = {"m1": Position(7, datetime(2026, 12, 25, 12, tzinfo=UTC))}
    pending = PendingCashout(request, "c1", "", start_positions, ("m1",))
    adapter = TypeAdapter(PendingCashout)
    added = {"started_at": None, "extra_delay_seconds": None}
    added["claim"] = STORED_PENDING["claim"] | {"at_most_minor": None}
    assert adapter.dump_python(pending, mode="json") == STORED_PENDING | added
    assert adapter.validate_python(STORED_PENDING) == pending
