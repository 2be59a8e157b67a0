"""Parsing `controls`, and making the copies that survive its compaction.

Compaction keeps only the last record of a key, and senders reuse one key for each scope and id. So
quote writes each stored control and policy back to the topic with a unique key.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from cashout_contracts.controls import EVERYTHING, Scope, SetControl
from cashout_contracts.decoding import read_object
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import MAX_COUNTER, Counter, Id, Remark, Time, read_id
from cashout_contracts.keys import folded, unknown_fields
from cashout_contracts.money import exponent_of
from cashout_contracts.parsing import parse, readable_fields
from cashout_contracts.policies import POLICY_KEY_PREFIX, SetPolicy
from cashout_contracts.topics import Topic
from cashout_domain.controls import NO_SEQUENCE, Control
from cashout_domain.hashes import digest
from cashout_kafka.records import Outgoing, Record, append_time

_COPY_KEY_PREFIX = "applied:"

_COPY: TypeAdapter[Control | SetPolicy] = TypeAdapter(Control | SetPolicy)
_STORED_ONLY = {"number", "set_at", "off_until", "correlation_id"}
_STOP_FIELDS: Mapping[str, TypeAdapter[Any]] = {
    "enabled": TypeAdapter(bool),
    "sequence": TypeAdapter(Counter),
    "actor": TypeAdapter(Id),
    "note": TypeAdapter(Remark),
    "expires_at": TypeAdapter(Time),
    "cancel_orders": TypeAdapter(bool),
}


class ParsedControl(NamedTuple):
    record: Record
    content: Control | SetPolicy | None
    """None if the record has no effect."""
    is_policy: bool
    fault: InvalidMessageError | None = None
    """A stop takes effect even if it has a fault."""
    ignored_fields: tuple[str, ...] = ()
    is_copy: bool = False
    """Quote wrote it, so it gets no answer."""


def read_record(record: Record, currencies: Mapping[str, int], now: datetime) -> ParsedControl:
    key = (record.key or b"").decode(errors="replace")
    if key.startswith(_COPY_KEY_PREFIX):
        with suppress(ValueError):
            copy = _COPY.validate_json(record.value or b"")
            return ParsedControl(record, copy, isinstance(copy, SetPolicy), is_copy=True)
    place: dict[str, Any] = {"sent_at": append_time(record) or now, "sent_offset": record.offset}
    try:
        message = parse(Topic.CONTROLS, record.value)
        if isinstance(message, SetPolicy):
            _check_currencies(message, currencies)
            return ParsedControl(record, message, is_policy=True)
        assert isinstance(message, SetControl)
        if not message.enabled and message.sequence == MAX_COUNTER:
            raise InvalidMessageError("sequence", "is so high that no lift could be above it")
    except InvalidMessageError as fault:
        fields = dict(readable_fields(record.value))
        kind = str(fields.get("type")).strip().lower()
        is_policy = kind.startswith("policy") or key.startswith(POLICY_KEY_PREFIX)
        is_policy &= not kind.startswith("control")
        stop = None if is_policy or record.value is None else _readable_stop(fields, key)
        content = _control(stop | place) if stop else None
        return ParsedControl(record, content, is_policy, fault.detached(), fault.ignored_fields)
    given = {name: getattr(message, name) for name in ("scope", "id", *_STOP_FIELDS)}
    control = _control(given | place)
    ignored_fields = unknown_fields(SetControl, read_object(record.value))
    return ParsedControl(record, control, is_policy=False, ignored_fields=ignored_fields)


def copy_record(stored: Control | SetPolicy, partition: int) -> Outgoing:
    """A copy goes on the original's partition, so it is read before the sender's later records."""
    value = _COPY.dump_json(stored, exclude=_STORED_ONLY, exclude_none=True)
    key = _COPY_KEY_PREFIX + digest([value]).hex()
    return Outgoing(Topic.CONTROLS, key.encode(), value, partition=partition)


def _control(fields: Mapping[str, Any]) -> Control:
    """Drop the fields that have no effect, so that they cannot make a repeat look new."""
    control = Control(**fields)
    if control.enabled:
        control.expires_at = None
    if control.enabled or not control.cancel_orders:
        control.cancel_orders = None
    return control


def _check_currencies(policy: SetPolicy, currencies: Mapping[str, int]) -> None:
    """A limit in a currency that no bet can have would limit nothing."""
    for currency in policy.max_amount or ():
        try:
            exponent_of(currency, currencies)
        except InvalidMessageError as error:
            raise InvalidMessageError(f"max_amount.{currency}", error.detail) from None


def _readable_stop(fields: Mapping[str, Any], key: str) -> dict[str, Any] | None:
    """Read what we can of an invalid control. Treat it as a stop unless it is clearly a lift."""
    stop: dict[str, Any] = {"enabled": False, "sequence": NO_SEQUENCE}
    for name, adapter in _STOP_FIELDS.items():
        with suppress(ValueError):
            stop[name] = adapter.validate_python(fields.get(folded(name)))
    if stop["sequence"] == MAX_COUNTER:
        stop["sequence"] = NO_SEQUENCE
    key_scope, _, key_id = key.partition(":")
    for scope, id_ in ((fields.get("scope"), fields.get("id")), (key_scope, key_id)):
        with suppress(ValueError):
            scope = Scope(str(scope).strip().lower())
            covered = {"scope": scope, "id": EVERYTHING if scope is Scope.ALL else read_id(id_)}
            return None if stop["enabled"] else stop | covered
    return None
