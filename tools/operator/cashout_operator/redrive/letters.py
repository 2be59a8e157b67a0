"""Reads the dead-letter topic, and judges which letters can safely be sent again."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from hashlib import blake2b

from cashout_connection.settings import KafkaSettings
from cashout_contracts.cashouts import CommitCashout
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import read_id
from cashout_contracts.parsing import parse, salvage
from cashout_contracts.topics import Topic
from cashout_kafka.readers import read_topic
from cashout_kafka.records import Outgoing, Record, parent_of, record_uuid
from cashout_operator.redrive.model import Item
from cashout_runtime.trace_context import kafka_headers

_NEVER_SENT: dict[Topic | None, str] = {
    # An invalid update suspends its market, and a valid old one is of no use.
    Topic.MARKETS: "an old market update could suspend a live market; publish a new one",
    Topic.QUOTE_REQUESTS: "nobody is waiting for the quote any more",
}


class Letter:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._headers = {k: (v or b"").decode(errors="replace") for k, v in record.headers}
        self._fields = salvage(record.value)
        try:
            self.id = read_id(self._headers.get("ce_id"))
        except ValueError:
            self.id = record_uuid(record)
        self.fingerprint = blake2b(record.value or b"", digest_size=16).digest()

    @property
    def ids(self) -> set[str | None]:
        """The ids by which an operator can select the letter."""
        return {self.id, self._fields.get("bet_id"), self._fields.get("correlation_id")}

    def reason_not_to_send(self, settings: KafkaSettings) -> str | None:
        """Say why the letter must never be sent again, or None if it may be."""
        topic = self._source_topic(settings)
        if topic not in (Topic.COMMANDS, Topic.BULK):
            return _NEVER_SENT.get(topic, "it is not a command")
        if "dead_letter_truncated" in self._headers:
            return "only a part of it was kept"
        try:
            command = parse(topic, self._record.value)
        except InvalidMessageError:
            return "it still breaks the contract; its sender must correct it"
        if isinstance(command, CommitCashout):
            return "a cashout needs a new offer, which only its customer can take"
        return None

    def outgoing(self, settings: KafkaSettings) -> Outgoing:
        parent = parent_of(self._record)
        headers = kafka_headers(parent) if parent else []
        topic = self._source_topic(settings) or Topic.COMMANDS
        return Outgoing(topic, self._record.key, self._record.value, headers)

    def item(self, skip_reason: str | None) -> Item:
        cause = " ".join(self._headers.get(f"dead_letter_{n}", "") for n in ("field", "detail"))
        return Item(
            self.id, self._fields.get("bet_id"), cause.strip() or "no cause given", skip_reason
        )

    def _source_topic(self, settings: KafkaSettings) -> Topic | None:
        name = self._headers.get("dead_letter_topic")
        return next((topic for topic in Topic if settings.topic(topic) == name), None)


async def read_letters(settings: KafkaSettings) -> AsyncGenerator[list[Letter]]:
    """Yield pages of the letters that exist now, so a run never reads the ones that it causes."""
    async with aclosing(read_topic(settings, Topic.DEAD_LETTERS)) as pages:
        async for records in pages:
            yield [Letter(record) for record in records]
