"""A batch's state in memory while it is decided. Each command sees the effect of the one before."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple, Self

from cashout_commit.rules.replies import Attempt, Origin, ReadyTimer, Reply, WaitingRepeat
from cashout_contracts.base import Request
from cashout_contracts.controls import Scope
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.evidence import Evidence
from cashout_contracts.reasons import Cause
from cashout_domain.bets import Bet
from cashout_domain.events import BetAmended, BetEvent, OrderChanged, PastEvent, evolve, stored_json
from cashout_domain.markets import UNTIL_LIFTED, MarketSnapshot
from cashout_domain.operations import BetPartition, Operation, OperationId, Refusal
from cashout_domain.orders import Order, OrderId
from cashout_pricing.price import UnitPrice, best_outcome, unit_price
from cashout_pricing.terms import Terms
from cashout_pricing.tokens import Keyring
from cashout_pricing.value import Valuation


class Loaded(NamedTuple):
    """What the database held when the batch's bets were locked."""

    bets: Mapping[str, Bet]
    operations: Mapping[OperationId, Operation]
    orders: Mapping[OrderId, Order]
    snapshot: MarketSnapshot
    unpaid_counts: Mapping[tuple[str, str], int] = MappingProxyType({})
    """By bet and kind: how many operations are stored that did not commit a cashout."""
    waiting_repeats: Sequence[WaitingRepeat] = ()
    histories: Mapping[str, Sequence[PastEvent]] = MappingProxyType({})
    """The events of the bets whose commands need them."""
    refusals: Mapping[str, str] = MappingProxyType({})
    """The `invalid` replies already given, as JSON, by Kafka record."""
    ready_timers: Sequence[ReadyTimer] = ()
    """The timers whose bets' earlier commands have all been decided."""


class Change(NamedTuple):
    """An event, with the bet after it."""

    event: BetEvent
    bet: Bet
    wallet_delta_minor: int
    origin: Origin
    at: datetime
    stored_event: str
    """The event as JSON, for the event log and the journal."""

    @classmethod
    def of(
        cls, before: Bet | None, event: BetEvent, after: Bet, origin: Origin, at: datetime
    ) -> Self:
        delta_minor = after.paid_minor - before.paid_minor if before else 0
        return cls(event, after, delta_minor, origin, at, stored_json(event))


class QueuedReply(NamedTuple):
    """A reply, with its JSON."""

    reply: Reply
    body: bytes
    origin: Origin


class InvalidCommand(NamedTuple):
    """A command that parsed but does not fit its bet, such as an amount of 10.005 euros."""

    message: Request
    origin: Origin
    error: InvalidMessageError


@dataclass
class Decisions:
    """Everything that a batch has decided, ready to be written."""

    outputs: list[Change | QueuedReply] = field(default_factory=list)
    """In the order in which they are published."""
    bets: dict[str, Bet] = field(default_factory=dict)
    operations: dict[OperationId, Operation] = field(default_factory=dict)
    orders: dict[OrderId, Order] = field(default_factory=dict)
    attempts: list[Attempt] = field(default_factory=list)
    invalid: list[InvalidCommand] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    partitions: set[BetPartition] = field(default_factory=set)
    ready_timers: list[ReadyTimer] = field(default_factory=list)
    waiting_repeats: dict[str, list[WaitingRepeat]] = field(default_factory=dict)
    """The repeats that are still waiting, by bet. They replace the stored ones."""
    grace_ends: dict[str, datetime] = field(default_factory=dict)
    """When the grace period ends, for each bet that is in one and has orders."""


class BatchState:
    def __init__(self, loaded: Loaded, terms: Terms, keyring: Keyring) -> None:
        self.snapshot = loaded.snapshot
        self.now = loaded.snapshot.now
        self.terms = terms
        self.keyring = keyring
        self.bets = dict(loaded.bets)
        self.orders = dict(loaded.orders)
        self.unpaid_counts = Counter(loaded.unpaid_counts)
        self.decisions = Decisions()
        self.refusals = loaded.refusals
        self._ready_timers = {timer[:2]: timer for timer in loaded.ready_timers}
        self._histories = loaded.histories
        # Within a batch, only an amendment or a hold changes what a unit of stake is worth.
        self._unit_prices: dict[str, UnitPrice | Cause] = {}
        self._best_outcomes: dict[str, Valuation] = {}
        for repeat in loaded.waiting_repeats:
            self.decisions.waiting_repeats.setdefault(repeat.bet_id, []).append(repeat)
        self._operations: dict[str, dict[OperationId, Operation]] = defaultdict(dict)
        for id_, operation in loaded.operations.items():
            self._operations[id_.bet_id][id_] = operation

    def operation(self, id_: OperationId) -> Operation | None:
        """Return the operation with this id, unless it was `invalid`, which leaves the key free."""
        operation = self._operations[id_.bet_id].get(id_)
        return operation if operation and operation.status != "invalid" else None

    def operations_of(self, bet_id: str) -> Iterable[Operation]:
        return self._operations[bet_id].values()

    def live_orders(self, bet_id: str) -> list[Order]:
        return [self.orders[OrderId(bet_id, name)] for name in self.bets[bet_id].live_orders]

    def unit_price(self, bet: Bet) -> UnitPrice | Cause:
        """A bet is priced once, however many orders and taps it has."""
        if bet.bet_id not in self._unit_prices:
            self._unit_prices[bet.bet_id] = unit_price(bet, self.snapshot, self.terms)
        return self._unit_prices[bet.bet_id]

    def best_outcome(self, bet: Bet) -> Valuation:
        if bet.bet_id not in self._best_outcomes:
            self._best_outcomes[bet.bet_id] = best_outcome(bet, self.snapshot, self.terms)
        return self._best_outcomes[bet.bet_id]

    def ready_timer(self, bet: Bet) -> ReadyTimer | None:
        """The bet's timer, if it may pay now. One for an older version of the bet is ignored."""
        return self._ready_timers.get((bet.bet_id, bet.version))

    def hold(self, bet_id: str) -> None:
        """Hold the bet for the rest of this batch. Later batches load the hold from the store."""
        held_until = {**self.snapshot.held_until, (Scope.BET, bet_id): UNTIL_LIFTED}
        self.snapshot = replace(self.snapshot, held_until=held_until)
        self._unit_prices.pop(bet_id, None)

    def history(self, bet_id: str) -> list[PastEvent]:
        """The bet's events, with this batch's. The command must say that it `needs_history`."""
        changes = (each for each in self.decisions.outputs if isinstance(each, Change))
        new = (PastEvent(c.event, c.bet.version, c.at) for c in changes if c.bet.bet_id == bet_id)
        return [*self._histories.get(bet_id, ()), *new]

    def append(self, bet_id: str, event: BetEvent, origin: Origin) -> Bet:
        """Add an event to a bet, and return the bet after it."""
        before = self.bets.get(bet_id)
        bet = self.bets[bet_id] = self.decisions.bets[bet_id] = evolve(before, event, self.now)
        self.decisions.outputs.append(Change.of(before, event, bet, origin, self.now))
        if isinstance(event, BetAmended):
            self._unit_prices.pop(bet_id, None)
            self._best_outcomes.pop(bet_id, None)
        return bet

    def change_order(self, order: Order, origin: Origin) -> None:
        self.orders[order.id] = self.decisions.orders[order.id] = order
        self.append(order.bet_id, OrderChanged(order), origin)

    def store_operation(
        self,
        id_: OperationId,
        input_hash: bytes,
        reply: Reply,
        origin: Origin,
        parked: str | None = None,
        evidence: Evidence | None = None,
    ) -> None:
        """Send the reply, and store it for every repeat. Only a pending one may be replaced."""
        earlier = self.operation(id_)
        if earlier and earlier.status != "pending":
            raise ValueError(f"an operation cannot go from {earlier.status} to {reply.status}")
        body = reply.to_json()
        operation = Operation(
            *id_,
            input_hash=input_hash,
            status=reply.status.value,
            result=body.decode(),
            parked=parked,
            correlation_id=origin.correlation_id,
            created_at=earlier.created_at if earlier else self.now,
            decided_at=None if reply.status == "pending" else self.now,
            evidence=evidence.to_json().decode() if evidence else None,
        )
        self.add_operation(operation, QueuedReply(reply, body, origin))
        if not earlier and reply.status != "committed":
            self.unpaid_counts[id_.bet_id, id_.kind] += 1

    def add_operation(self, operation: Operation, queued: QueuedReply) -> None:
        """Store the operation and send its reply. A final reply also goes to waiting repeats."""
        id_ = operation.id
        self._operations[id_.bet_id][id_] = self.decisions.operations[id_] = operation
        self.decisions.outputs.append(queued)
        if operation.status != "pending" and id_.bet_id in self.decisions.waiting_repeats:
            self._answer_waiting_repeats(id_, queued.reply)

    def wait_for_final_reply(self, pending: Operation, origin: Origin) -> None:
        """Send this repeat a copy of the operation's final reply, when there is one."""
        repeats = self.decisions.waiting_repeats.setdefault(pending.bet_id, [])
        repeat = WaitingRepeat(*pending.id, *origin)
        if origin.correlation_id != pending.correlation_id and repeat not in repeats:
            repeats.append(repeat)

    def store_attempt(
        self, kind: str, key: str | None, account_id: str | None, reply: Reply, origin: Origin
    ) -> None:
        """Send a reply that changes nothing, and log the request for support staff."""
        self.send(reply, origin)
        if reply.bet_id:
            attempt = Attempt(
                bet_id=reply.bet_id,
                account_id=account_id,
                kind=kind,
                key=key,
                status=reply.status.value,
                reason=reply.reason,
                replayed=reply.replayed,
                correlation_id=origin.correlation_id,
                attempted_at=self.now,
            )
            self.decisions.attempts.append(attempt)

    def send(self, reply: Reply, origin: Origin) -> None:
        """Send a reply, and store nothing."""
        self.decisions.outputs.append(QueuedReply(reply, reply.to_json(), origin))

    def _answer_waiting_repeats(self, id_: OperationId, reply: Reply) -> None:
        repeats = self.decisions.waiting_repeats[id_.bet_id]
        for repeat in [each for each in repeats if (each.kind, each.key) == (id_.kind, id_.key)]:
            repeats.remove(repeat)
            changes = {"replayed": True, "correlation_id": repeat.correlation_id}
            self.send(
                reply.model_copy(update=changes), Origin(repeat.correlation_id, repeat.traceparent)
            )
