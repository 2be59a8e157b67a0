"""The table of all commands, and making a command from a message or from its stored JSON."""

from collections.abc import Iterable, Mapping
from typing import Any

from cashout_commit.rules.amend import Amend
from cashout_commit.rules.base import Command, invalid_fields
from cashout_commit.rules.cash_out import CashOut
from cashout_commit.rules.orders import Cancel, Place
from cashout_commit.rules.received import ANSWERED_BY_BET_RESULT, Received
from cashout_commit.rules.register import Register
from cashout_commit.rules.replies import Origin, Reply
from cashout_commit.rules.reverse import Reverse
from cashout_commit.rules.settle import Settle
from cashout_contracts.base import Model, Request
from cashout_contracts.bets import AmendBet, BetResult, RegisterBet, SettleBet
from cashout_contracts.cashouts import CashoutResult, CommitCashout, ReverseCashout
from cashout_contracts.decoding import read_object
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.orders import CancelOrder, OrderResult, PlaceOrder
from cashout_domain.operations import Operation

AnyCommand = Command[Any]

COMMANDS: Mapping[type[Model], type[AnyCommand]] = {
    RegisterBet: Register,
    AmendBet: Amend,
    SettleBet: Settle,
    CommitCashout: CashOut,
    ReverseCashout: Reverse,
    PlaceOrder: Place,
    CancelOrder: Cancel,
}
"""The order matters: parked commands are decided in this order, and then by revision."""

_NO_RECORD = Received()


def command_for(message: Request, origin: Origin, received: Received = _NO_RECORD) -> AnyCommand:
    return COMMANDS[type(message)](message, origin, received)


def stored_command(kind: str, message: str, origin: Origin, received: Received) -> AnyCommand:
    # Not `parse`, which has a size limit: a command grows when it is stored with its defaults.
    [model] = [model for model, command in COMMANDS.items() if command.kind == kind]
    return COMMANDS[model](model.model_validate(read_object(message.encode())), origin, received)


def parked_commands(operations: Iterable[Operation], traceparent: str = "") -> list[AnyCommand]:
    """The commands that these operations have parked, in the order in which to decide them."""
    kinds = [command.kind for command in COMMANDS.values()]
    parked = [
        operation for operation in operations if operation.parked and operation.status == "pending"
    ]
    # Their keys are revisions. Sorting by length first puts them in numerical order.
    return [
        stored_command(
            op.kind,
            str(op.parked),
            Origin(op.correlation_id, traceparent),
            Received(
                ignored_fields=BetResult.model_validate_json(op.result).ignored_fields,
                queued_at=op.created_at,
            ),
        )
        for op in sorted(parked, key=lambda op: (kinds.index(op.kind), len(op.key), op.key))
    ]


def reply_to_unreadable(
    ids: Mapping[str, str], origin: Origin, error: InvalidMessageError
) -> Reply:
    """Build the reply to an invalid record from whichever of its ids could be read."""
    fields = invalid_fields(error) | {"status": "invalid"}
    fields |= {"bet_id": ids.get("bet_id"), "correlation_id": origin.correlation_id}
    type_ = ids.get("type", "")
    if type_.startswith("order."):
        return OrderResult(command=type_, order_id=ids.get("order_id"), **fields)
    is_a_tap = type_.startswith("cashout.") or "idempotency_key" in ids
    if is_a_tap and not type_.startswith(ANSWERED_BY_BET_RESULT):
        return CashoutResult(idempotency_key=ids.get("idempotency_key"), **fields)
    return BetResult(command=type_ or None, ignored_fields=error.ignored_fields or None, **fields)
