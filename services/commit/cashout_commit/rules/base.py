"""What the transaction needs to know about a command. Each command's module has one subclass."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from cashout_commit.rules.received import Received
from cashout_commit.rules.replies import Origin, Reply
from cashout_commit.rules.state import BatchState
from cashout_contracts.base import Request
from cashout_contracts.bets import BetResult
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.evidence import Evidence
from cashout_contracts.reasons import Reason
from cashout_domain.bets import Bet
from cashout_domain.operations import Operation, OperationId

MAX_UNPAID_OPERATIONS = 100
"""How many operations of one kind a customer may store on a bet. Paid cashouts do not count."""

Message = TypeVar("Message", bound=Request)


class Command(ABC, Generic[Message]):
    kind: ClassVar[str]
    """Stored with each operation. A key is unique within its bet and its kind."""
    conflict_reason: ClassVar[Reason]
    """The refusal when the key is already stored with another input."""
    conflict_status: ClassVar[str] = "rejected"
    reply_type: ClassVar[type[Reply]] = BetResult
    owner_only: ClassVar[bool] = False
    """Whether only the account that owns the bet may send it."""
    creates_bet: ClassVar[bool] = False
    waits_for_bet: ClassVar[bool] = False
    """Whether it is parked, and decided later, if it arrives before its bet is registered."""
    needs_ended_holds: ClassVar[bool] = False
    """Whether `decide` also needs the holds that ended while the command waited in Kafka."""
    answers_pending_in_outage: ClassVar[bool] = False
    """Whether the sender is answered `pending` while the database is down."""
    evidence: Evidence | None = None
    """Set by `decide` for a cashout that is rejected at once, which has no event to hold it."""
    parked: str | None = None
    """The command as JSON, if it must wait for its bet or for a second operator."""
    aliases: Sequence[OperationId] = ()
    """Other ids under which an earlier copy of this command may be stored."""

    def __init__(self, message: Message, origin: Origin, received: Received) -> None:
        self.message = message
        self.origin = origin
        self.received = received
        self.bet_id = message.bet_id
        self.operation_id = OperationId(message.bet_id, self.kind, self.key())

    @abstractmethod
    def key(self) -> str:
        """The idempotency key. A later command with the same key is a repeat or a conflict."""

    @abstractmethod
    def input_hash(self) -> bytes:
        """A hash of what the message asks for. Equal amounts, such as 10 and "10.00", hash alike.

        Hashes are stored, so include a new field only when it is not at its default.
        """

    @abstractmethod
    def decide(self, batch: BatchState) -> Reply:
        """Append the command's events and return its reply. It runs once for each key.

        It may raise `InvalidMessageError`, but only before it has changed anything.
        """

    @abstractmethod
    def reply_ids(self) -> dict[str, Any]:
        """The fields by which the sender matches a reply with this command."""

    def repeats(self, stored: Operation) -> bool:
        """Whether this command asks for the same as the one that is stored under its key."""
        return stored.input_hash == self.input_hash()

    def add_key_spellings(self) -> None:
        """Also look for the key with and without quotation marks. Version 0.1.0 stored them."""

    def prepare(self, batch: BatchState) -> None:
        """Do work that depends on no earlier command. It runs before any command is decided."""

    def check_amounts(self, batch: BatchState) -> None:
        """Raise `InvalidMessageError` if an amount does not fit the bet's currency."""

    def is_over_limit(self, batch: BatchState) -> bool:
        """Whether the customer has stored too many operations on this bet to add this one.

        The count never falls, so a record that is read again is refused again.
        """
        stored = batch.unpaid_counts[self.bet_id, self.kind]
        return self.owner_only and stored >= MAX_UNPAID_OPERATIONS

    def needs_history(self, bet: Bet) -> bool:
        """Whether `decide` reads the bet's earlier events."""
        return False

    def needs_new_markets(self) -> bool:
        """Whether `decide` reads the markets of `new_market_ids`."""
        return False

    def order_ids(self) -> Iterable[str]:
        """The orders that `decide` needs loaded, besides the bet's live ones."""
        return ()

    def new_market_ids(self) -> Iterable[str]:
        """The markets that the bet will depend on after this command."""
        return ()

    def new_groups(self) -> Iterable[str]:
        """The groups that the command puts the bet in."""
        return ()

    @property
    def account_id(self) -> str | None:
        return getattr(self.message, "account_id", None)

    def may_act_on(self, bet: Bet | None) -> bool:
        """Whether the bet exists, if it must, and the sender owns it. If not: `bet_not_found`."""
        if bet is None:
            return self.creates_bet or self.waits_for_bet
        return not self.owner_only or bet.account_id == self.account_id

    def reply(self, status: str, **fields: Any) -> Reply:
        fields |= self.reply_ids() | {"status": status}
        if self.reply_type is BetResult and self.received.ignored_fields is not None:
            fields["ignored_fields"] = self.received.ignored_fields
        return self.reply_type(
            bet_id=self.bet_id, correlation_id=self.origin.correlation_id, **fields
        )

    def replay(self, stored: Operation, batch: BatchState) -> Reply:
        """The reply to a repeat: the stored one, addressed to this request."""
        changes: dict[str, Any] = {"replayed": True, "correlation_id": self.origin.correlation_id}
        reply = self.reply_type.model_validate_json(stored.result)
        if isinstance(reply, BetResult) and (self.received.ignored_fields or reply.ignored_fields):
            changes["ignored_fields"] = self.received.ignored_fields or ()
        return reply.model_copy(update=changes)


def invalid_fields(error: InvalidMessageError) -> dict[str, Any]:
    """The fields of an `invalid` reply that say what is wrong."""
    return {"reason": Reason.INVALID_MESSAGE, "field": error.field, "detail": error.detail}
