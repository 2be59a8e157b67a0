"""What the sportsbook and its customers do. A story is the life of one bet.

It yields the records to send together, and is resumed with their answers. One that places an
order sees to its end, or the feed could fill it while the checker is reading.
"""

import itertools

from tests.long.faults.feed import BUILDERS, EXCLUDED_ACCOUNTS, IN_PLAY, NEW_CUSTOMERS, PRE_MATCH
from tests.long.faults.punter import Pause, Punter, Send
from tests.support.messages import timestamp

STORIES = {}
"""With their weights."""


def story(weight):
    def add(function):
        STORIES[function] = weight
        return function

    return add


def stories(seed, weights):
    """Bet ids with their stories, without end."""
    for number in itertools.count():
        punter = Punter(seed, number)
        (tell,) = punter.random.choices(list(weights), list(weights.values()))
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
    race = punter.shuffled(punter.cashout("cashout", quote), punter.settle("racing settlement"))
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


def _either(punter):
    return punter.random.choice((PRE_MATCH, IN_PLAY))


@story(weight=2)
def climbs_a_ladder(punter):
    yield [punter.register(_either(punter))]
    expiry = {"expires_at": timestamp(2)} if punter.random.random() < 0.2 else {}
    ladder = punter.place("order", punter.random.choice(((15, 20, 25), (30, 60))), **expiry)
    yield [ladder, punter.again(ladder)]
    other = punter.again(ladder, "same key, other content", steps=ladder.body["steps"][1:])
    yield [other, *([punter.place("order", (10, 45))] if punter.random.random() < 0.3 else [])]
    yield punter.pause(5)
    yield [punter.again(ladder), punter.settle("racing settlement")]


@story(weight=1)
def sets_a_stop_loss(punter):
    yield [punter.register(_either(punter))]
    stop_loss = punter.place_stop_loss()
    yield [stop_loss, punter.again(stop_loss), punter.place("order", (10,))]
    yield punter.pause(5)
    yield [punter.again(stop_loss), punter.settle("racing settlement")]


@story(weight=1)
def excludes_itself(punter):
    punter.use_account(punter.random.choice(EXCLUDED_ACCOUNTS))
    yield [punter.register(_either(punter))]
    for _ in range(2):
        yield [punter.place("order of a self-excluded account", (15, 20))]
        yield punter.pause(4)
    yield [punter.settle("racing settlement")]


@story(weight=2)
def cancels_as_a_step_fills(punter):
    yield [punter.register(punter.random.choice((PRE_MATCH, IN_PLAY, IN_PLAY)))]
    ladder = punter.place("order")
    yield [ladder]
    yield punter.pause(2)
    cancel = punter.cancel("cancel racing a fill", ladder)
    yield [cancel, punter.again(cancel), punter.again(ladder)]
    yield punter.pause(2)
    yield [punter.again(cancel), punter.settle()]


@story(weight=1)
def cancels_ahead_of_its_order(punter):
    yield [punter.register(_either(punter))]
    ladder = punter.place("order")
    cancel = punter.cancel("cancel ahead of its order", ladder)
    yield [cancel] if punter.random.random() < 0.5 else [cancel, punter.again(ladder, "order")]
    yield [ladder, punter.again(cancel)]


@story(weight=2)
def taps_beside_a_ladder(punter):
    quote = yield from _offer(punter, _either(punter), punter.random.choice((None, 50)))
    ladder = punter.place("order")
    # A customer's key is free to look like a step's.
    tap = punter.cashout("cashout racing an order", quote)
    tap.body["idempotency_key"] = f"{ladder.body['order_id']}/1"
    yield punter.shuffled(ladder, tap)
    (quote,) = yield [punter.ask()]
    yield punter.shuffled(
        punter.cashout("cashout racing an order", quote),
        punter.place("order", (10, 12)),
        punter.settle("racing settlement"),
    )


@story(weight=2)
def is_amended_as_it_cashes_out(punter):
    quote = yield from _offer(punter, _either(punter), 30)
    first = punter.amend("racing amendment")
    yield punter.shuffled(punter.cashout("partial cashout", quote), first, punter.again(first))
    other = punter.again(first, "same key, other content", legs=punter.legs("3.00"))
    _, quote = yield [other, punter.ask(20)]
    later = [punter.amend("racing amendment", revision) for revision in (2, 3)]
    yield punter.shuffled(punter.cashout("partial cashout", quote), punter.place("order"), *later)
    yield [punter.settle()]


@story(weight=1)
def is_amended_before_it_is_registered(punter):
    registration = punter.register()
    early = punter.amend("amendment ahead of its bet", pending_will_do=True)
    yield [early, punter.settle("settlement ahead of its bet", pending_will_do=True)]
    yield [registration, punter.again(early), punter.amend(revision=2)]


@story(weight=3)
def sells_any_kind_of_bet(punter):
    yield [punter.register_any_kind(_either(punter))]
    (quote,) = yield [punter.ask(30)]
    tap = punter.cashout("partial cashout", quote)
    yield punter.shuffled(tap, punter.again(tap), punter.place("order", (10, 15)))
    (quote,) = yield [punter.ask()]
    yield punter.shuffled(punter.cashout("cashout", quote), punter.settle("racing settlement"))


@story(weight=1)
def waits_for_its_starting_price(punter):
    registration = punter.register()
    yield [punter.again(registration, "registration at SP", legs=punter.legs("SP"))]
    yield punter.shuffled(punter.ask(), punter.place("order"), punter.amend())
    yield [punter.settle("racing settlement")]


@story(weight=3)
def has_a_cashout_reversed(punter):
    markets = _either(punter)
    yield [
        punter.register_any_kind(markets)
        if punter.random.random() < 0.3
        else punter.register(markets)
    ]
    (quote,) = yield [punter.ask(punter.random.choice((None, 40)))]
    tap = punter.cashout("cashout", quote)
    (paid,) = yield [tap]
    (quote,) = yield [punter.ask(20)]
    undo, settlement = punter.reverse(paid), punter.settle("racing settlement")
    rival = punter.random.choice((settlement, punter.cashout("partial cashout", quote)))
    yield punter.shuffled(undo, punter.again(undo), rival)
    yield [punter.again(tap), punter.again(undo), punter.settle("resettlement", revision=2)]


@story(weight=2)
def sells_a_bet_builder(punter):
    """Alone, or with another leg, which may be on one of its parts."""
    builder, other = punter.random.choice(list(BUILDERS)), punter.random.choice(PRE_MATCH[1:4])
    yield [punter.register(punter.random.choice(([builder], [builder], [builder, other])))]
    (quote,) = yield [punter.ask(30)]
    yield punter.shuffled(punter.cashout("bet builder", quote), punter.place("order", (10, 15)))
    yield punter.pause(2)
    yield [punter.settle()]


@story(weight=2)
def changes_its_mind(punter):
    """A boosted bet at about the market's price, which may be in its grace period."""
    registration = punter.register(_either(punter), topic="commands")
    legs = [leg | {"base_odds": "2.00"} for leg in punter.legs("3.00")]
    yield [punter.again(registration, "boosted bet", legs=legs, groups=[NEW_CUSTOMERS])]
    for percent in (30, None):
        (quote,) = yield [punter.ask(percent)]
        yield [punter.cashout("cashout of a new bet", quote)]
        yield punter.pause(5)


def orders_at_any_price(punter, market, placed):
    """For a fault to play on a market that it has halted. Adds the order's answer to `placed`."""
    step = {"cashout_stake": punter.money(50), "at_least": punter.money(1)}
    sends = [punter.register([market]), punter.place("order during a halt", steps=[step])]
    # One partition keeps them in order.
    _, answer = yield [send._replace(topic="commands", route=0) for send in sends]
    placed.append(answer)
    yield Pause(1)
    yield [punter.settle()]
