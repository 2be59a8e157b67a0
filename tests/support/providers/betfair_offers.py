"""Betfair's messages, through the adapter and the real intake to the offer on a bet."""

import json
from datetime import timedelta
from decimal import Decimal
from types import SimpleNamespace

from cashout_contracts.markets import MarketUpdated
from cashout_contracts.reasons import Cause
from cashout_contracts.sources import SourceHeartbeat, SourceStatus
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import MarketSnapshot
from cashout_feed.betfair.messages import read_message
from cashout_feed.betfair.stream import SOURCE, Stream
from cashout_feed.common.changes import Unreadable, down, to_ms
from cashout_feed.common.output import update_record
from cashout_pricing.price import price
from cashout_pricing.terms import Terms
from cashout_quote.intake.jumps import JumpGuard
from cashout_quote.intake.markets import apply_update
from cashout_quote.intake.records import parse_markets
from tests.support.pricing import NOW

NO_GUARD = JumpGuard(10, timedelta(0))


def at(second):
    return NOW + timedelta(seconds=second)


def text(second):
    """A time as Betfair writes it."""
    return f"{at(second):%Y-%m-%dT%H:%M:%S}.000Z"


def leg(market_id, odds, selection_id="1", **fields):
    return Leg(market_id, selection_id, Decimal(odds), **fields)


class Intake:
    """The markets that the engine has stored, and what it offers from them."""

    def __init__(self):
        self.markets, self.faults, self.heartbeat = {}, [], None
        self.now, self._sequence = NOW, 0

    def add(self, changes):
        for change in changes:
            if isinstance(change, Unreadable):
                self.faults.append(change)
            elif isinstance(change, SourceHeartbeat):
                self.heartbeat = change
            else:
                self._store(change)

    def offer(self, *legs, stake="100.00", placed=-3600):
        """The amount, or the cause for there being none. `placed` is in seconds, as for `at`."""
        for market in self.markets.values() if self.heartbeat else ():
            market.source_is_down = self.heartbeat.status is SourceStatus.DOWN
            market.vouched_at = self.heartbeat.as_of
        bet = Bet("b", "a", "EUR", 2, int(Decimal(stake) * 100), legs, placed_at=at(placed))
        found = price(bet, bet.stake_minor, MarketSnapshot(self.now, self.markets), Terms())
        return found if isinstance(found, Cause) else str(bet.money(found.amount_minor))

    def _store(self, update: MarketUpdated):
        self._sequence += 1
        sent = update_record(update.model_copy(update={"sequence": self._sequence}))
        [(name, read, _)] = parse_markets([SimpleNamespace(key=sent.key, value=sent.value)]).changes
        stored = self.markets.get(name)
        self.markets[name] = apply_update(stored, read, NO_GUARD, self.now, self.now)


class Feed(Intake):
    """The same, behind the live stream. The first message after a cut answers the subscription."""

    def __init__(self, depth=50):
        super().__init__()
        self.stream, self._kind = Stream(5, Decimal(depth)), "SUB_IMAGE"

    def send(self, *changes, second=None, **fields):
        self.now = self.now + timedelta(seconds=1) if second is None else at(second)
        message = {"op": "mcm", "pt": to_ms(self.now), "ct": self._kind, "mc": changes} | fields
        self.add(self.stream.on_change(read_message(json.dumps(message).encode()), to_ms(self.now)))
        self._kind = None
        return self

    def cut(self):
        self.stream.on_disconnect()
        self.add([down(SOURCE, to_ms(self.now))])
        self._kind = "RESUB_DELTA"
        return self
