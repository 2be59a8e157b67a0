"""What the sportsbook and its customers do. A story is the life of one bet.

It yields the records to send together, and is resumed with their answers. Its choices come from
the seed and the bet's number alone.
"""

import itertools
import random
from decimal import Decimal
from typing import NamedTuple

from tests.faults.feed import IN_PLAY, PRE_MATCH

STORIES = {}
"""With their weights."""

_DECIMALS = {"EUR": 2, "JPY": 0, "KWD": 3}


class Send(NamedTuple):
    kind: str
    """What the summary calls it."""
    body: dict | bytes | None
    topic: str = "commands"
    route: str | int = "right key"
    """Or "wrong key", "no key", or the number of a partition."""
    broken: bool = False
    pending_will_do: bool = False


class Punter:
    """Writes the messages of one bet."""

    def __init__(self, seed, number):
        self.random = random.Random(f"{seed}/{number}")
        self.bet_id = f"b{number}"
        self._owner = {"bet_id": self.bet_id, "account_id": f"a{self.random.randrange(50_000)}"}
        self._currency = self.random.choice(list(_DECIMALS))
        self._stake_minor = self.random.randrange(500, 50_000)
        self._serial = itertools.count()

    def money(self, percent_of_stake):
        minor = self._stake_minor * percent_of_stake // 100
        return str(Decimal(minor).scaleb(-_DECIMALS[self._currency]))

    def send(self, kind, message, **options):
        """A third of all records have the wrong partition key, or none."""
        route = self.random.choice(("right key",) * 4 + ("wrong key", "no key"))
        body = message | {"correlation_id": f"{self.bet_id}.{next(self._serial)}"}
        return Send(kind, body, **{"route": route} | options)

    def again(self, sent, kind="repeat, same key", **changes):
        return self.send(kind, sent.body | changes, topic=sent.topic)

    def register(self, markets=PRE_MATCH, **options):
        chosen = self.random.sample(markets, self.random.choice((1, 1, 1, 2, 3)))
        legs = [{"market_id": name, "selection_id": "home", "odds": "2.50"} for name in chosen]
        bet = {"currency": self._currency, "stake": self.money(100), "legs": legs}
        return self.send("registration", {"type": "bet.register", **self._owner, **bet}, **options)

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
            message["full_return"] = self.money(self.random.randrange(110, 900))
        return self.send(kind, message | {"outcome": outcome}, **options)


def story(weight):
    def add(function):
        STORIES[function] = weight
        return function

    return add


def stories(seed):
    """Bet ids with their stories, without end."""
    for number in itertools.count():
        punter = Punter(seed, number)
        (tell,) = punter.random.choices(list(STORIES), list(STORIES.values()))
        yield punter.bet_id, tell(punter)


def _offer(punter, markets=PRE_MATCH, percent=None):
    yield [punter.register(markets)]
    (quote,) = yield [punter.ask(percent)]
    return quote


@story(weight=4)
def taps_again_and_again(punter):
    quote = yield from _offer(punter, percent=punter.random.choice((None, 30)))
    tap = punter.cashout("cashout", quote)
    yield [tap, punter.again(tap), punter.cashout("repeat, new key", quote)]
    yield [punter.again(tap), punter.cashout("repeat, new key", quote), punter.settle()]


@story(weight=5)
def sells_in_parts(punter):
    yield [punter.register()]
    for percent in (20, 25, 15, punter.random.choice((10, None))):
        (quote,) = yield [punter.ask(percent)]
        tap = punter.cashout("partial cashout" if percent else "cashout", quote)
        yield [tap, punter.again(tap)] if punter.random.random() < 0.5 else [tap]
    settlement = punter.settle()
    yield [settlement, punter.again(settlement)]


@story(weight=3)
def cashes_out_in_play(punter):
    quote = yield from _offer(punter, IN_PLAY, punter.random.choice((None, 40)))
    tap = punter.cashout("cashout in play", quote)
    yield [tap, punter.again(tap), punter.cashout("repeat, new key", quote)]
    yield [punter.again(tap), punter.settle()]


@story(weight=2)
def races_a_settlement(punter):
    quote = yield from _offer(punter, percent=punter.random.choice((None, 50)))
    race = [punter.cashout("cashout", quote), punter.settle("racing settlement")]
    punter.random.shuffle(race)
    yield race
    yield [punter.again(sent) for sent in race]


@story(weight=1)
def is_settled_during_the_delay(punter):
    quote = yield from _offer(punter, IN_PLAY)
    tap = punter.cashout("cashout in play", quote)
    yield [tap._replace(pending_will_do=True)]
    yield [punter.settle("racing settlement"), punter.again(tap)]
    yield [punter.again(tap)]


@story(weight=1)
def is_reopened_and_settled_again(punter):
    yield [punter.register(), punter.settle(outcome="won")]
    yield [punter.settle("resettlement", 2, "reopened")]
    (quote,) = yield [punter.ask(60)]
    later = [punter.settle("resettlement", revision) for revision in (4, 3)]
    yield [punter.cashout("partial cashout", quote), *later]


@story(weight=1)
def is_settled_before_it_is_registered(punter):
    early = punter.settle("settlement ahead of its bet", pending_will_do=True)
    yield [early]
    registration = punter.register()
    yield [registration, punter.again(registration), punter.again(early)]


@story(weight=1)
def reuses_keys(punter):
    kind = "same key, other content"
    registration = punter.register()
    yield [registration]
    _, quote = yield [punter.again(registration, kind, stake=punter.money(200)), punter.ask(30)]
    tap = punter.cashout("partial cashout", quote)
    other = "any" if tap.body["accept"] != "any" else "quoted"
    stranger = punter.again(tap, "another account's bet", account_id="stranger")
    yield [tap, punter.again(tap, kind, accept=other), stranger]
    settlement = punter.settle(outcome="lost")
    yield [settlement, punter.again(settlement, kind, outcome="void")]


@story(weight=1)
def comes_among_broken_records(punter):
    quote = yield from _offer(punter)
    tap = punter.cashout("cashout", quote)
    garbage = (None, b"", b"\xff\xfe\x00", b"[]", b'{"type": "cashout.commit", "bet_id": "')
    flaws = ({"offer_token": None}, {"accept": "whatever"}, {"type": "cashout.unheard-of"})
    too_fine = punter.settle(outcome="won").body | {"revision": 9, "full_return": "1.00005"}
    yield [
        Send("broken record", punter.random.choice(garbage), route="no key", broken=True),
        punter.send("broken record", tap.body | punter.random.choice(flaws), broken=True),
        tap,
        punter.send("broken record", too_fine, broken=True),
    ]
