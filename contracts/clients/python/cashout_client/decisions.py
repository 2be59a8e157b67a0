"""The client's decisions, with no I/O. contracts/vectors has the test cases for every client."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from cashout_contracts.cashouts import CashoutResult, CashoutStatus
from cashout_contracts.orders import OrderResult, OrderState

Json = dict[str, Any]
Step = Literal["send", "ask", "check"]
"""The next request. `send` POSTs the cashout, `ask` GETs its status and `check` GETs the bet."""
Action = Literal["committed", "rejected", "failed", "poll", "wait", "retry", "check", "send"]

_M = TypeVar("_M", bound=BaseModel)
_CLIENT_ERRORS = (400, 401, 403, 404, 413)


@dataclass(frozen=True)
class Answer:
    """An HTTP response. Status 0 means that none came: a timeout or a broken connection."""

    status: int = 0
    body: Json = field(default_factory=dict)
    """Empty unless the body was a JSON object."""
    retry_after_seconds: float = 0


@dataclass(frozen=True)
class RetryPolicy:
    attempts: int = 8
    """How many requests may end without a result before the outcome is `unknown`."""
    base_seconds: float = 0.5
    cap_seconds: float = 8
    max_retry_after_seconds: float = 60
    """If Retry-After is longer than this, the outcome is `unknown` at once."""

    def is_spent(self, failures: int, retry_after: float) -> bool:
        return failures >= self.attempts or retry_after > self.max_retry_after_seconds

    def backoff_seconds(self, failures: int, random: float, retry_after: float = 0) -> float:
        """Exponential backoff with equal jitter, added to the server's Retry-After."""
        ceiling = min(self.cap_seconds, self.base_seconds * 2.0 ** min(failures - 1, 64))
        return retry_after + ceiling * (1 + random) / 2


def read(model: type[_M], data: object) -> _M | None:
    """Parse `data` as `model`, or return None if it is invalid."""
    try:
        return model.model_validate(data)
    except ValidationError:
        return None


def _result_body(answer: Answer) -> object:
    if answer.status == 409:
        return answer.body.get("result")
    return answer.body if answer.status in (200, 202) else None


def _never_reached_engine(answer: Answer, sent_before: bool) -> bool:
    """Whether the gateway rejected the only request that was sent.

    An error without a `reason` may come from a proxy, and an earlier request may have arrived.
    """
    return answer.status in _CLIENT_ERRORS and bool(answer.body.get("reason")) and not sent_before


def result_of(answer: Answer, key: str) -> CashoutResult | None:
    """Return the engine's result for this idempotency key, if the response has one."""
    result = read(CashoutResult, _result_body(answer))
    return result if result and result.idempotency_key == key else None


def decide(step: Step, answer: Answer, key: str, sent_before: bool) -> Action:
    """Decide what follows a response about a cashout.

    `sent_before` is true if an earlier request with this key may have arrived.
    """
    status, body = answer.status, answer.body
    if step == "check":
        if status != 200 or "bet_version" not in body:
            return "retry"
        pending = body.get("pending") or {}
        is_this_cashout = pending.get("idempotency_key") == key and not pending.get("order_id")
        return "poll" if is_this_cashout else "send"
    result = result_of(answer, key)
    if result and result.status.final:
        return "committed" if result.status is CashoutStatus.COMMITTED else "rejected"
    if result and result.status is CashoutStatus.PENDING:
        return "poll" if result.due_at else "wait"
    reason = body.get("reason")
    if step == "ask":
        return "check" if (status, reason) == (404, "operation_not_found") else "retry"
    # The key was used for a different request, so this request can never have been applied.
    if (status, reason) == (422, "idempotency_key_reused"):
        return "failed"
    return "failed" if _never_reached_engine(answer, sent_before) else "retry"


def order_result_of(answer: Answer, order_id: str) -> OrderResult | None:
    result = read(OrderResult, _result_body(answer))
    return result if result and result.order_id == order_id else None


def decide_order(
    answer: Answer, order_id: str, sent_before: bool
) -> Literal["applied", "rejected", "failed", "retry"]:
    """Decide what follows a response to a placement or a cancel. `retry` resends the request."""
    result = order_result_of(answer, order_id)
    if result and result.status == "rejected":
        return "rejected"
    if result and result.status == "applied" and result.order:
        return "applied"
    return "failed" if _never_reached_engine(answer, sent_before) else "retry"


def ends_request(action: str, state: str) -> bool:
    """Whether an order in this state proves that the placement or the cancel was processed."""
    return action == "place" or state not in (OrderState.WORKING, OrderState.PARTIALLY_FILLED)


def is_transfer(frame: Json) -> bool:
    return str(frame.get("type")).startswith("transfer.")


def decide_push(known: int | None, frame: Json) -> Literal["drop", "apply", "snapshot"]:
    version = frame.get("bet_version")
    if not isinstance(frame.get("bet_id"), str) or not isinstance(version, int):
        return "drop"
    if is_transfer(
        frame
    ):  # A transfer has the version of the event that it pays, which may be old.
        return "snapshot"
    indicative = frame.get("type") == "bet.indicative"
    if frame.get("indicative" if indicative else "bet") is None:
        return "drop"
    if known is None:
        return "snapshot"
    expected = known if indicative else known + 1
    if version < expected:
        return "drop"
    return "apply" if version == expected else "snapshot"


def decide_snapshot(known: int | None, version: int) -> Literal["drop", "apply"]:
    """Drop a snapshot that is older than the version that the client already has."""
    return "drop" if known is not None and version < known else "apply"
