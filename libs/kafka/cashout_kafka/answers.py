"""Records for answers and dead letters that change no stored state, and so skip the outbox."""

from collections.abc import Sequence

from prometheus_client import Counter

from cashout_contracts.base import Answer
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.topics import Topic
from cashout_kafka.publisher import Publisher
from cashout_kafka.records import (
    DeadLetter,
    Outgoing,
    Record,
    cloud_event,
    new_message_id,
    parent_of,
)
from cashout_runtime.logs import log
from cashout_runtime.outcomes import report_dead_letter
from cashout_runtime.tracing import new_traceparent

_DROPPED = Counter("cashout_dead_letters_dropped", "Dead letters that Kafka would not take")


def answer_record(
    source: str, topic: Topic, answer: Answer, traceparent: str, key: bytes | None = None
) -> Outgoing:
    """Build an answer's record. Its key is the bet id if it has one, and otherwise `key`."""
    key = answer.bet_id.encode() if answer.bet_id else key
    headers = cloud_event(source, answer.type, new_message_id(), traceparent)
    return Outgoing(topic, key, answer.to_json(), headers)


def dead_letter_record(source: str, record: Record, error: InvalidMessageError) -> Outgoing:
    report_dead_letter(record.topic, error.field, error.detail)
    return DeadLetter.of(record, error).outgoing(source, parent_of(record) or new_traceparent())


async def publish_dead_letters(publisher: Publisher, letters: Sequence[Outgoing]) -> None:
    """Publish the letters, or raise `KafkaDownError`. One that Kafka refuses is only logged.

    Waiting for a missing topic would hold up the valid records, such as a suspension. The invalid
    record is still on its own topic, at the place that the log line gives.
    """
    receipt = await publisher.deliver(letters)
    if receipt.error:
        raise receipt.error
    for index in sorted(set(range(len(letters))) - set(receipt.acknowledged)):
        headers = dict(letters[index].headers)
        place = {n: headers[f"dead_letter_{n}"].decode() for n in ("topic", "partition", "offset")}
        why = receipt.refused.get(index, "an earlier letter with its key was refused")
        _DROPPED.inc()
        log.error("dead letter dropped", **place, why=why)
