"""Honest histories, written by hand, for the checker's tests to spoil."""

import copy
from datetime import UTC, datetime
from decimal import Decimal

from tests.long.faults.history import Entry, Halt, History, Policy, Sent
from tests.long.faults.price_rules import BRAND

CASHOUT = {"cashout_id": "e3", "cashout_stake": "4.00", "amount": "7.60"}
TAP = {"idempotency_key": "k", "offer_token": "t", "accept": "quoted", "account_id": "a"}
STEPS = [
    {"cashout_stake": "2.00", "at_least": "4.00"},
    {"cashout_stake": "3.00", "at_least": "6.00"},
    {"cashout_stake": "1.00", "at_least": "9.00"},
]


def at(seconds):
    return {"occurred_at": datetime.fromtimestamp(seconds, UTC).isoformat()}


def sent(asker, kind, **fields):
    return Sent({"type": kind, "correlation_id": asker, **fields})


def result(asker, status, replayed=False, **fields):
    return {"correlation_id": asker, "status": status, "replayed": replayed, **fields}


def event(version, kind, delta, books, **fields):
    """It occurs ten seconds after the one before."""
    names = ("remaining_stake", "cashout_paid", "settlement_paid")
    common = {"account_id": "a", "currency": "EUR", "event_id": f"e{version}"}
    bet = dict(zip(names, books.split(), strict=True), state="open")
    own = {"type": kind, "bet_version": version, "wallet_delta": delta, "bet": bet}
    return common | own | at(10 * version) | fields


def paid(**amounts):
    """The ledger, the wallet and the transfers topic, when these events have been paid."""
    entries = [Entry(id_, "a", Decimal(amount), "EUR") for id_, amount in amounts.items()]
    transfers = [{"type": "transfer.confirmed", **entry._asdict(), **at(50)} for entry in entries]
    return {"ledger": entries, "applied": list(entries), "transfers": transfers}


def tapped():
    """10.00 staked, 4.00 sold in play and asked for again, and the rest won.

    It is paid at the very limit after a suspension, and just after a switch-off was lifted.
    """
    key = {"idempotency_key": "k"}
    offer = {"offer_token": "t", "account_id": "a", "cashout_stake": "4.00", "amount": "7.60"}
    return History(
        "b",
        quotes=[offer | {"bet_version": 1}],
        sent=[
            sent("register", "bet.register", stake="10.00", legs=[{"market_id": "m"}]),
            sent("tap", "cashout.commit", **TAP),
            sent("again", "cashout.commit", **TAP),
            sent("settle", "bet.settle", revision=1, outcome="won", full_return="40.01"),
            Sent(None, broken=True, dead_lettered=True),
        ],
        results=[
            result("register", "applied"),
            result("tap", "pending", due_at="soon", **key),
            result("tap", "committed", cashout=dict(CASHOUT), **key),
            result("again", "committed", True, cashout=dict(CASHOUT), **key),
            result("settle", "applied", revision=1, payout="24.00"),
        ],
        events=[
            event(1, "bet.registered", "0.00", "10 0 0"),
            event(2, "cashout.pending", "0.00", "10 0 0", **key),
            event(3, "cashout.committed", "7.60", "6 7.60 0", cashout=dict(CASHOUT), **key),
            event(4, "bet.settled", "24.00", "6 7.60 24", revision=1, payout="24.00"),
        ],
        halts={
            "m": [Halt("markets", "m", 27), Halt("controls", "m", 1, 29.9)],
            "other": [Halt("markets", "other", 1)],
        },
        notified={"e1", "e2", "e3", "e4"},
        **paid(e3="7.6", e4="24"),
    )


def reversed_():
    """4.00 of a free bet is sold at a margin of 0.1. The bet wins, and that cashout is reversed."""
    key, undo = {"idempotency_key": "k"}, {"cashout_id": "e2"}
    legs = [{"market_id": "m", "odds": "4.00", "current_odds": "2.00"}]
    cashout = undo | {"cashout_stake": "4.00", "amount": "3.20"}
    offer = {"offer_token": "t", "account_id": "a", "correlation_id": "quote", "legs": legs}
    history = History(
        "b",
        quotes=[offer | cashout | {"bet_version": 1, "issued_at": at(15)["occurred_at"]}],
        sent=[
            sent(
                "register", "bet.register", stake="10.00", legs=legs, free_bet=True, groups=[BRAND]
            ),
            sent("tap", "cashout.commit", **TAP),
            sent("settle", "bet.settle", revision=1, outcome="won", full_return="30.00"),
            sent("undo", "cashout.reverse", **undo),
        ],
        results=[
            result("register", "applied"),
            result("tap", "committed", cashout=dict(cashout), **key),
            result("settle", "applied", revision=1, payout="18.00"),
            result("undo", "applied", command="cashout.reverse", payout="30.00", **undo),
        ],
        events=[
            event(1, "bet.registered", "0.00", "10 0 0"),
            event(2, "cashout.committed", "3.20", "6 3.20 0", cashout=dict(cashout), **key),
            event(3, "bet.settled", "18.00", "6 3.20 18", revision=1, payout="18.00"),
            event(4, "cashout.reversed", "8.80", "10 0 30", **key, **undo),
        ],
        policies=[Policy("0.3", 0, 1), Policy("0.1", 5, 6), Policy("0.2", 11, 12)],
        **paid(e2="3.20", e3="18", e4="8.80"),
    )
    for message in (*history.events, *history.transfers):
        message["groups"] = [BRAND]
    return history


def amendment(version, revision=1):
    """The command, its answer and its event."""
    legs = [{"market_id": "m", "selection_id": "home", "odds": "3.00"}]
    return (
        sent(f"amend{revision}", "bet.amend", revision=revision, legs=copy.deepcopy(legs)),
        result(f"amend{revision}", "applied", command="bet.amend", revision=revision),
        event(version, "bet.amended", "0", "10 0 0", revision=revision, legs=legs),
    )


def order(state, *fills):
    steps = [step | {"paid": amount} for step, amount in zip(STEPS, fills, strict=False)]
    return {
        "order_id": "o",
        "state": state,
        "filled_stake": str(sum(Decimal(step["cashout_stake"]) for step in steps)),
        "paid": str(sum(map(Decimal, fills))),
        "steps": steps + STEPS[len(fills) :],
    }


def laddered():
    """Amended, and then a ladder: one step fills, and the next wins its race with a cancel."""

    def step(number, stake=None, amount=None):
        fill = {"cashout": {"cashout_stake": stake, "amount": amount}} if stake else {}
        return {"order_id": "o", "idempotency_key": f"o/{number}", **fill}

    def answer(asker, kind, *shown, replayed=False):
        return result(asker, "applied", replayed, command=kind, order_id="o", order=order(*shown))

    amend, amended, amended_event = amendment(2)
    return History(
        "b",
        sent=[
            sent("register", "bet.register", stake="10.00"),
            amend,
            sent("place", "order.place", order_id="o", steps=STEPS),
            sent("cancel", "order.cancel", order_id="o"),
            sent("again", "order.place", order_id="o", steps=STEPS),
        ],
        results=[
            result("register", "applied"),
            amended,
            answer("place", "order.place", "working"),
            answer("cancel", "order.cancel", "cancel_requested", "4.10"),
            answer("again", "order.place", "canceled", "4.10", "6.00", replayed=True),
        ],
        events=[
            event(1, "bet.registered", "0", "10 0 0"),
            amended_event,
            event(3, "order.changed", "0", "10 0 0", order=order("working")),
            event(4, "cashout.committed", "4.10", "8 4.10 0", **step(1, "2.00", "4.10")),
            event(5, "order.changed", "0", "8 4.10 0", order=order("partially_filled", "4.10")),
            event(6, "cashout.pending", "0", "8 4.10 0", **step(2)),
            event(7, "order.changed", "0", "8 4.10 0", order=order("cancel_requested", "4.10")),
            event(8, "cashout.committed", "6.00", "5 10.10 0", **step(2, "3.00", "6.00")),
            event(9, "order.changed", "0", "5 10.10 0", order=order("canceled", "4.10", "6.00")),
        ],
        **paid(e4="4.10", e8="6.00"),
    )
