"""Whatever the commands, their batches, the prices and the time, the rules hold and never raise."""

from collections import Counter
from datetime import timedelta
from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st

from cashout_commit.rules.triggers import CERTAIN_PPB, triggers
from cashout_contracts.markets import MarketStatus
from cashout_contracts.money import MAX_MINOR
from cashout_domain.markets import Position
from cashout_pricing.tokens import Offer
from tests.support import messages
from tests.support.rules import KEYRING, Rules

OWNER = {"bet_id": "b1", "account_id": "a1"}
MOST = str(Decimal(MAX_MINOR) / 100)
ODD_AMOUNTS = ["0.01", "0.005", MOST, "9e18"]
# The second is the key of the first's first step, if it is taken for a customer's key.
KEYS = ["o", "o/1", "p", "\U0001f3b2" * 255]


def mostly(random, usual, odd):
    return random.choice(usual if random.random() < 0.9 else odd)


def legs(random):
    def leg(market_id):
        odds = mostly(random, ["4.00"], ["1", "9e18", "1." + "3" * 30, "SP"])
        result = mostly(
            random, [None], [{"won": True}, {"won": False}, {"won": False, "void_factor": 1}]
        )
        place = messages.leg(f"{market_id}-place", "1.60")
        return messages.leg(market_id, odds, result=result, place=mostly(random, [place], [None]))

    return [leg(name) for name in mostly(random, [["m1"], ["m1", "m2"]], [["m2"], ["unknown"]])]


def register(random, rules):
    fields = {
        "stake": mostly(random, ["10.00"], ODD_AMOUNTS),
        "cashed_stake": mostly(random, [None], ["0.01"]),
        "max_payout": mostly(random, [None], ["12.00", *ODD_AMOUNTS]),
        "legs": (chosen := legs(random)),
        "system": mostly(random, [None], [[1], [len(chosen)]]),
        "each_way": random.random() < 0.3,
        "free_bet": mostly(random, [None], [True]),
    }
    if Decimal(fields["stake"]) < Decimal("0.01"):
        fields["cashed_stake"] = None
    return messages.bet(**OWNER, **fields)


def amend(random, rules):
    revision = random.choice([0, 1, 2, 2**63 - 1])
    cashed = {"cashed_stake": mostly(random, [None, "2.00", "7.00"], ["10.00", *ODD_AMOUNTS])}
    return messages.amendment(OWNER, *legs(random), revision=revision) | cashed


def settle(random, rules):
    outcome = random.choice(["won", "lost", "void", "reopened", "reopened"])
    full_return = mostly(random, ["40.00"], ODD_AMOUNTS) if outcome == "won" else None
    revision = mostly(random, [rules.bets["b1"].version if rules.bets else 1], [0, 2**63 - 1])
    return messages.settlement(OWNER, outcome, full_return, revision=revision) | {
        "paid_elsewhere": random.random() < 0.3
    }


def tap(random, rules):
    bet = rules.bets.get("b1")
    version, left_minor = (bet.version, bet.remaining_minor) if bet else (1, 1000)
    stake_minor = max(left_minor // random.choice([1, 3, 3]), 1)
    offer = Offer("b1", "a1", version, stake_minor, stake_minor, rules.now + timedelta(seconds=10))
    return messages.cashout(
        OWNER | {"offer_token": KEYRING.sign(offer)},
        idempotency_key=random.choice(KEYS),
        accept=random.choice(["quoted", "higher", "any"]),
        min_amount=mostly(random, [None], ODD_AMOUNTS),
    )


def place(random, rules):
    steps = [
        (
            mostly(random, ["1.00", "2.50"], ["10.00", *ODD_AMOUNTS]),
            mostly(random, ["1.00", "3.00", "5.00"], ODD_AMOUNTS),
        )
        for _ in range(random.randint(1, 3))
    ]
    lasts = mostly(random, [None, 7], [-1, 0])
    expires_at = None if lasts is None else (rules.now + timedelta(seconds=lasts)).isoformat()
    return messages.order(OWNER, *steps, order_id=random.choice(KEYS), expires_at=expires_at)


def cancel(random, rules):
    live = rules.bets["b1"].live_orders if rules.bets else ()
    return messages.cancellation(OWNER | {"order_id": mostly(random, live or KEYS, KEYS)})


def reverse(random, rules):
    paid = [event["cashout"] for event in rules.events if "cashout" in event]
    return messages.reversal(OWNER, random.choice([*paid, {"cashout_id": "unknown"}]))


def move_the_world(random, rules, delay_seconds):
    rules.wait(mostly(random, [0, 1, 5, 5], [30, 700]))
    rules.switched_off = frozenset(mostly(random, [()], [[("bet", "b1")]]))
    for market_id in mostly(random, [["m1", "m2"]], [[], ["m1"]]):
        before = rules.markets.get(market_id)
        sequence, halted = (before.sequence + 1, before.halted) if before else (1, None)
        status = mostly(random, [MarketStatus.OPEN], list(MarketStatus))
        if status is not MarketStatus.OPEN:
            halted = Position(sequence, rules.now)
        odds = mostly(random, ["1.20", "2.00", "5.00"], ["1", "9e18"])
        fields = {"sequence": sequence, "status": status, "halted": halted}
        for name in (market_id, f"{market_id}-place"):
            rules.show(name, odds, delay_seconds=delay_seconds, **fields)


def check_money(rules, bet, sent):
    paid = [event["cashout"] for event in rules.events if event["type"] == "cashout.committed"]
    applied = {event["correlation_id"] for event in rules.events}
    changes = (command for command in sent if command["correlation_id"] in applied)
    brought_over = max(Decimal(command.get("cashed_stake") or 0) for command in changes)
    sold = brought_over + sum(Decimal(cashout["cashout_stake"]) for cashout in paid)
    undone = [event for event in rules.events if event["type"] == "cashout.reversed"]
    sold -= sum(Decimal(event["cashout_stake"]) for event in undone)
    assert min(sold, bet.money(bet.stake_minor)) == bet.money(bet.cashed_minor)
    assert sold == bet.money(bet.cashed_minor + bet.cashed_twice_minor)
    assert sum(Decimal(e["wallet_delta"]) for e in rules.events) == bet.money(bet.paid_minor)
    assert bet.paid_minor < 2**63
    assert len({entry.source for entry in rules.ledger}) == len(rules.ledger)


def check_orders(rules, bet):
    for order in rules.orders.values():
        fills = [
            (Decimal(event["cashout"]["cashout_stake"]), Decimal(event["cashout"]["amount"]))
            for event in rules.events
            if event["type"] == "cashout.committed" and event.get("order_id") == order.order_id
        ]
        assert [amount for _, amount in fills] == list(map(bet.money, order.fills_minor))
        assert len(fills) <= len(order.steps)
        for (stake, amount), step in zip(fills, order.steps, strict=False):
            assert stake == bet.money(step.stake_minor)
            assert amount >= bet.money(step.at_least_minor)
        in_delay = bet.pending and bet.pending.request.order_id == order.order_id
        if order.state.live and not in_delay:
            assert order.state != "cancel_requested"
            assert order.expires_at is None or order.expires_at > rules.now
    live = [order for order in rules.orders.values() if order.state.live]
    assert {order.order_id for order in live} == set(bet.live_orders)
    assert all(0 <= trigger.chance_ppb <= CERTAIN_PPB for trigger in triggers(bet, live))
    if bet.state in ("settled", "cashed_out"):
        assert not live
        assert not bet.pending


def check_a_history(random, delay_seconds):
    """Run random batches, check the rules after each, and return the events."""
    rules, sent = Rules(), []
    kinds = [register, amend, settle, tap, place, cancel, reverse]
    for _ in range(12):
        move_the_world(random, rules, delay_seconds)
        weights = [1 if rules.bets else 15, 1, 1, 3, 6, 2, 2]
        batch = [
            kind(random, rules) for kind in random.choices(kinds, weights, k=random.randint(0, 4))
        ]
        batch += random.sample(sent, min(len(sent), random.randint(0, 1)))
        batch = [c | {"correlation_id": f"c{len(sent) + n}"} for n, c in enumerate(batch)]
        sent += batch

        answers = rules.run(batch)
        assert {c["correlation_id"] for c in batch} <= {a["correlation_id"] for a in answers}
        final = Counter(a["correlation_id"] for a in answers if a["status"] != "pending")
        assert set(final.values()) <= {1}
        if bet := rules.bets.get("b1"):
            check_money(rules, bet, sent)
            check_orders(rules, bet)
    assert rules.replayed("b1") == rules.bets.get("b1")
    return rules.events


def test_any_history_conserves_stake_fills_each_step_once_and_replays():
    seen = set()

    @settings(max_examples=80)
    @given(random=st.randoms(use_true_random=True), delay_seconds=st.sampled_from([0, 5]))
    def check(random, delay_seconds):
        events = check_a_history(random, delay_seconds)
        seen.update((event["type"], "order_id" in event) for event in events)

    check()
    # The checks say nothing of a history in which nothing happens.
    kinds = ("cashout.pending", "cashout.committed", "cashout.rejected")
    assert {(kind, by_order) for kind in kinds for by_order in (False, True)} <= seen
    assert {("bet.settled", False), ("cashout.reversed", False), ("cashout.reversed", True)} <= seen
