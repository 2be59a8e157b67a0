"""Takes Sportradar's messages through the adapter, intake and pricing, with no I/O."""

import json
import re
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from cashout_contracts.markets import MarketUpdated
from cashout_contracts.parsing import parse as parse_record
from cashout_contracts.reasons import Cause
from cashout_contracts.sources import SourceHeartbeat
from cashout_contracts.topics import Topic
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import MarketSnapshot, Selection
from cashout_feed.common.changes import down, from_ms
from cashout_feed.uof.documents import parse
from cashout_feed.uof.producers import Producer, RecoveryLog
from cashout_feed.uof.translator import Translator
from cashout_pricing.price import price
from cashout_pricing.terms import Terms
from cashout_quote.intake.jumps import JumpGuard
from cashout_quote.intake.markets import apply_update
from tests.support.pricing import stored_market
from tests.support.providers.uof import (
    DESCRIPTIONS,
    EVENT,
    LIVE,
    PREMATCH,
    likely,
    market,
    message,
    odds_change,
    outcome,
    routing_key,
    settlement,
    system,
)

START_MS = 1_800_000_000_000
SECOND, MINUTE, HOUR = 1000, 60_000, 3_600_000

OPEN, VOID, WON = "190.00", "95.00", "380.00"
SUSPENDED = "market_suspended"
LOST_1 = settlement(outcome(1, result=0), outcome(3, result=1))
SCORERS = ONE, OTHER, _ = "sr:player:1", "sr:player:2", "sr:player:3"
FIXTURE_PATH = "sports/en/sport_events/sr:match:42/fixture.xml"

_NO_GUARD = JumpGuard(10, timedelta(0))


def before_the_match(*markets):
    return odds_change(*markets or [likely()], product=PREMATCH, started=False)


def cancel(*outcomes, kind="bet_cancel", **window):
    return message(kind, market(1, *outcomes), **window)


def rollback_cancel(**window):
    return cancel(kind="rollback_bet_cancel", **window)


def scorer_is(id_, result):
    return settlement(outcome(id_, result=result), market_id=40)


class Feed:
    """Both producers are up at the start. A market is named by its id after the event's."""

    def __init__(self):
        self.now_ms, self.sequence = START_MS, 0
        self.updates, self.stored, self.heartbeats = {}, {}, {}
        self.notes, self.unreadable, self.sends_all = {}, [], True
        self.take_over()

    def __call__(self, *messages):
        for xml in messages:
            self.now_ms += 1
            body = xml.replace("{now}", str(self.now_ms)).encode()
            kind = re.findall(r"<([a-z_]+)", xml)[0]
            key = routing_key(kind, None if kind in ("alive", "snapshot_complete") else EVENT)
            if event_id := self.translator.event_to_recall(key):
                self.translator.state.recall(event_id, self.stored.values())
            self.publish(self.translator.on_message(key, body, self.now_ms))
            self.publish(self.translator.check(self.now_ms))
            while self.sends_all and (unsent := self.translator.take_some_unsent()):
                self.publish(unsent)
        return self

    def __getitem__(self, key):
        """The market's last update."""
        return self.updates[f"{EVENT}/{key}"]

    def take_over(self):
        """Start a new replica from what is stored, and complete its recoveries."""
        producers = [Producer(id_, 20 * SECOND, 10 * HOUR) for id_ in (LIVE, PREMATCH)]
        self.translator = Translator(producers, RecoveryLog(0), 5)
        self.now_ms += 1
        self.publish(down(f"uof:{id_}", self.now_ms) for id_ in (LIVE, PREMATCH))
        for found in self.stored.values():
            self.translator.restore_market(found)
        self.translator.restore_notes(json.loads(json.dumps(self.notes)))
        self.learn(DESCRIPTIONS)
        self.wait(0)
        return self.complete_recoveries()

    def complete_recoveries(self):
        while self.translator.to_request:
            recovery = self.translator.to_request.pop()
            self(system("snapshot_complete", recovery.producer, request_id=recovery.request_id))
        return self

    def wait(self, ms):
        """Let the time pass, with an `alive` from each producer every ten seconds."""
        until_ms = self.now_ms + ms
        while True:
            self.now_ms = min(self.now_ms + 10 * SECOND, until_ms)
            self(*(system("alive", producer, subscribed=1) for producer in (LIVE, PREMATCH)))
            if self.now_ms >= until_ms:
                return self

    def learn(self, xml, path=""):
        self.publish(self.translator.on_document(path, parse(xml.encode())))
        return self

    def answer(self, xml, lines=None):
        """Apply an answer of the probabilities API. Return the lines that it was asked about."""
        lines = lines or self.translator.withdrawn_lines()
        answer = xml and parse(xml.replace("{now}", str(self.now_ms)).encode())
        self.publish(self.translator.on_probabilities(lines, answer, self.now_ms))
        return lines

    def publish(self, changes):
        for change in changes:
            if isinstance(change, MarketUpdated):
                self._store(change)
            elif isinstance(change, SourceHeartbeat):
                self.heartbeats[change.source] = change
            else:
                self.unreadable.append(change)
        self.notes = {
            k: v for k, v in (self.notes | self.translator.state.notes).items() if v is not None
        }
        self.translator.state.notes.clear()

    def statuses(self):
        return {id_.removeprefix(f"{EVENT}/"): u.status for id_, u in self.updates.items()}

    def single(self, key="1", selection="1", *other_legs, placed_ms=START_MS):
        """The offer on 100.00 taken at 4.00, which is 190.00 at a chance of a half."""
        legs = (Leg(f"{EVENT}/{key}", selection, Decimal(4)), *other_legs)
        bet = Bet("b", "a", "EUR", 2, 10_000, legs, placed_at=from_ms(placed_ms))
        now = from_ms(self.now_ms)
        markets = {id_: self._with_source(found) for id_, found in self.stored.items()}
        markets["other"] = stored_market("other", Selection(Decimal(2)), as_of=now, starts_at=None)
        found = price(bet, bet.stake_minor, MarketSnapshot(now, markets), Terms())
        return found if isinstance(found, Cause) else str(bet.money(found.amount_minor))

    def double(self, key="1", selection="1", **placed):
        """With a leg elsewhere that has not moved: 95.00 if the first is void, 380.00 if won."""
        return self.single(key, selection, Leg("other", "home", Decimal(2)), **placed)

    def _store(self, update):
        self.sequence += 1
        self.updates[update.market_id], now = update, from_ms(self.now_ms)
        record = update.model_copy(update={"sequence": self.sequence}).to_json()
        self.stored[update.market_id] = apply_update(
            self.stored.get(update.market_id),
            parse_record(Topic.MARKETS, record),
            _NO_GUARD,
            now,
            now,
        )

    def _with_source(self, found):
        if (heartbeat := self.heartbeats.get(found.source)) is None:
            return found
        is_down = heartbeat.status == "down"
        return replace(found, vouched_at=heartbeat.as_of, source_is_down=is_down)
