"""Random histories: a feed, a trading desk, a sportsbook and a customer, with their mistakes."""

import itertools
import random
from datetime import timedelta
from decimal import Decimal

from tests.model.payments import Model
from tests.model.records import grouped
from tests.model.simulation import PARTITIONS, Simulation

_STEPS = 24
_ODDS = ("1.25", "2.00", "2.00", "3.00", "5.00")
_COVERING = (
    ("bet", "b0"),
    ("bet", "b0"),
    ("account", "a1"),
    ("market", "m0"),
    ("group", "event:m1"),
)


class History:
    """Each has a few kinds of trouble only, or there would seldom be an offer."""

    def __init__(self, seed):
        self.engine = Simulation()
        self._chance = chance = random.Random(seed)
        self._serial = itertools.count(1000)
        self._bets, self._orders, self._updates = [], [], []
        self._source = {"source": "feed"} if chance.random() < 0.3 else {}
        self._markets = {
            name: {"odds": "2.00", "delay": chance.choice((0, 0, 1, 4)), "more": {}}
            for name in ("m0", "m1")
        }
        self._legs_to_choose = (["m0"], ["m0"], ["m0", "m1"])
        usual = [self._tap] * 4 + [self._place_order] * 2 + [self._move_price] * 3
        troubles = [
            *(self._stall, self._read_again, self._suspend, self._restart_feed),
            *(self._send_unreadable, self._repeat_update, self._lose_source),
            *(self._deduct, self._void),
            *(self._stop, self._lift, self._repeat_control, self._set_policy),
            self._stop_orders,
            *(self._amend, self._settle, self._reverse, self._cancel, self._register),
        ]
        self._actions = [*usual, self._stall, *chance.sample(troubles, 4) * 2]
        self._odds_taken = "6.00"
        if add := chance.choice((self._add_a_builder, self._add_terms, None, None)):
            add()

    def _add_a_builder(self):
        parts = [{"market_id": name, "selection_id": "home"} for name in self._markets]
        more = {"depends_on": parts, "event_id": None}
        self._markets["m2"] = {"odds": "2.00", "delay": 0, "more": more}
        self._legs_to_choose = (["m2"], ["m2"], ["m2"], ["m2", "m1"])
        self._actions += [self._decide_a_part, self._score, self._register]

    def _add_terms(self):
        """Bets are taken at about the markets' price, so that the grace period matters."""
        self._odds_taken = "2.00"
        terms = {"grace_seconds": self._chance.choice((5, 60)), "extra_delay_seconds": 2}
        policy = {"type": "policy.set", "scope": "all", "id": "all", "sequence": 1}
        self.engine.send("controls", 0, "policy:all:all", policy | terms)

    def wrong_payments(self):
        """Play the history, and return what the model says of it."""
        engine = self.engine
        for name in self._markets:
            self._update(name)
        self._register()
        for _ in range(_STEPS):
            self._chance.choice(self._actions)()
            engine.work()
            engine.wait(self._chance.choice((0.1, 0.1, 1, 2)))
            self._keep_fresh()
            engine.work()
        model = Model([record for record in engine.sent if record.topic != "commands"])
        commands = grouped((r for r in engine.sent if r.topic == "commands"), lambda r: r.key)
        by_bet = grouped(engine.events, lambda event: event["bet_id"]).items()
        return [line for bet_id, events in by_bet for line in model.judge(commands[bet_id], events)]

    # Consumers

    def _stall(self, topic=None):
        topic = topic or self._chance.choice(("commands",) * 4 + ("markets", "controls"))
        until = self.engine.now + timedelta(seconds=self._chance.choice((2, 5, 9)))
        for number in self._chance.sample(range(PARTITIONS), self._chance.randint(1, PARTITIONS)):
            self.engine.places[topic, number].stalled_until = until

    def _read_again(self):
        place = self._chance.choice(list(self.engine.places.values()))
        place.read_to = (
            self._chance.randint(0, place.read_to) if place.read_to < 8 else place.read_to - 8
        )

    # The feed

    def _update(self, name, **fields):
        market, now = self._markets[name], self.engine.now
        update = {"type": "market.updated", "market_id": name, "event_id": name, "winners": 0}
        update |= {"sequence": next(market.get("restarted", self._serial)), "as_of": now}
        update |= {"status": "open", "delay_seconds": market["delay"], **self._source}
        result = {"result": market["result"]} if "result" in market else {}
        update["selections"] = [{"selection_id": "home", "odds": market["odds"], **result}]
        self._publish_market(update | market["more"] | fields)

    def _publish_market(self, update):
        self._updates.append(update)
        partition = int(update["market_id"][1]) % PARTITIONS
        self.engine.send("markets", partition, update["market_id"], update)

    def _heartbeat(self, partition, status):
        beat = {"type": "source.heartbeat", "as_of": self.engine.now, "status": status}
        self.engine.send("markets", partition, "source:feed", beat | self._source)

    def _keep_fresh(self):
        if self._chance.random() < 0.4:
            return
        for partition in range(PARTITIONS) if self._source else ():
            self._heartbeat(partition, "up")
        for name, market in self._markets.items():
            if not self._source and (market["delay"] or name == "m2"):
                self._update(name)

    def _any_market(self):
        return self._chance.choice(("m0", *self._markets))

    def _move_price(self, **fields):
        name = self._any_market()
        self._markets[name]["odds"] = self._chance.choice(_ODDS)
        self._update(name, **fields)

    def _suspend(self):
        name, inactive = (
            self._any_market(),
            [{"selection_id": "home", "odds": "2", "active": False}],
        )
        self._update(
            name, **self._chance.choice(({"status": "suspended"}, {"selections": inactive}))
        )
        if self._chance.random() < 0.7:
            self._update(name)

    def _restart_feed(self):
        name = self._any_market()
        if self._markets[name].pop("restarted", None):
            self._publish_market({"type": "market.reset", "market_id": name})
        else:
            self._markets[name]["restarted"] = itertools.count(1)
        self._update(name)

    def _send_unreadable(self):
        self._move_price(delay_seconds="soon")

    def _repeat_update(self):
        self._publish_market(self._chance.choice([u for u in self._updates if "as_of" in u]))

    def _deduct(self):
        name = self._any_market()
        more = self._markets[name]["more"]
        more["deductions"] = [
            *more.get("deductions", ()),
            {"at": self.engine.now, "fraction": "0.2"},
        ]
        self._update(name)

    def _void(self):
        name, now = self._any_market(), self.engine.now
        self._markets[name]["more"]["voids"] = self._chance.choice(
            ([{"to": now}], [{"from": now}], [])
        )
        self._update(name)

    def _score(self):
        """The feed reopens a part at a new price, and is slow to price the builder."""
        name = self._chance.choice(("m0", "m1"))
        self._update(name, status="suspended")
        self._markets[name]["odds"] = self._chance.choice(_ODDS)
        self._update(name)

    def _decide_a_part(self):
        name, void = self._chance.choice(("m0", "m1")), {"won": False, "void_factor": "1"}
        results = (void, void, {"won": True}, {"won": False})
        self._markets[name].setdefault("result", self._chance.choice(results))
        self._update(name)

    def _lose_source(self):
        if self._source:
            self._heartbeat(self._chance.randrange(PARTITIONS), "down")
            self.engine.wait(self._chance.choice((0, 4)))

    # The trading desk

    def _control(self, enabled, **fields):
        scope, id_ = self._chance.choice(_COVERING)
        sequence = self._chance.choice((next(self._serial), self._chance.randrange(10)))
        control = {"type": "control.set", "scope": scope, "id": id_, "sequence": sequence}
        self._publish_control(control | {"enabled": enabled, **fields})

    def _publish_control(self, control):
        key = f"{control['scope']}:{control['id']}"
        self.engine.send("controls", self._chance.randrange(PARTITIONS), key, control)

    def _stop(self):
        soon = self.engine.now + timedelta(seconds=2)
        kinds = [{}, {"expires_at": soon}, {"expires_at": soon}, {"expires_at": "tomorrow"}]
        self._control(False, **self._chance.choice(kinds))

    def _lift(self):
        self._control(True)
        if self._chance.random() < 0.3:
            self._stop()

    def _stop_orders(self):
        """Often briefly, and while quote or commit is behind. The flag may be where it is void."""
        now, chance = self.engine.now, self._chance
        if chance.random() < 0.3:
            self._stall(chance.choice(("controls", "commands")))
        ends = [{"expires_at": now + timedelta(seconds=n)} for n in (0.3, 0.3, 2, -0.5)]
        fields = chance.choice([*ends, {}, {"expires_at": "tomorrow"}, {"enabled": True}])
        scope, id_ = chance.choice(_COVERING)
        stop = {"type": "control.set", "scope": scope, "id": id_, "sequence": next(self._serial)}
        stop |= {"enabled": False, **fields}
        if chance.random() < 0.3:
            self._publish_control(stop)
        self._publish_control(stop | {"cancel_orders": True})
        if chance.random() < 0.5:
            self._publish_control(stop | {"enabled": True, "sequence": next(self._serial)})

    def _repeat_control(self):
        """On the same partition as its original, as a producer's retry is."""
        if sent := [r for r in self.engine.sent if r.topic == "controls" and r.key[0] != "p"]:
            record = self._chance.choice(sent)
            self.engine.send("controls", record.partition, record.key, record.read())

    def _set_policy(self):
        scope, id_ = self._chance.choice(_COVERING[2:])
        terms = [{"margin": "0.2"}, {"max_amount": {"EUR": "15"}}, {"margn": "0"}, {}]
        terms += [{"shadow": True}, {"shadow": False}]
        terms += [{"grace_seconds": 0}, {"extra_delay_seconds": 1}]
        policy = {"type": "policy.set", "scope": scope, "id": id_, "sequence": next(self._serial)}
        self.engine.send(
            "controls", 0, f"policy:{scope}:{id_}", policy | self._chance.choice(terms)
        )

    # The sportsbook and its customer

    def _command(self, bet, type_, **fields):
        """The sportsbook's producer and the gateway's may hash a bet differently."""
        command = {"type": type_, "bet_id": bet["bet_id"], **fields}
        command["correlation_id"] = f"c{next(self._serial)}"
        partition = bet["partitions"]["account_id" in fields and type_ != "bet.register"]
        self.engine.send("commands", partition, bet["bet_id"], command)

    def _legs(self, bet, odds):
        taken = {"odds": "9.00", "base_odds": odds} if bet["is_boosted"] else {"odds": odds}
        return [{"market_id": name, "selection_id": "home", **taken} for name in bet["markets"]]

    def _register(self):
        bet = {"bet_id": f"b{len(self._bets)}", "account_id": "a1", "revisions": [1, 2, 3, 4, 5, 6]}
        bet["markets"] = self._chance.choice(self._legs_to_choose)
        bet["is_boosted"] = self._chance.random() < 0.2
        bet["partitions"] = [self._chance.randrange(PARTITIONS) for _ in range(2)]
        self._bets.append(bet)
        if has_early_order := self._chance.random() < 0.15:
            self._place_order(bet)
        if self._chance.random() < 0.2:
            self._stall()
        slip = {"currency": "EUR", "stake": "100.00", "legs": self._legs(bet, self._odds_taken)}
        self._command(bet, "bet.register", account_id="a1", **slip)
        if has_early_order and self._chance.random() < 0.3:
            self.engine.work()
            self.engine.places["commands", bet["partitions"][1]].read_to = 0

    def _any_bet(self):
        return self._chance.choice([self._bets[0], self._bets[-1]])

    def _revision(self, bet):
        """Each once, and not always in order."""
        left = bet["revisions"]
        return left.pop(self._chance.randrange(min(2, len(left)))) if left else next(self._serial)

    def _amend(self):
        bet = self._any_bet()
        lower = {"legs": self._legs(bet, self._chance.choice(("1.50", "3.00")))}
        change = self._chance.choice((lower, lower, {"eligible": True}, {"eligible": False}))
        self._change(bet, "bet.amend", **change)

    def _settle(self):
        bet, outcome = self._any_bet(), self._chance.choice(("void", "reopened"))
        self._change(bet, "bet.settle", outcome=outcome)

    def _change(self, bet, type_, **fields):
        """Often while commit is behind, and just before a price moves."""
        if is_racing := self._chance.random() < 0.4:
            self._stall("commands")
        self._command(bet, type_, revision=self._revision(bet), **fields)
        if is_racing:
            self._move_price()

    def _reverse(self):
        if paid := [event for event in self.engine.events if "cashout" in event]:
            event, resume = self._chance.choice(paid), self._chance.random() < 0.5
            bet = self._bets[int(event["bet_id"][1:])]
            self._command(bet, "cashout.reverse", cashout_id=event["event_id"], resume=resume)

    def _tap(self):
        bet = self._any_bet()
        if token := getattr(self.engine.offer(bet, "4.00"), "offer_token", None):
            tap = {"account_id": "a1", "idempotency_key": f"k{next(self._serial)}"}
            accept = self._chance.choice(("quoted", "higher", "any"))
            self._command(bet, "cashout.commit", **tap, offer_token=token, accept=accept)

    def _place_order(self, bet=None):
        bet = bet or self._any_bet()
        prices = (Decimal(self._odds_taken) / Decimal(self._chance.choice(_ODDS)) for _ in range(2))
        amounts = (
            f"{3 * (Decimal('0.94') * price) ** len(bet['markets']):.2f}" for price in prices
        )
        steps = [{"cashout_stake": "3.00", "at_least": amount} for amount in amounts]
        for step in (step for step in steps if self._chance.random() < 0.25):
            step["at_most"] = f"{Decimal(step['at_least']) * Decimal('1.3'):.2f}"
            if self._chance.random() < 0.3:
                del step["at_least"]
        self._orders.append((bet, order_id := f"o{next(self._serial)}"))
        self._command(bet, "order.place", account_id="a1", order_id=order_id, steps=steps)

    def _cancel(self):
        if self._orders:
            bet, order_id = self._chance.choice(self._orders)
            self._command(bet, "order.cancel", account_id="a1", order_id=order_id)
