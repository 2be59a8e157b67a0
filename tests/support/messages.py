"""Builders for the contract's messages, as plain dicts. Keyword arguments override fields."""

import itertools
import json
import secrets
import time
from datetime import UTC, datetime, timedelta

_sequences = itertools.count(time.time_ns() // 1_000_000)


def new_id(kind):
    return f"{kind}-{secrets.token_hex(6)}"


def timestamp(seconds_from_now=0):
    return (datetime.now(UTC) + timedelta(seconds=seconds_from_now)).isoformat()


_TOMORROW = timestamp(86400)


def market(market_id=None, odds="2.00", *, result=None, **fields):
    """An open market whose selection `home` is at `odds`. Each one built is newer than the last.

    Any number of its selections may win, so the chance of `home` is 1 ÷ odds. It starts tomorrow.
    """
    home = {"selection_id": "home", "odds": odds} | ({"result": result} if result else {})
    return {
        "type": "market.updated",
        "market_id": market_id or new_id("market"),
        "sequence": next(_sequences),
        "as_of": timestamp(),
        "status": "open",
        "winners": 0,
        "starts_at": _TOMORROW,
        "selections": [home, {"selection_id": "away", "odds": "2.10"}],
        **fields,
    }


def whole_market(market_id, *odds, **fields):
    """An open market with a selection at each of these odds. The first is `home`."""
    names = ["home", *(f"other-{number}" for number in range(1, len(odds)))]
    selections = [{"selection_id": n, "odds": o} for n, o in zip(names, odds, strict=True)]
    return market(market_id, selections=selections, **{"winners": None, **fields})


def heartbeat(source, status="up", **fields):
    fields = {"as_of": timestamp(), **fields}
    return {"type": "source.heartbeat", "source": source, "status": status, **fields}


def leg(market_id, odds="4.00", **fields):
    return {"market_id": market_id, "selection_id": "home", "odds": odds, **fields}


def bet(*market_ids, odds="4.00", **fields):
    """10.00 EUR on `home` in each market. As a single on a default market it fetches 19.00."""
    return {
        "type": "bet.register",
        "bet_id": new_id("bet"),
        "account_id": new_id("account"),
        "currency": "EUR",
        "stake": "10.00",
        "legs": [leg(market_id, odds) for market_id in market_ids or [new_id("market")]],
        **fields,
    }


METADATA = (
    '{"taxRate":0.10,"share":0.12345678901234567890123,"ticket":12345678901234567890,'
    '"bonus":null,"town":"Łódź 東京 🎲","say":"a \\"b\\"\\n","parts":[{"Bet-Id":null},true,[]]}'
).encode()
"""JSON that a careless reader or writer would change."""


def with_metadata(bet, metadata=METADATA):
    """The registration as bytes, with exactly these bytes as its metadata."""
    return json.dumps(bet).encode()[:-1] + b', "metadata": ' + metadata + b"}"


def quote_request(bet, **fields):
    return {"type": "quote.request", **_owner(bet), **fields}


def cashout(offer, **fields):
    """Take an offer, under a new key."""
    return {
        "type": "cashout.commit",
        **_owner(offer),
        "idempotency_key": new_id("key"),
        "offer_token": offer["offer_token"],
        **fields,
    }


def settlement(bet, outcome, full_return=None, *, revision=1, **fields):
    return {
        "type": "bet.settle",
        "bet_id": bet["bet_id"],
        "revision": revision,
        "outcome": outcome,
        **({} if full_return is None else {"full_return": full_return}),
        **fields,
    }


def _owner(message):
    return {"bet_id": message["bet_id"], "account_id": message["account_id"]}


def order(bet, *steps, **fields):
    """A ladder, from (stake, at least) pairs. A stop-loss is (stake, at least or None, at most)."""
    names = ("cashout_stake", "at_least", "at_most")
    ladder = [{n: v for n, v in zip(names, step, strict=False) if v is not None} for step in steps]
    return {
        "type": "order.place",
        **_owner(bet),
        "order_id": new_id("order"),
        "steps": ladder,
        **fields,
    }


def cancellation(order):
    return {"type": "order.cancel", **_owner(order), "order_id": order["order_id"]}


def amendment(bet, *legs, revision=1):
    return {"type": "bet.amend", "bet_id": bet["bet_id"], "revision": revision, "legs": list(legs)}


def control(scope, id_, enabled, **fields):
    """Each one built is newer than the last."""
    fields = {"sequence": next(_sequences), "actor": "trading", **fields}
    return {"type": "control.set", "scope": scope, "id": id_, "enabled": enabled, **fields}


def policy(scope, id_, **terms):
    """Each one built is newer than the last. With no terms, it removes the policy."""
    return {"type": "policy.set", "scope": scope, "id": id_, "sequence": next(_sequences), **terms}


def reversal(bet, paid, **fields):
    ids = {"bet_id": bet["bet_id"], "cashout_id": paid["cashout_id"]}
    return {"type": "cashout.reverse", **ids, **fields}
