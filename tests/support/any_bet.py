"""A strategy for bets of every kind, in the form of the pricing vectors."""

from decimal import Decimal
from fractions import Fraction

from hypothesis import strategies as st


def _hundredths(number):
    return f"{Decimal(number).scaleb(-2):f}"


def _odds(random):
    if random.random() < 0.2:
        return f"{random.randint(1, 100)}/{random.randint(1, 30)}"
    return _hundredths(random.randint(100, 2000))


def _rest_of_market(random, now):
    """With `now`, it makes a whole market, part of one, or now and then an impossible one."""
    winners = random.choice([1, 1, 1, 2])
    book = winners * random.choices([0.6, 0.99, 1.04, 1.08, 1.3, 2.2], [3, 2, 4, 4, 2, 0.3])[0]
    left = max(0.01, book - 1 / (1 + Fraction(now) if "/" in now else Fraction(now)))
    shares = [random.uniform(1, 2) for _ in range(random.randint(2, 5) * winners)]
    others = [f"{max(1.01, sum(shares) / (share * left)):.2f}" for share in shares]
    said = random.choice([{"winners": winners}, {"winners": winners}, {"winners": 0}, {}, {}])
    return {"others": others, **said}


def _result(random):
    return {
        "won": random.random() < 0.7,
        "void_factor": random.choice(["0", "0", "0.5", "1"]),
        "dead_heat_factor": random.choice(["1", "1", "0.5", "0.3333"]),
    }


def _part(random):
    return {"now": "2.00"} | ({"result": _result(random)} if random.random() < 0.15 else {})


def _selection(random):
    leg = {"odds": _odds(random), "now": _odds(random)}
    if random.random() < 0.4:
        leg["now"] = leg["odds"]
    if random.random() < 0.15:
        leg |= {"base_odds": leg["odds"], "odds": "101.00"}
    if random.random() < 0.15:
        leg["parts"] = [_part(random) for _ in range(random.randint(2, 3))]
    if random.random() < 0.3:
        leg["result"] = _result(random)
    elif random.random() < 0.7:
        leg |= _rest_of_market(random, leg["now"])
    if random.random() < 0.2:
        leg["probability"] = _hundredths(random.randint(0, 100))
    if random.random() < 0.3:
        cuts = sorted(random.randint(0, 100) for _ in range(4))
        shares = (_hundredths(high - low) for low, high in zip([0, *cuts], cuts, strict=False))
        names = ("win", "half_win", "refund", "half_lose")
        leg["probabilities"] = dict(zip(names, shares, strict=True))
    if random.random() < 0.3:
        leg["deductions"] = [
            _hundredths(random.randint(0, 70)) for _ in range(random.randint(1, 2))
        ]
    return leg


def _leave_as_placed(legs):
    """By chance alone, few bets have no leg that is decided or has drifted, as grace needs."""
    for leg in (*legs, *(leg["place"] for leg in legs if "place" in leg)):
        leg["now"] = leg.get("base_odds", leg["odds"])
        for name in ("result", "probability", "probabilities", "deductions", "others", "winners"):
            leg.pop(name, None)


def _case(random):
    legs = [_selection(random) for _ in range(random.choice([1, 1, 2, 3, 4, 6]))]
    stake = random.randint(2, 10**6)
    case = {
        "currency": "EUR",
        "stake": _hundredths(stake),
        "cashout_stake": _hundredths(random.randint(1, stake - 1)),
        "margin": _hundredths(random.randint(0, 30)),
        "legs": legs,
        "each_way": random.random() < 0.4,
        "free_bet": random.random() < 0.2,
    }
    for number, leg in enumerate(legs):
        leg["banker"] = number > 0 and random.random() < 0.25
        if case["each_way"] or random.random() < 0.1:
            leg["place"] = _selection(random)
    if random.random() < 0.5:
        sizes = range(1, 1 + sum(not leg["banker"] for leg in legs))
        case["system"] = sorted(random.sample(sizes, random.randint(1, len(sizes))))
    if random.random() < 0.4:
        case["max_payout"] = _hundredths(random.randint(1, stake * random.choice([2, 20, 200])))
    if random.random() < 0.5:
        case |= {"grace_seconds": 60, "placed_seconds_ago": random.choice([1, 1, 59, 60])}
        if random.random() < 0.15:
            _leave_as_placed(legs)
    return case


ANY_BET = st.randoms(use_true_random=True).map(_case)
