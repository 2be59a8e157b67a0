"""Follows Betfair's Exchange Stream."""

import asyncio
import json
import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from cashout_connection.backoff import backoff_seconds
from cashout_connection.proxy import open_tls_stream
from cashout_contracts.markets import MarketStatus
from cashout_contracts.sources import SourceHeartbeat
from cashout_domain.markets import Market
from cashout_feed.betfair.login import Login
from cashout_feed.betfair.messages import MAX_LINE_CHARACTERS, Message, read_message
from cashout_feed.betfair.stream import SOURCE, Stream
from cashout_feed.common.changes import Change, FeedError, Notes, Unreadable
from cashout_feed.common.network import network_errors
from cashout_feed.common.provider import MAX_CHANGES_PER_POLL, POLL_SECONDS, now_ms
from cashout_feed.common.settings import Settings, secret_text

_NAME = "Betfair's stream"
# Virtual prices include what Betfair can match against the other runners. Ten levels is its most.
_DATA_FILTER = {"fields": ["EX_MARKET_DEF", "EX_BEST_OFFERS_DISP"], "ladderLevels": 10}
_SESSION_ERRORS = ("NO_SESSION", "INVALID_SESSION_INFORMATION")
_SUBSCRIPTION_SECONDS = 15
_MISSED_HEARTBEATS = 2
_IMAGE_CHECK_SECONDS = 60
_MAX_WAIT_IN_RETRIES = 16


class BetfairProvider:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._login = Login(settings)
        self._stream = Stream(settings.feed_delay_seconds, settings.betfair_depth)
        self._connection: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._heartbeat_ms = settings.betfair_heartbeat_ms
        self._message_due_at = self._connect_at = self._image_check_at = 0.0
        self._request_id = self._subscription_id = 0
        self._failure: str | None = None
        self._refusals = 0
        self._changes: list[Change] = []
        """Changes not yet returned. An error keeps them, as a resumed stream omits them."""

    @property
    def sources(self) -> list[str]:
        return [SOURCE]

    def restore_markets(self, markets: Iterable[Market]) -> None:
        self._stream.books.restore(
            market.market_id
            for market in markets
            if market.selections and market.status is not MarketStatus.CLOSED
        )

    def restore_notes(self, notes: Mapping[str, Any]) -> None:
        """Betfair needs no notes, because a new replica starts from a full image."""

    def take_notes(self) -> Notes:
        return {}

    def problem(self) -> str | None:
        if self._failure and (seconds := self._seconds_to_wait()):
            return f"{self._failure}. The next try is in {math.ceil(seconds)} s"
        return self._stream.why_down and f"{_NAME} {self._stream.why_down}"

    async def poll(self) -> list[Change]:
        self._login.keep_alive_if_due()
        try:
            if self._seconds_to_wait():
                await asyncio.sleep(POLL_SECONDS)
            else:
                await self._follow()
        except FeedError as error:
            self._disconnect()
            self._failure = str(error)
            self._changes = [c for c in self._changes if not isinstance(c, SourceHeartbeat)]
            raise
        changes, self._changes = self._changes, []
        return changes

    async def close(self) -> None:
        self._disconnect()
        await self._login.close()

    def _seconds_to_wait(self) -> float:
        return 0 if self._connection else max(0, self._connect_at - time.monotonic())

    def _disconnect(self) -> None:
        self._stream.on_disconnect()
        if self._connection:
            self._connection[1].transport.abort()
            self._connection = None

    async def _follow(self) -> None:
        if self._connection is None:
            await self._connect()
        wait_seconds = POLL_SECONDS
        while len(self._changes) < MAX_CHANGES_PER_POLL:
            if (message := await self._read(wait_seconds)) is None:
                break
            self._handle(message)
            wait_seconds = 0
        if time.monotonic() > self._message_due_at:
            raise FeedError(f"{_NAME} has missed two heartbeats")
        if time.monotonic() >= self._image_check_at:
            self._image_check_at = time.monotonic() + _IMAGE_CHECK_SECONDS
            if self._stream.needs_image:
                self._subscribe()  # On the same connection, so the other markets keep their offers.

    async def _connect(self) -> None:
        settings = self._settings
        self._connect_at = time.monotonic() + settings.betfair_retry_seconds
        token = await self._login.token()
        async with network_errors(_NAME):
            self._connection = await open_tls_stream(
                settings.betfair_stream_host,
                settings.betfair_stream_port,
                settings.provider_tls(),
                limit=MAX_LINE_CHARACTERS,
            )
        await self._expect("connection")
        self._send("authentication", appKey=secret_text(settings.betfair_app_key), session=token)
        await self._expect("status")
        self._subscribe()
        self._message_due_at = time.monotonic() + _SUBSCRIPTION_SECONDS
        self._image_check_at = time.monotonic() + _IMAGE_CHECK_SECONDS

    def _subscribe(self) -> None:
        self._send(
            "marketSubscription",
            marketFilter=self._settings.betfair_market_filter,
            marketDataFilter=_DATA_FILTER,
            heartbeatMs=self._settings.betfair_heartbeat_ms,
            conflateMs=0,
            segmentationEnabled=True,
            **({} if self._stream.needs_image else self._stream.clocks),
        )

    def _send(self, op: str, **fields: object) -> None:
        assert self._connection
        self._request_id += 1
        request = {"op": op, "id": self._request_id, **fields}
        self._connection[1].write(json.dumps(request).encode() + b"\r\n")

    async def _expect(self, op: str) -> None:
        if message := await self._read(_SUBSCRIPTION_SECONDS):
            self._handle(message)
        if message is None or message.op != op:
            raise FeedError(f"{_NAME} sent no {op} message")

    async def _read(self, wait_seconds: float) -> Message | None:
        assert self._connection
        line = None
        async with network_errors(_NAME, timeout_seconds=None):
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait_seconds):
                        line = await self._connection[0].readuntil(b"\n")
            except asyncio.IncompleteReadError:
                raise FeedError(f"{_NAME} closed the connection") from None
            except asyncio.LimitOverrunError:
                raise self._unreadable(f"is over {MAX_LINE_CHARACTERS} bytes") from None
        try:
            return None if line is None else read_message(line)
        except FeedError as error:
            raise self._unreadable(str(error)) from None

    def _handle(self, message: Message) -> None:
        if message.op == "status" and message.status_code != "SUCCESS":
            raise self._refused(message.error_code)
        subscription_id = message.id or self._subscription_id
        # A subscription that has been replaced may send a little more.
        if message.op == "mcm" and subscription_id >= self._subscription_id:
            self._subscription_id = subscription_id
            self._heartbeat_ms = message.heartbeat_ms or self._heartbeat_ms
            self._message_due_at = time.monotonic() + _MISSED_HEARTBEATS * self._heartbeat_ms / 1000
            try:
                self._changes += self._stream.on_change(message, now_ms())
            except FeedError as error:
                raise self._unreadable(str(error)) from None
            if self._stream.is_subscribed:
                self._refusals = 0

    def _refused(self, code: str | None) -> FeedError:
        if code == "INVALID_CLOCK":
            self._stream.clocks.clear()
        if code in _SESSION_ERRORS:
            self._login.forget_token()
        self._refusals += 1
        retry = self._settings.betfair_retry_seconds
        wait_seconds = backoff_seconds(self._refusals, 2 * retry, _MAX_WAIT_IN_RETRIES * retry)
        self._connect_at = time.monotonic() + wait_seconds
        return FeedError(f"{_NAME} refused us: {code}")

    def _unreadable(self, fault: str) -> FeedError:
        self._changes += self._stream.on_unreadable(Unreadable("a message", fault))
        return FeedError(f"{_NAME} sent a message that cannot be read: {fault}")
