"""Follows Betfair's Exchange Stream.

We do not use betfairlightweight's connection, as it checks no certificate and never reconnects.
"""

import asyncio
import json
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from cashout_contracts.markets import MarketStatus
from cashout_contracts.parsing import first_fault
from cashout_contracts.sources import SourceHeartbeat
from cashout_domain.markets import Market
from cashout_feed.betfair.login import Login
from cashout_feed.betfair.messages import MAX_LINE_CHARACTERS, Message
from cashout_feed.betfair.stream import SOURCE, Stream
from cashout_feed.common.changes import Change, FeedError, Notes
from cashout_feed.common.network import network_errors
from cashout_feed.common.provider import MAX_CHANGES_PER_POLL, POLL_SECONDS, now_ms
from cashout_feed.common.settings import Settings, secret_text

_NAME = "Betfair's stream"
_DATA_FILTER = {"fields": ["EX_MARKET_DEF", "EX_BEST_OFFERS"], "ladderLevels": 1}
_SESSION_ERRORS = ("NO_SESSION", "INVALID_SESSION_INFORMATION")
_SUBSCRIPTION_SECONDS = 15


class BetfairProvider:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._login = Login(settings)
        self._stream = Stream(settings.feed_delay_seconds)
        self._connection: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._heartbeat_ms = settings.betfair_heartbeat_ms
        self._message_due_at = 0.0
        self._changes: list[Change] = []
        """Changes not yet returned. An error keeps them, as a resumed stream omits them."""

    @property
    def sources(self) -> list[str]:
        return [SOURCE]

    def restore_markets(self, markets: Iterable[Market]) -> None:
        """Remember the open markets, to suspend any that Betfair's first full image lacks."""
        self._stream.unclosed |= {m.market_id for m in markets if m.status is MarketStatus.OPEN}

    def restore_notes(self, notes: Mapping[str, Any]) -> None:
        """Betfair needs no notes, because a new replica starts from a full image."""

    def take_notes(self) -> Notes:
        return {}

    def problem(self) -> str | None:
        return self._stream.why_down and f"{_NAME} {self._stream.why_down}"

    async def poll(self) -> list[Change]:
        try:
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
        except FeedError:
            await self.close()
            self._changes = [c for c in self._changes if not isinstance(c, SourceHeartbeat)]
            raise
        changes, self._changes = self._changes, []
        return changes

    async def close(self) -> None:
        self._stream.on_disconnect()
        if self._connection:
            self._connection[1].transport.abort()
            self._connection = None

    async def _connect(self) -> None:
        settings, token = self._settings, await self._login.token()
        async with network_errors(_NAME):
            self._connection = await asyncio.open_connection(
                settings.betfair_stream_host,
                settings.betfair_stream_port,
                ssl=settings.provider_tls(),
                limit=MAX_LINE_CHARACTERS,
            )
        await self._expect("connection")
        self._send(
            "authentication", id=1, appKey=secret_text(settings.betfair_app_key), session=token
        )
        await self._expect("status")
        self._send(
            "marketSubscription",
            id=2,
            marketFilter=settings.betfair_market_filter,
            marketDataFilter=_DATA_FILTER,
            heartbeatMs=settings.betfair_heartbeat_ms,
            conflateMs=0,
            segmentationEnabled=True,
            **self._stream.clocks,
        )
        self._message_due_at = time.monotonic() + _SUBSCRIPTION_SECONDS

    def _send(self, op: str, **fields: object) -> None:
        assert self._connection
        self._connection[1].write(json.dumps({"op": op, **fields}).encode() + b"\r\n")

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
                raise self._unreadable(f"a line is over {MAX_LINE_CHARACTERS} bytes") from None
        try:
            return None if line is None else Message.model_validate_json(line)
        except ValidationError as error:
            raise self._unreadable(first_fault(error)) from None

    def _handle(self, message: Message) -> None:
        if message.op == "status" and message.status_code != "SUCCESS":
            if message.error_code == "INVALID_CLOCK":
                self._stream.clocks.clear()
            if message.error_code in _SESSION_ERRORS:
                self._login.forget_token()
            raise FeedError(f"{_NAME} refused us: {message.error_code}")
        if message.op == "mcm":
            self._heartbeat_ms = message.heartbeat_ms or self._heartbeat_ms
            self._message_due_at = time.monotonic() + 2 * self._heartbeat_ms / 1000
            try:
                self._changes += self._stream.on_change(message, now_ms())
            except (FeedError, ValidationError) as error:
                raise self._unreadable(error) from None

    def _unreadable(self, fault: object) -> FeedError:
        """Make the next connection ask for a full image, as later deltas build on the lost one."""
        self._stream.clocks.clear()
        return FeedError(f"{_NAME} cannot be read: {fault}")
