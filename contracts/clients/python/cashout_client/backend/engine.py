"""`Engine`: send the engine a message, and wait for its answer."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import asynccontextmanager, nullcontext, suppress
from decimal import Decimal
from itertools import islice
from typing import Any, Self, cast, overload

from cashout_client.backend.answers import AnswerReader, with_new_id
from cashout_client.backend.errors import CannotConnectError, UnknownOutcomeError
from cashout_client.backend.events import EventReader
from cashout_client.backend.sender import Sender
from cashout_connection.backoff import backoff_seconds
from cashout_connection.settings import KafkaSettings
from cashout_contracts.bets import AmendBet, BetResult, RegisterBet, SettleBet
from cashout_contracts.cashouts import Accept, CashoutResult, CommitCashout, ReverseCashout
from cashout_contracts.catalog import (
    ANSWERS,
    MESSAGES,
    AnyInput,
    AnyRequest,
    answer_topic_of,
    topic_of,
)
from cashout_contracts.controls import ControlResult, SetControl
from cashout_contracts.events import Event
from cashout_contracts.orders import CancelOrder, OrderResult, PlaceOrder
from cashout_contracts.policies import PolicyResult, SetPolicy
from cashout_contracts.quotes import QuoteIndicative, QuoteOffered, QuoteUnavailable, RequestQuote
from cashout_contracts.topics import Topic

_INDICATIVE_AT_ONCE = 200
"""Customers' requests share the topic, and wait behind no more than this many."""
_FIRST_RESEND_SECONDS = 4.0
_MAX_RESEND_SECONDS = 12.0
_BULK_RESEND_SECONDS = 30
"""Bulk waits behind other commands, so a slow answer is usual, and copies would slow it further."""


class Engine:
    """A connection to the engine, for any number of calls at once. Open it with `async with`.

    A call that is not done after `timeout_seconds` raises `UnknownOutcomeError`.
    """

    def __init__(self, settings: KafkaSettings, *, timeout_seconds: float = 60) -> None:
        self.settings = settings
        self._timeout_seconds = timeout_seconds
        self._sender: Sender | None = None
        self._answer_readers: dict[Topic, AnswerReader] = {}
        self._event_readers: set[EventReader] = set()
        self._timeouts: set[asyncio.Timeout] = set()
        self._call_order = asyncio.Lock()
        """Keeps later calls behind an `ask` that waits for its reader to start."""

    @classmethod
    def from_env(cls, *, timeout_seconds: float = 60) -> Self:
        """Take the same `CASHOUT_KAFKA_*` and `CASHOUT_TOPIC_PREFIX` settings as the services."""
        return cls(KafkaSettings.load(), timeout_seconds=timeout_seconds)

    async def __aenter__(self) -> Self:
        sender = Sender(self.settings)
        await sender.start()
        self._sender = sender
        return self

    async def __aexit__(self, *_: object) -> None:
        """Close. A call that is still waiting raises `UnknownOutcomeError`."""
        sender, self._sender = self._connected(), None
        readers: list[AnswerReader | EventReader]
        readers = [*self._answer_readers.values(), *self._event_readers]
        self._answer_readers, self._event_readers = {}, set()
        for timeout in self._timeouts:
            if not timeout.expired():
                timeout.reschedule(0)
        await asyncio.gather(sender.close(), *(reader.close() for reader in readers))

    async def publish(self, message: AnyInput) -> None:
        """Return once Kafka has the message, without waiting for an answer."""
        topic, sender = topic_of(message), self._connected()
        async with self._deadline(message):
            # No `ask` goes on `markets`, so a price has nothing to wait for.
            async with nullcontext() if topic is Topic.MARKETS else self._call_order:
                sent = sender.send(topic, message)
            await sent

    @overload
    async def ask(
        self, request: RegisterBet | AmendBet | SettleBet, *, bulk: bool = False
    ) -> BetResult: ...
    @overload
    async def ask(self, request: ReverseCashout) -> BetResult: ...
    @overload
    async def ask(
        self, request: RequestQuote
    ) -> QuoteOffered | QuoteIndicative | QuoteUnavailable: ...
    @overload
    async def ask(self, request: CommitCashout) -> CashoutResult: ...
    @overload
    async def ask(self, request: PlaceOrder | CancelOrder) -> OrderResult: ...
    @overload
    async def ask(self, request: SetControl) -> ControlResult: ...
    @overload
    async def ask(self, request: SetPolicy) -> PolicyResult: ...
    async def ask(self, request: AnyRequest, *, bulk: bool = False) -> Any:
        """Return the request's answer. A cashout's is never `pending`, but a settlement's may be.

        With `bulk`, the command goes on the topic that cashouts may overtake.
        """
        topic = Topic.BULK if bulk else topic_of(request)
        if request.type not in ANSWERS or request.type not in MESSAGES[topic]:
            raise TypeError(f"{request.type} gets no answer on {topic}")
        reader = self._answer_reader(answer_topic_of(request))
        async with self._deadline(request, reader):
            async with self._call_order:
                await reader.started.wait()
            answer, copies = await self._exchange(topic, reader, reader.with_safe_id(request))
            # An `invalid` answer does not use up its key, so a later copy may have been applied.
            # Ask once more: that request is decided after all the copies.
            if copies > 1 and getattr(answer, "status", None) == "invalid":
                answer, _ = await self._exchange(topic, reader, with_new_id(request), resend=False)
        if request.correlation_id:
            return answer.model_copy(update={"correlation_id": request.correlation_id})
        return answer

    async def quote(
        self, bet_id: str, account_id: str, *, cashout_stake: Decimal | str | None = None
    ) -> QuoteOffered | QuoteUnavailable:
        """Ask for an offer on this much of the bet's stake, or on all that remains."""
        request = RequestQuote(bet_id=bet_id, account_id=account_id, cashout_stake=cashout_stake)
        return cast("QuoteOffered | QuoteUnavailable", await self.ask(request))

    async def indicative(
        self, bets: Iterable[tuple[str, str]]
    ) -> list[QuoteIndicative | QuoteUnavailable]:
        """Ask what each `(bet_id, account_id)` would be offered now, even in shadow.

        The answers are in the order of `bets`. The timeout is for each of them, not for all.
        """
        requests = (RequestQuote(bet_id=b, account_id=a, indicative=True) for b, a in bets)
        answers: list[Any] = []
        while part := list(islice(requests, _INDICATIVE_AT_ONCE)):
            answers += await asyncio.gather(*map(self.ask, part))
        return answers

    async def cash_out(
        self,
        offer: QuoteOffered,
        key: str,
        *,
        accept: Accept = Accept.QUOTED,
        min_amount: Decimal | str | None = None,
    ) -> CashoutResult:
        """Take the offer, and wait out any in-play delay. Calls with one `key` pay at most once."""
        if isinstance(offer, QuoteUnavailable):
            raise TypeError(f"there is no offer to take: {offer.cause or offer.reason}")
        if isinstance(offer, QuoteIndicative):
            raise TypeError("an indicative quote cannot be taken")
        command = CommitCashout(
            bet_id=offer.bet_id,
            account_id=offer.account_id,
            idempotency_key=key,
            offer_token=offer.offer_token,
            accept=accept,
            min_amount=min_amount,
        )
        return await self.ask(command)

    async def events(self, group: str) -> AsyncGenerator[Event]:
        """Yield the events that this consumer group has not acknowledged, until the engine closes.

        Asking for the next event acknowledges the last one. An event can come again after a
        restart, so store its `event_id` in the transaction that moves the money.
        """
        reader = EventReader(
            self.settings, self._connected().require_topic(Topic.EVENTS, "Read"), group
        )
        self._event_readers.add(reader)
        try:
            while reader in self._event_readers:
                try:
                    async with self._until_closed(None):
                        event = await reader.next_event()
                except TimeoutError:
                    return
                yield event
        finally:
            await reader.close()
            self._event_readers.discard(reader)

    async def _exchange(
        self, topic: Topic, reader: AnswerReader, request: AnyRequest, *, resend: bool = True
    ) -> tuple[Any, int]:
        """Send the request until it is answered. Return the answer and how many were sent."""
        first_seconds, max_seconds = _FIRST_RESEND_SECONDS, _MAX_RESEND_SECONDS
        if topic is Topic.BULK:
            first_seconds = max_seconds = min(_BULK_RESEND_SECONDS, self._timeout_seconds / 2)
        with reader.inbox(request) as inbox:
            copies = 0
            while sender := self._sender:
                copies += 1
                await sender.send(topic, request)
                wait_seconds = backoff_seconds(copies, first_seconds, max_seconds)
                with suppress(TimeoutError):
                    while True:
                        async with asyncio.timeout(wait_seconds if resend else None):
                            answer = await inbox.get()
                        if not (isinstance(answer, CashoutResult) and answer.status == "pending"):
                            return answer, copies
                        wait_seconds = _MAX_RESEND_SECONDS
        raise TimeoutError  # The engine has closed.

    def _answer_reader(self, topic: Topic) -> AnswerReader:
        if topic not in self._answer_readers:
            self._connected().require_topic(topic, "Read")
            self._answer_readers[topic] = AnswerReader(self.settings, topic)
        return self._answer_readers[topic]

    def _connected(self) -> Sender:
        if self._sender is None:
            raise CannotConnectError("the engine is not open: use it inside `async with`")
        return self._sender

    @asynccontextmanager
    async def _deadline(
        self, message: AnyInput, reader: AnswerReader | None = None
    ) -> AsyncIterator[None]:
        try:
            async with self._until_closed(self._timeout_seconds):
                yield
        except TimeoutError:
            cause = (reader and reader.fault) or f"no answer in {self._timeout_seconds:g} s"
            cause = cause if self._sender else "the engine was closed"
            raise UnknownOutcomeError(
                f"the outcome of {message.type} is unknown: {cause}"
            ) from None

    @asynccontextmanager
    async def _until_closed(self, timeout_seconds: float | None) -> AsyncIterator[None]:
        """Raise `TimeoutError` in the block after this long, or once the engine closes."""
        async with asyncio.timeout(timeout_seconds) as timeout:
            self._timeouts.add(timeout)
            try:
                yield
            finally:
                self._timeouts.remove(timeout)
