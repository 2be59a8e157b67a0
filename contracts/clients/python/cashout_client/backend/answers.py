"""Follows a topic of answers from its end, and hands each answer to the call that waits for it.

An answer can be missed while it reconnects, or when partitions are added. The call then sends its
request again, and gets the answer again.
"""

import asyncio
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer
from pydantic_core import from_json

from cashout_client.backend.errors import describe
from cashout_client.backend.sender import METADATA_AGE_MS
from cashout_client.state import log
from cashout_connection.failover import with_failover
from cashout_connection.kafka import connection_options, stop_client
from cashout_connection.settings import KafkaSettings
from cashout_contracts.catalog import ANSWERS, AnyRequest, key_of
from cashout_contracts.parsing import parse
from cashout_contracts.quotes import RequestQuote
from cashout_contracts.topics import Topic

# Other programs, and earlier calls, may have used the same correlation id for other requests.
_ECHOED_FIELDS = (
    *("bet_id", "idempotency_key", "order_id", "cashout_id", "revision"),
    *("scope", "id", "sequence"),
)
_POSITION_WAIT_SECONDS = 2
_MAX_SILENT_SECONDS = 15


class AnswerReader:
    def __init__(self, settings: KafkaSettings, topic: Topic) -> None:
        self.started = asyncio.Event()
        """Set once it is reading, or its first try has failed."""
        self.fault: str | None = None
        """Why the topic could not be read, until it can be again."""
        self._settings = settings
        self._topic = topic
        self._waiting: dict[str | None, dict[asyncio.Queue[Any], AnyRequest]] = {}
        """For each correlation id, the inbox and the request of each call that waits."""
        self._task = asyncio.create_task(self._keep_reading())

    async def close(self) -> None:
        with suppress(TimeoutError):  # aiokafka leaks a connection if its start is cancelled.
            await asyncio.wait_for(self.started.wait(), 1)
        self._task.cancel()
        await asyncio.wait([self._task])

    def with_safe_id(self, request: AnyRequest) -> AnyRequest:
        """Keep the caller's correlation id, which the bet's events repeat, if that is safe.

        It is not if a request of this type and key already waits under it, since their answers
        can look the same. A quote has no events, so it always gets a new id.
        """
        waiting = self._waiting.get(request.correlation_id, {}).values()
        has_twin = any((w.type, key_of(w)) == (request.type, key_of(request)) for w in waiting)
        if request.correlation_id and not has_twin and not isinstance(request, RequestQuote):
            return request
        return with_new_id(request)

    @contextmanager
    def inbox(self, request: AnyRequest) -> Iterator[asyncio.Queue[Any]]:
        """Yield a queue that gets the request's answers."""
        inbox = asyncio.Queue[Any]()
        calls = self._waiting.setdefault(request.correlation_id, {})
        calls[inbox] = request
        try:
            yield inbox
        finally:
            del calls[inbox]
            if not calls:
                del self._waiting[request.correlation_id]

    async def _keep_reading(self) -> None:
        name = self._settings.topic(self._topic)
        while True:
            consumer = None
            try:
                consumer = AIOKafkaConsumer(
                    name,
                    **connection_options(self._settings),
                    auto_offset_reset="latest",
                    request_timeout_ms=5000,
                    metadata_max_age_ms=METADATA_AGE_MS,
                )
                await self._read(with_failover(consumer))
            except Exception as error:
                self.fault = describe(error, "Read", name)
                log.warning("%s. Trying again", self.fault)
                self.started.set()
            finally:
                await stop_client(consumer)
            await asyncio.sleep(1)

    async def _read(self, consumer: AIOKafkaConsumer) -> None:
        """Return if calls wait and the topic stays silent, since a consumer can die unnoticed."""
        await consumer.start()
        # Find the ends before a request is sent, but do not wait for a broker that is down.
        with suppress(TimeoutError):
            async with asyncio.timeout(_POSITION_WAIT_SECONDS):
                for partition in consumer.assignment():
                    await consumer.position(partition)
        self.started.set()
        silent_seconds = 0
        while silent_seconds < _MAX_SILENT_SECONDS:
            fetched = await consumer.getmany(timeout_ms=1000)
            self.fault = None
            silent_seconds = silent_seconds + 1 if self._waiting and not fetched else 0
            for records in fetched.values():
                for record in records:
                    self._deliver(record.value)

    def _deliver(self, value: bytes) -> None:
        with suppress(ValueError, TypeError, KeyError):  # Most answers are for other programs.
            calls = self._waiting[from_json(value)["correlation_id"]]
            answer = parse(self._topic, value)
            for inbox, request in calls.items():
                if _is_answer_to(request, answer):
                    inbox.put_nowait(answer)


def with_new_id(request: AnyRequest) -> AnyRequest:
    return request.model_copy(update={"correlation_id": uuid.uuid4().hex})


def _is_answer_to(request: AnyRequest, answer: object) -> bool:
    if not isinstance(answer, ANSWERS[request.type]):
        return False
    asked, answered = vars(request), vars(answer)
    pairs = [(asked.get(name), answered.get(name)) for name in _ECHOED_FIELDS]
    pairs.append((request.type, answered.get("command")))
    return all(one == other or one is None or other is None for one, other in pairs)
