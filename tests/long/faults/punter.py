"""The messages of one bet. Their choices come from the seed and the bet's number alone."""

import itertools
import random
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from tests.long.faults.feed import PRE_MATCH
from tests.long.faults.price_rules import BRAND

_DECIMALS = {"EUR": 2, "JPY": 0, "KWD": 3}
_ODDS_TAKEN = "2.50"
_AFTER_MARGIN = Fraction("0.95")
_CAP_PERCENT = 400


class Send(NamedTuple):
    kind: str
    """What the summary calls it."""
    body: dict | bytes | None
    topic: str = "commands"
    route: str | int = "right key"
    """Or "wrong key", "no key", or the number of a partition."""
    broken: bool = False
    pending_will_do: bool = False


class Pause(NamedTuple):
    """Lets prices move and delays run, which no answer tells of."""

    seconds: float


class Punter:
    def __init__(self, seed, number):
        self.random = random.Random(f"{seed}/{number}")
        self.bet_id = f"b{number}"
        self._owner = {"bet_id": self.bet_id, "account_id": f"a{self.random.randrange(50_000)}"}
        self._currency = self.random.choice(list(_DECIMALS))
        self._stake_minor = self.random.randrange(500, 50_000)
        self._serial = itertools.count()
        self._markets = []
        self._best_percent = 900
        """The most that a settlement may return, which a cap lowers."""

    def money(self, percent_of_stake):
        return self._written(self._stake_minor * percent_of_stake // 100)

    def pause(self, at_most_seconds):
        return Pause(self.random.uniform(0, at_most_seconds))

    def send(self, kind, message, **options):
        """A third of all records have the wrong partition key, or none."""
        route = self.random.choice(("right key",) * 4 + ("wrong key", "no key"))
        body = message | {"correlation_id": f"{self.bet_id}.{next(self._serial)}"}
        return Send(kind, body, **{"route": route} | options)

    def again(self, sent, kind="repeat, same key", **changes):
        return self.send(kind, sent.body | changes, topic=sent.topic)

    def register(self, markets=PRE_MATCH, topic=None, **options):
        legs = min(self.random.choice((1, 1, 1, 2, 3)), len(markets))
        self._markets = self.random.sample(markets, legs)
        bet = {"currency": self._currency, "stake": self.money(100), "legs": self.legs(_ODDS_TAKEN)}
        message = {"type": "bet.register", **self._owner, **bet}
        topic = topic or ("bulk" if self.random.random() < 0.15 else "commands")
        if topic == "bulk":
            message["placed_at"] = "2021-01-01T00:00:00Z"
        return self.send("registration", message, topic=topic, **options)

    def register_any_kind(self, markets):
        """Each way, a system with a banker, free, capped or from before a deduction, in any mix."""
        chance, count = self.random, self.random.choice((1, 1, 2, 3))
        names = chance.sample(markets, 2 * count)
        self._markets = names[:count]
        legs = [
            leg
            | {"selection_id": chance.choice(("home", "home", "handicap"))}
            | {"place": leg | {"market_id": place, "odds": "6/5"}}
            for leg, place in zip(self.legs("7/2"), names[count:], strict=True)
        ]
        kinds = {
            "each_way": True,
            "free_bet": True,
            "max_payout": self.money(_CAP_PERCENT),
            "placed_at": "2019-01-01T00:00:00Z",
        }
        bet = {name: value for name, value in kinds.items() if chance.random() < 0.4}
        if "max_payout" in bet:
            self._best_percent = _CAP_PERCENT
        if count == 3:
            legs[0]["banker"], bet["system"] = True, [1, 2]
        bet |= {"currency": self._currency, "stake": self.money(100), "groups": [BRAND]}
        bet["metadata"] = {"slipId": self.bet_id, "rate": 0.15, "bonus": None, "town": "Łódź"}
        message = {"type": "bet.register", **self._owner, **bet, "legs": legs}
        return self.send("registration of any kind of bet", message)

    def reverse(self, answer):
        """If the answer shows no cashout, the trader tries a made-up id."""
        cashout_id = answer.get("cashout", {}).get("cashout_id", "made-up")
        message = {"type": "cashout.reverse", "bet_id": self.bet_id, "cashout_id": cashout_id}
        return self.send(
            "reversal", message | {"actor": "trading", "resume": self.random.random() < 0.5}
        )

    def legs(self, odds):
        return [{"market_id": name, "selection_id": "home", "odds": odds} for name in self._markets]

    def amend(self, kind="amendment", revision=1, **options):
        legs = self.legs(self.random.choice(("2.48", "2.52", "2.60")))
        message = {"type": "bet.amend", "bet_id": self.bet_id, "revision": revision, "legs": legs}
        return self.send(kind, message, **options)

    def place(self, kind, percents=(15, 20, 25), **fields):
        """Each step asks for the price at some odds: the feed's worst, its usual, or its best."""
        steps = []
        for percent in self.random.sample(percents, len(percents)):
            odds = Fraction(self.random.choice(("2.20", "2.20", "2.01", "2.00", "2.00", "1.99")))
            price = (Fraction(_ODDS_TAKEN) / odds * _AFTER_MARGIN) ** len(self._markets)
            at_least = self._written(int(self._stake_minor * percent // 100 * price))
            steps.append({"cashout_stake": self.money(percent), "at_least": at_least})
        order = {"order_id": f"o{next(self._serial)}", "steps": steps, **fields}
        return self.send(kind, {"type": "order.place", **self._owner, **order})

    def place_stop_loss(self):
        """Its first step waits for the feed's worst or usual odds, and may have a floor."""

        def worth(odds):
            price = (Fraction(_ODDS_TAKEN) / Fraction(odds) * _AFTER_MARGIN) ** len(self._markets)
            return self._written(int(self._stake_minor * 30 // 100 * price))

        step = {"cashout_stake": self.money(30), "at_most": worth(self.random.choice(("2.1", "2")))}
        if self.random.random() < 0.5:
            step["at_least"] = worth("2.15")
        placement = self.place("stop-loss", (15, 20))
        placement.body["steps"].insert(0, step)
        return placement

    def use_account(self, account_id):
        self._owner["account_id"] = account_id

    def cancel(self, kind, placement):
        order_id = placement.body["order_id"]
        return self.send(kind, {"type": "order.cancel", **self._owner, "order_id": order_id})

    def shuffled(self, *sends):
        return self.random.sample(sends, len(sends))

    def ask(self, percent=None, **options):
        part = {"cashout_stake": self.money(percent)} if percent else {}
        request = {"type": "quote.request", **self._owner, **part}
        return self.send("quote request", request, topic="quote-requests", **options)

    def cashout(self, kind, quote):
        """If there was no offer, the customer tries a made-up token."""
        return self.send(
            kind if "offer_token" in quote else "cashout without an offer",
            {
                "type": "cashout.commit",
                **self._owner,
                "idempotency_key": f"k{next(self._serial)}",
                "offer_token": quote.get("offer_token", "made-up"),
                "accept": self.random.choice(("quoted", "quoted", "higher", "any")),
            },
        )

    def settle(self, kind="settlement", revision=1, outcome=None, **options):
        outcome = outcome or self.random.choice(("won", "won", "lost", "void"))
        message = {"type": "bet.settle", "bet_id": self.bet_id, "revision": revision}
        if outcome == "won":
            message["full_return"] = self.money(
                min(self.random.randrange(110, 900), self._best_percent)
            )
        return self.send(kind, message | {"outcome": outcome}, **options)

    def _written(self, minor):
        return str(Decimal(minor).scaleb(-_DECIMALS[self._currency]))
