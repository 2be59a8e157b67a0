"""Answers that go straight to Kafka, because they record nothing."""

import secrets

from cashout_contracts.base import Answer
from cashout_contracts.topics import Topic
from cashout_runtime.kafka.records import Outgoing, cloud_event


def answer_record(source: str, topic: Topic, answer: Answer, traceparent: str) -> Outgoing:
    key = answer.bet_id.encode() if answer.bet_id else None
    headers = cloud_event(source, answer.type, secrets.token_hex(16), traceparent)
    return Outgoing(topic, key, answer.to_json(), headers)
