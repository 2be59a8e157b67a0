"""All that went in and came out, kept as raw bytes until the checker reads it bet by bet."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from tests.model.records import grouped

INTAKE_LIMIT_SECONDS = 3
"""The default of CASHOUT_MAX_INTAKE_LAG_SECONDS."""

_CONFLICTS = {"idempotency_key_reused", "bet_conflict", "revision_conflict", "order_conflict"}
_HEARD = ("quotes", "results", "events", "transfers")


class Sent(NamedTuple):
    message: dict | None
    """None if the record says nothing that an answer could be addressed to."""
    acknowledged: bool = True
    broken: bool = False
    dead_lettered: bool = False
    """Whether a dead letter names this record's place and holds its bytes."""


class Entry(NamedTuple):
    """A move of money. `amount` is above zero if the customer is credited."""

    event_id: str
    account_id: str
    amount: Decimal
    currency: str


@dataclass
class Halt:
    """A suspension, on `markets`, or a switch-off, on `controls`. Times are Unix seconds."""

    topic: str
    market_id: str
    acknowledged_at: float | None = None
    lifted_at: float = math.inf
    """When the feed first tried to lift it."""

    def forbids(self, paid_at):
        deadline = (self.acknowledged_at or math.inf) + INTAKE_LIMIT_SECONDS
        return deadline < paid_at <= self.lifted_at


@dataclass
class Policy:
    """A margin for the group that the checker prices, or None to remove its policy."""

    margin: str | None
    sent_at: float
    acknowledged_at: float = math.inf


class Loss(NamedTuple):
    """A period, in Unix seconds, whose writes the store may have lost."""

    since: float
    until: float
    restored: bool
    """From a backup. Otherwise a synchronous standby took over."""

    def covers(self, message):
        return self.since <= time_of(message) <= self.until


@dataclass
class History:
    """One bet, in order of arrival. Copies that are the same to the byte stand once."""

    bet_id: str
    sent: list[Sent] = field(default_factory=list)
    quotes: list[dict] = field(default_factory=list)
    results: list[dict] = field(default_factory=list)
    events: list[dict] = field(default_factory=list)
    ledger: list[Entry] = field(default_factory=list)
    notified: set[str] | None = None
    """The ids of events that a webhook delivered, or None in a run without the notifier."""
    applied: list[Entry] | None = None
    """What the wallet applied, or None in a run without the notifier."""
    transfers: list[dict] = field(default_factory=list)
    announced_early: list[str] = field(default_factory=list)
    """The ids of events whose transfer's outcome was heard before the wallet had applied it."""
    halts: dict[str, list[Halt]] = field(default_factory=dict)
    """Of the whole run, by market."""
    losses: list[Loss] = field(default_factory=list)
    """Of the whole run."""
    policies: list[Policy] = field(default_factory=list)
    """Of the whole run, in order."""

    @cached_property
    def moves(self):
        """What the events say that the wallet is due."""
        entries = (entry_of(event, "wallet_delta") for event in self.events)
        return [entry for entry in entries if entry.amount]

    @cached_property
    def requests(self):
        return {s.message["correlation_id"]: s.message for s in self.sent if s.message}

    @cached_property
    def answers(self):
        """By correlation id."""
        return grouped(self.results + self.quotes, lambda answer: answer.get("correlation_id"))

    @cached_property
    def finals(self):
        """By key: the answers that say how its operation ended."""
        ended = [r for r in self.results if is_final(r) and r["status"] != "invalid"]
        return grouped([r for r in ended if not is_conflict(r)], key_of)

    def request_behind(self, key):
        """A command that was given this key's final answer."""
        asked = (self.requests.get(a["correlation_id"]) for a in self.finals.get(key, ()))
        return next(filter(None, asked), None)


def key_of(message):
    """The operation that a command, an answer or an event belongs to."""
    kind = message.get("command") or message.get("type", "")
    if kind in ("order.place", "order.cancel"):
        return (kind, message.get("order_id"))
    if kind.startswith("cashout.reverse"):
        return ("reversal", message.get("cashout_id"))
    if "idempotency_key" in message:
        return ("step" if "order_id" in message else "cashout", message["idempotency_key"])
    if "revision" in message:
        return ("amendment" if kind.startswith("bet.amend") else "settlement", message["revision"])
    return ("registration", "")


def entry_of(message, amount_field):
    amount = Decimal(message[amount_field])
    return Entry(message["event_id"], message["account_id"], amount, message["currency"])


def time_of(message):
    return datetime.fromisoformat(message["occurred_at"]).timestamp()


def is_final(answer):
    return answer.get("status") != "pending"


def is_conflict(answer):
    return answer.get("reason") in _CONFLICTS


class Recording:
    def __init__(self, *, with_notifier):
        self.duplicates = Counter()
        self.webhooks = set() if with_notifier else None
        """Hashes of the bodies delivered. Reading the histories takes out those of events."""
        self.halts = defaultdict(list)
        self.losses = []
        self.policies = []
        self.state_records = []
        """Those of `markets` and `controls`, for the model."""
        self.command_records = defaultdict(list)
        """By bet, its valid commands, for the model."""
        self.answered_controls = set()
        self._sent = defaultdict(list)
        self._heard = {topic: defaultdict(list) for topic in _HEARD}
        self._applied = defaultdict(list)
        self._announced_early = defaultdict(list)
        self._dead_letters = set()

    def sent(self, bet_id, value, place, *, addressed, broken):
        """`place` is the topic, partition and offset, or None if Kafka did not acknowledge it."""
        self._sent[bet_id].append((value, place, addressed, broken))

    def heard(self, topic, bet_id, value):
        values = self._heard[topic][bet_id]
        if value in values:
            self.duplicates[topic] += 1
        else:
            values.append(value)
        if topic == "transfers":
            event_id = json.loads(value.decode())["event_id"]
            if all(entry.event_id != event_id for entry in self._applied.get(bet_id, ())):
                self._announced_early[bet_id].append(event_id)

    def applied(self, bet_id, entry):
        self._applied[bet_id].append(entry)

    def dead_letter(self, place, value):
        self.duplicates["dead letters"] += (place, value or b"") in self._dead_letters
        self._dead_letters.add((place, value or b""))

    def webhook(self, body):
        self.duplicates["webhooks"] += hash(body) in self.webhooks
        self.webhooks.add(hash(body))

    def so_far(self, bet_id):
        """What has been sent and heard of a bet that may still be under way."""
        heard = {topic: bets.get(bet_id, ()) for topic, bets in self._heard.items()}
        return History(
            bet_id,
            [self._read_sent(*sent) for sent in self._sent.get(bet_id, ())],
            halts=self.halts,
            losses=self.losses,
            policies=self.policies,
            **{topic: [json.loads(value.decode()) for value in heard[topic]] for topic in heard},
        )

    def histories(self, ledger):
        """Every bet that anything names. The recording is used up on the way."""
        for bet_id in sorted(set(self._sent).union(ledger, self._applied, *self._heard.values())):
            history = self.so_far(bet_id)
            history.ledger = ledger.pop(bet_id, [])
            raw = {topic: bets.pop(bet_id, ()) for topic, bets in self._heard.items()}
            self._sent.pop(bet_id, None)
            if self.webhooks is not None:
                ids = {
                    hash(v): e["event_id"]
                    for v, e in zip(raw["events"], history.events, strict=True)
                }
                history.notified = {ids[body] for body in ids if body in self.webhooks}
                self.webhooks.difference_update(ids)
                history.applied = self._applied.pop(bet_id, [])
                history.announced_early = self._announced_early.pop(bet_id, [])
            yield history

    def _read_sent(self, value, place, addressed, broken):
        message = json.loads(value.decode()) if addressed else None
        return Sent(message, bool(place), broken, (place, value or b"") in self._dead_letters)
