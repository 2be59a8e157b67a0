"""The engine's intake and rules, on topics and a store that are held in memory.

Every decision is the engine's own code. What stands in for its SQL is here: heartbeats, the winning
policy, how far each partition is caught up, and which timers may pay. Any consumer can stall, or
read records again.
"""

import json
from collections import defaultdict
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from types import SimpleNamespace

from cashout_commit.rules.received import receive
from cashout_commit.rules.replies import ReadyTimer
from cashout_contracts.policies import PolicyTerms, SetPolicy
from cashout_contracts.quotes import RequestQuote
from cashout_contracts.topics import Topic
from cashout_domain.controls import ControlHistory
from cashout_domain.markets import UNTIL_LIFTED, MarketSnapshot
from cashout_domain.policies import Policy
from cashout_pricing.terms import Terms
from cashout_quote.intake.apply import apply_record
from cashout_quote.intake.control_records import read_record
from cashout_quote.intake.jumps import JumpGuard
from cashout_quote.intake.records import parse_markets
from cashout_quote.offers import answer_request
from tests.model.records import Record
from tests.support.rules import KEYRING, Rules

PARTITIONS = 2
_GUARD, _TERMS = JumpGuard(10, timedelta(seconds=10)), Terms()
_LOG_APPEND_TIME = 1


@dataclass
class Partition:
    topic: str
    number: int
    caught_up_at: datetime
    stalled_until: datetime
    records: list = field(default_factory=list)
    read_to: int = 0


class Simulation(Rules):
    def __init__(self):
        super().__init__()
        self.sent = []
        """Every record, as the model takes it."""
        self.places = {
            (topic, number): Partition(topic, number, self.now, self.now)
            for topic in ("markets", "controls", "commands")
            for number in range(PARTITIONS)
        }
        self._controls = defaultdict(ControlHistory)
        self._policies = {}
        self._sources = defaultdict(dict)
        self._timers = {}
        self._snapshot = None

    def send(self, topic, partition, key, message):
        place, at = self.places[topic, partition], self.now.timestamp()
        value = json.dumps(message, default=datetime.isoformat).encode()
        where = {"topic": topic, "partition": partition, "offset": len(place.records)}
        stamp = {"timestamp": round(at * 1000), "timestamp_type": _LOG_APPEND_TIME}
        place.records.append(SimpleNamespace(key=key.encode(), value=value, **where, **stamp))
        self.sent.append(Record(at=at, acknowledged_at=at, key=key, value=value, **where))
        self.wait(0.002)

    def offer(self, bet, stake):
        """The answer to a request for a quote."""
        request = RequestQuote(**{n: bet[n] for n in ("bet_id", "account_id")}, cashout_stake=stake)
        stored = self.bets.get(bet["bet_id"])
        return answer_request(request, "quote", stored, self._read_snapshot(), _TERMS, KEYRING)

    def work(self):
        """Each consumer that is not stalled reads on, and the timers run."""
        self.wait(0.002)
        for place in (each for each in self.places.values() if each.stalled_until <= self.now):
            if place.topic != "commands":
                for record in place.records[place.read_to :]:
                    (self._take_market if place.topic == "markets" else self._take_control)(record)
                place.read_to, place.caught_up_at = len(place.records), self.now
        self._run_timers()
        for place in (each for each in self.places.values() if each.stalled_until <= self.now):
            if place.topic == "commands":
                self._take_commands(place)
        self._run_timers()

    def snapshot(self):
        return self._snapshot

    def _decide(self, arrivals, timers):
        self.wait(0.002)
        self._snapshot = self._read_snapshot()
        for timer in self.decide_batch(arrivals, timers)[1]:
            self._timers.setdefault(timer[:2], (timer, self.now))

    def _take_commands(self, place):
        while unread := place.records[place.read_to : place.read_to + 2]:
            self._decide(list(map(_arrival, unread)), [])
            place.read_to += len(unread)
        place.caught_up_at = self.now

    def _run_timers(self):
        may_pay = [key for key, (timer, at) in self._timers.items() if self._may_pay(timer, at)]
        if may_pay or any(bet.live_orders and not bet.pending for bet in self.bets.values()):
            self._decide([], [self._timers.pop(key)[0] for key in may_pay])
        for bet in (bet for bet in self.bets.values() if bet.pending and bet.due_at <= self.now):
            if not self._waits_for_an_update(bet):
                timer = ReadyTimer(bet.bet_id, bet.version, 0)
                self._timers.setdefault(timer[:2], (timer, self.now))

    def _waits_for_an_update(self, bet):
        markets = self._read_snapshot().markets
        in_play = [markets[market_id] for market_id in bet.pending.in_play_market_ids]
        is_late = self.now > bet.due_at + _TERMS.max_live_price_age
        return not is_late and any(market.current_at < bet.due_at for market in in_play)

    def _may_pay(self, timer, ready_at):
        own = {each.partition for each in self.partitions if each.bet_id == timer.bet_id}
        return all(self.places["commands", number].caught_up_at >= ready_at for number in own)

    def _take_market(self, record):
        batch, arrived_at = parse_markets([record]), _time_of(record)
        for market_id, content, _ in batch.changes:
            self.markets[market_id] = apply_record(
                *(self.markets.get(market_id), market_id, content, _GUARD),
                partition=record.partition,
                arrived_at=arrived_at,
                now=self.now,
            )
        for beat in batch.heartbeats:
            new = SimpleNamespace(as_of=arrived_at, down_as_of=None, down_until=None)
            stored = self._sources[beat.source].setdefault(beat.partition, new)
            if arrived_at >= stored.as_of:
                if beat.is_down or stored.down_as_of == stored.as_of:
                    stored.down_until = self.now
                stored.as_of = arrived_at
                stored.down_as_of = arrived_at if beat.is_down else stored.down_as_of

    def _take_control(self, record):
        sent = read_record(record, {}, self.now).content
        if isinstance(sent, SetPolicy):
            stored = self._policies.get((sent.scope, sent.id))
            if not stored or sent.sequence > stored.sequence:
                terms = {name: getattr(sent, name) for name in PolicyTerms.model_fields}
                key = sent.scope, sent.id
                self._policies[key] = Policy(*key, sent.sequence, **terms)
        elif sent:
            self._controls[sent.scope, sent.id].apply(sent, self.now)

    def _read_snapshot(self):
        held_until = {
            covered: max(ends)
            for covered, history in self._controls.items()
            if (ends := [each.off_until for each in history.controls if each.off_until])
        }
        for bet in (bet for bet in self.bets.values() if bet.held_from):
            covered = "bet", bet.bet_id
            lifts = (each for each in self._controls[covered].controls if each.enabled)
            end = min((c.set_at for c in lifts if c.sent_at > bet.held_from), default=UNTIL_LIFTED)
            held_until[covered] = max(end, held_until.get(covered, end))
        intake = (place for place in self.places.values() if place.topic != "commands")
        return MarketSnapshot(
            self.now,
            {market_id: self._with_source(market) for market_id, market in self.markets.items()},
            held_until,
            caught_up_at=min(place.caught_up_at for place in intake),
            policies=self._policies,
            orders_canceled_until=self._orders_canceled_until(),
        )

    def _orders_canceled_until(self):
        ends = {}
        for covered, history in self._controls.items():
            for stop in (c for c in history.controls if c.cancel_orders and not c.came_expired):
                ends[covered] = max(stop.off_until, ends.get(covered, stop.off_until))
        return ends

    def _with_source(self, market):
        if not (beats := self._sources.get(market.source)):
            return market
        market, own = copy(market), beats.get(market.partition)
        downs = [each for each in beats.values() if each.down_as_of]
        market.vouched_at = own and own.as_of
        market.source_is_down = any(not own or each.down_as_of >= own.as_of for each in downs)
        market.source_down_until = max((each.down_until for each in downs), default=None)
        return market


def _time_of(record):
    return datetime.fromtimestamp(record.timestamp / 1000, UNTIL_LIFTED.tzinfo)


def _arrival(record):
    place = f"{record.partition}/{record.offset}"
    return receive(Topic.COMMANDS, record.value, _time_of(record), place, record.partition)
