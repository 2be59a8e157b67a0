"""Publishes a request to Kafka, and waits a short while for its reply."""

import asyncio
import secrets
from contextlib import suppress

from pydantic_core import from_json

from cashout_contracts.base import Model
from cashout_contracts.catalog import AnyRequest, answer_topic_of, key_of, topic_of
from cashout_contracts.parsing import parse
from cashout_gateway.common.problems import ProblemError
from cashout_kafka.publisher import Publisher
from cashout_kafka.records import Outgoing, Record, cloud_event
from cashout_runtime.loops import Loop

_MAX_UNSENT = 10_000
"""While Kafka is down, a request stays queued after its caller has stopped waiting."""


def new_correlation_id() -> str:
    """Make a random id. A caller who could choose the id could receive somebody else's reply."""
    return secrets.token_hex(16)


class RequestReply:
    def __init__(self, publisher: Publisher, wait_seconds: float) -> None:
        self._publisher = publisher
        self._wait_seconds = wait_seconds
        self._unsent: list[Outgoing] = []
        self._waiting: dict[bytes, dict[str | None, asyncio.Future[bytes]]] = {}
        self.sender = Loop("publish", self._publish, idle_seconds=1)

    async def request(self, request: AnyRequest, traceparent: str) -> Model | None:
        """Return the reply, or None on a timeout. A request that timed out may still be applied.

        Requests that are queued during one publish go out together in the next.
        """
        if len(self._unsent) >= _MAX_UNSENT:
            raise ProblemError(503, "overloaded")
        headers = cloud_event("gateway", request.type, secrets.token_hex(16), traceparent)
        key = key_of(request)
        self._unsent.append(Outgoing(topic_of(request), key, request.to_json(), headers))
        self.sender.wake()
        waiter = asyncio.Future[bytes]()
        self._waiting.setdefault(key, {})[request.correlation_id] = waiter
        try:
            async with asyncio.timeout(self._wait_seconds):
                return parse(answer_topic_of(request), await waiter)
        except TimeoutError:
            return None
        finally:
            del self._waiting[key][request.correlation_id]
            if not self._waiting[key]:
                del self._waiting[key]

    def on_reply(self, record: Record) -> None:
        """Hand a reply to its waiting request. Most are for other replicas and are not parsed."""
        if record.value and (waiters := self._waiting.get(record.key or b"")):
            with suppress(ValueError, TypeError, KeyError):
                future = waiters[from_json(record.value)["correlation_id"]]
                if not future.done():
                    future.set_result(record.value)

    async def _publish(self) -> None:
        # A failure is not retried. The caller learns that the outcome is unknown, and sends again.
        records, self._unsent = self._unsent, []
        await self._publisher.publish(records)
