"""What the transaction needs to know about a command. Each command's module has one subclass."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from cashout_commit.batch.operations import Operation, OperationId, Origin, Reply
from cashout_commit.batch.state import BatchState
from cashout_commit.commands import first_release
from cashout_commit.commands.received import Received
from cashout_contracts.base import Request
from cashout_contracts.bets import BetResult
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.evidence import Evidence
from cashout_contracts.keys import MAX_IGNORED_FIELDS
from cashout_contracts.reasons import Reason
from cashout_contracts.topics import Topic
from cashout_domain.bets import Bet

MAX_UNPAID_OPERATIONS = 100
"""Of each kind that a customer can send, for one bet. Operations are stored for ever."""

Message = TypeVar("Message", bound=Request)


class Command(ABC, Generic[Message]):
    kind: ClassVar[str]
    """Stored with each operation. A key is unique within its bet and its kind."""
    conflict_reason: ClassVar[Reason]
    """Given when the key is already stored with another input."""
    conflict_status: ClassVar[str] = "rejected"
    reply_type: ClassVar[type[Reply]] = BetResult
    owner_only: ClassVar[bool] = False
    """Whether only the account that owns the bet may send it."""
    creates_bet: ClassVar[bool] = False
    waits_for_bet: ClassVar[bool] = False
    """Whether it is parked, and decided later, if it arrives before its bet is registered."""
    watches_for_halts: ClassVar[bool] = False
    """Whether `decide` needs the holds that have ended since Kafka took the command."""
    pending_in_outage: ClassVar[bool] = False
    """Whether the sender is answered `pending` while the database is down."""
    evidence: Evidence | None = None
    """Set by `decide`, if it priced the bet and no event records that."""
    parked: str | None = None
    """Set by `decide`: a command, as JSON, to keep with the operation."""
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
        """What makes a second message a repeat of this one."""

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

    def add_http_aliases(self) -> None:
        """Set `aliases`, if HTTP spells the key in several ways. The gateway sent the message."""

    def prepare(self, batch: BatchState) -> None:
        """Do the work that no other command can affect. It runs first, for the whole batch."""

    def check_amounts(self, batch: BatchState) -> None:
        """Raise `InvalidMessageError` if an amount does not fit the bet's currency."""

    def is_over_limit(self, batch: BatchState) -> bool:
        """Whether the customer has stored too many operations on this bet to add this one.

        Counts never fall, so a message that is over the limit stays over it.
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
        """If not, the reply is `bet_not_found`. Another account's bet looks like no bet."""
        if bet is None:
            return self.creates_bet or self.waits_for_bet
        return not self.owner_only or bet.account_id == self.account_id

    def repeats(self, stored: Operation) -> bool:
        """Whether this is the command that made the stored operation."""
        return self._misread_fields(stored) is not None

    def reply(self, status: str, **fields: Any) -> Reply:
        fields |= self.reply_ids() | {"status": status}
        if self.reply_type is BetResult and self.received.ignored_fields is not None:
            fields["ignored_fields"] = self.received.ignored_fields
        return self.reply_type(
            bet_id=self.bet_id, correlation_id=self.origin.correlation_id, **fields
        )

    def replay(self, stored: Operation, batch: BatchState) -> Reply:
        """The reply to a repeat: the stored one, addressed to this request."""
        changes = {"replayed": True, "correlation_id": self.origin.correlation_id}
        reply = self.reply_type.model_validate_json(stored.result)
        if isinstance(reply, BetResult):
            paths = [*(self.received.ignored_fields or ()), *(self._misread_fields(stored) or ())]
            if paths or reply.ignored_fields:
                changes["ignored_fields"] = tuple(dict.fromkeys(paths))[:MAX_IGNORED_FIELDS]
        return reply.model_copy(update=changes)

    def _misread_fields(self, stored: Operation) -> list[str] | None:
        """This command's fields that the operation was stored without. None if it is another's."""
        if not self.received.fault and stored.input_hash == self.input_hash():
            return []
        if not first_release.may_have_stored(stored):
            return None
        reading = first_release.read(Topic.COMMANDS, self.received.value)
        if reading is None or not isinstance(reading.message, type(self.message)):
            return None
        as_read = type(self)(reading.message, self.origin, self.received)
        return reading.misread_fields if as_read.input_hash() == stored.input_hash else None


def invalid_fields(error: InvalidMessageError) -> dict[str, Any]:
    """The fields of an `invalid` reply that say what is wrong."""
    return {"reason": Reason.INVALID_MESSAGE, "field": error.field, "detail": error.detail}
