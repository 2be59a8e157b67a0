"""What quote publishes for a record of `controls`, once that is stored."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from prometheus_client import Counter

from cashout_contracts.controls import ControlResult, SetResult, SetStatus
from cashout_contracts.parsing import salvage
from cashout_contracts.policies import PolicyResult
from cashout_contracts.reasons import Reason
from cashout_contracts.topics import Topic
from cashout_kafka.answers import answer_record
from cashout_kafka.records import Outgoing, parent_of, record_uuid
from cashout_quote.intake.control_records import ParsedControl, copy_record
from cashout_runtime.logs import log
from cashout_runtime.outcomes import report
from cashout_runtime.tracing import new_traceparent

_MAX_KEY_BYTES = 2048

_IGNORED = Counter("cashout_ignored_controls", "Controls and policies that were rejected")


class Outcome(NamedTuple):
    """The result of storing a control or a policy."""

    answer_fields: dict[str, Any]
    needs_copy: bool = False
    """Whether the record's content is stored, and so must be copied to outlast compaction."""


def records_for(reading: ParsedControl, outcome: Outcome | None) -> Iterator[Outgoing]:
    """Yield the record's copy, if it was stored, and its answer under the sender's key."""
    if reading.is_copy:
        return
    record, answer = reading.record, _answer(reading, outcome)
    report([answer])
    # The id and the actor are not logged: either may be an account.
    fields = {"scope": answer.scope, "sequence": answer.sequence, "status": answer.status}
    kind = "policy" if reading.is_policy else "control"
    if answer.status is SetStatus.REJECTED and not answer.replayed:
        _IGNORED.inc()
        log.warning(f"{kind} ignored", reason=answer.reason, **fields)
    else:
        log.info(f"{kind} read", **fields)
    if reading.content and outcome and outcome.needs_copy:
        yield copy_record(reading.content, record.partition)
    key, traceparent = (record.key or b"")[:_MAX_KEY_BYTES], parent_of(record) or new_traceparent()
    yield answer_record("quote", Topic.RESULTS, answer, traceparent, key)


def _answer(reading: ParsedControl, outcome: Outcome | None) -> SetResult:
    record, fault = reading.record, reading.fault
    invalid: dict[str, Any] = {"status": SetStatus.INVALID, "reason": Reason.INVALID_MESSAGE}
    fields = outcome.answer_fields if outcome else invalid
    fields |= {"correlation_id": salvage(record.value).get("correlation_id") or record_uuid(record)}
    if fault:
        fields |= {"field": fault.field, "detail": fault.detail}
    if reading.is_policy:
        return PolicyResult(**fields)
    return ControlResult(**fields, ignored_fields=reading.ignored_fields)
