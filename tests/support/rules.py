"""The commit rules, run a batch at a time with a clock and a market that the test moves."""

import json
from collections import defaultdict
from datetime import timedelta
from decimal import Decimal

from cashout_commit.batch.messages import event_message
from cashout_commit.batch.rows import history_rows
from cashout_commit.rules.commands import command_for
from cashout_commit.rules.decide import decide
from cashout_commit.rules.received import receive
from cashout_commit.rules.replies import Origin, ReadyTimer
from cashout_commit.rules.state import BatchState, Change, Loaded, QueuedReply
from cashout_contracts.topics import Topic
from cashout_domain.events import STORED_EVENT, PastEvent, evolve
from cashout_domain.markets import UNTIL_LIFTED, MarketSnapshot, Selection
from cashout_pricing.terms import Terms
from cashout_pricing.tokens import Keyring, Offer
from tests.support import messages
from tests.support.pricing import NOW, stored_market

KEYRING = Keyring(["k" * 32])


class Rules:
    """Takes and gives the contract's messages, as dicts."""

    def __init__(self):
        self.now = NOW
        self.markets = {}
        self.switched_off = frozenset()
        self.bets = {}
        self.orders = {}
        self.events = []
        self.ledger = []
        self.partitions = set()
        self._operations = {}
        self._unpaid_counts = {}
        self._repeats = []
        self._refusals = {}
        self.histories = defaultdict(list)
        """By bet, its events as they read after being stored."""

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)

    def show(self, market_id, odds, **fields):
        home = Selection(Decimal(odds))
        self.markets[market_id] = stored_market(market_id, home, as_of=self.now, **fields)

    def tap(self, bet, stake_minor):
        """A cashout that takes any price, with an offer for the bet as it is now."""
        stored, expires_at = self.bets[bet["bet_id"]], self.now + timedelta(seconds=10)
        offer = Offer(stored.bet_id, stored.account_id, stored.version, stake_minor, 1, expires_at)
        return messages.cashout(bet | {"offer_token": KEYRING.sign(offer)}, accept="any")

    def ask(self, command):
        """Decide one command, and return its answer."""
        asker = {"correlation_id": messages.new_id("c")}
        return next(a for a in self.run([command | asker]) if asker.items() <= a.items())

    def run(self, commands):
        """Decide one batch and return its answers. Each command needs a correlation id."""
        values = [c if isinstance(c, bytes) else json.dumps(c).encode() for c in commands]
        return self.decide([receive(Topic.COMMANDS, value) for value in values])

    def decide(self, arrivals):
        """No command is ever behind, so each timer pays in the pass after it is found."""
        answers, timers = self.decide_batch(arrivals, [])
        timers += [ReadyTimer(b.bet_id, b.version, 0) for b in self.bets.values() if b.pending]
        while timers:
            more, timers = self.decide_batch([], timers)
            answers += more
        return answers

    def snapshot(self):
        return MarketSnapshot(
            self.now, self.markets, dict.fromkeys(self.switched_off, UNTIL_LIFTED)
        )

    def decide_batch(self, arrivals, timers):
        """Return the answers, and the timers that were found ready."""
        stored = self.bets, self._operations, self.orders
        more = self._unpaid_counts, self._repeats, self.histories, self._refusals, timers
        loaded = Loaded(*stored, self.snapshot(), *more)
        batch = BatchState(loaded, Terms(), KEYRING)
        decide(batch, [command_for(m, Origin(m.correlation_id, ""), how) for m, how in arrivals])
        self.bets |= batch.decisions.bets
        self.orders |= batch.decisions.orders
        self._operations |= batch.decisions.operations
        self._unpaid_counts = batch.unpaid_counts
        self._refusals |= {each.record_id: each.result for each in batch.decisions.refusals}
        self.partitions |= batch.decisions.partitions
        self._repeats = [r for each in batch.decisions.waiting_repeats.values() for r in each]
        outputs, (event_rows, ledger) = batch.decisions.outputs, history_rows(batch.decisions)
        self.ledger += ledger
        for row in event_rows:
            event = STORED_EVENT.validate_json(row.fact)
            self.histories[row.bet_id].append(PastEvent(event, row.version, self.now))
        for change in (output for output in outputs if isinstance(output, Change)):
            self.events.append(json.loads(event_message(change).to_json()))
        answers = [json.loads(each.body) for each in outputs if isinstance(each, QueuedReply)]
        return answers, batch.decisions.ready_timers

    def replayed(self, bet_id):
        """The bet, rebuilt from nothing but its events as they are stored."""
        bet = None
        for event, _, at in self.histories[bet_id]:
            bet = evolve(bet, event, at)
        return bet
