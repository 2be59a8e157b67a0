"""An outbox row, and the Kafka record that it becomes."""

import json
from typing import NamedTuple, Self

from pydantic_core import from_json

from cashout_contracts.topics import Topic
from cashout_kafka.records import DEAD_LETTER_TYPE, DeadLetter, Outgoing, cloud_event
from cashout_runtime.tracing import Spans

JOURNAL_KEY = b"journal"


class OutboxRow(NamedTuple):
    topic: str
    """Without its prefix."""
    key: bytes | None
    value: bytes | None
    type: str
    message_id: str
    traceparent: str
    headers: str | None = None
    """A JSON object of headers beyond the CloudEvents ones."""
    bet_ids: list[str] | None = None
    """Of a row for the journal: the bets that it changes."""

    @classmethod
    def dead_letter(cls, letter: DeadLetter, traceparent: str) -> Self:
        key, value, message_id, headers = letter
        extra = json.dumps(headers)
        return cls(Topic.DEAD_LETTERS, key, value, DEAD_LETTER_TYPE, message_id, traceparent, extra)

    def outgoing(self, spans: Spans) -> Outgoing:
        if self.topic == Topic.JOURNAL:
            # With one partition and one key, no record can overtake one that Kafka refuses.
            return Outgoing(self.topic, JOURNAL_KEY, self.value, partition=0)
        traceparent = spans.start(self.traceparent, type=self.type)
        headers = cloud_event("commit", self.type, self.message_id, traceparent)
        if self.headers:
            headers += [(name, text.encode()) for name, text in from_json(self.headers).items()]
        return Outgoing(self.topic, self.key, self.value, headers)
