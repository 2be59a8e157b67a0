"""Paying transfers into the wallet. It never gives up, and never takes silence for a no."""

import asyncio
import random
from collections.abc import Callable

from opentelemetry.trace import SpanKind
from prometheus_client import Counter

from cashout_notifier import transfers
from cashout_notifier.transfers import Transfer, Try
from cashout_notifier.wallet import Said, Wallet, Word
from cashout_runtime.logs import log
from cashout_runtime.tracing import Spans
from cashout_store.database import Database, retry_races

_AT_ONCE = 64
_LEASE_MARGIN_SECONDS = 5
_FIRST_WAIT_SECONDS = 0.25
_MAX_WAIT_SECONDS = 30

_TRIES = Counter("cashout_transfer_tries", "Wallet tries, by the state that they led to", ["state"])


class Payer:
    def __init__(
        self, database: Database, wallet: Wallet, timeout_seconds: float, on_end: Callable[[], None]
    ) -> None:
        self._database = database
        self._wallet = wallet
        self._lease_seconds = 2 * timeout_seconds + _LEASE_MARGIN_SECONDS
        self._on_end = on_end

    async def pay_due(self) -> bool:
        async with self._database.transaction() as connection:
            due = await transfers.claim(connection, _AT_ONCE, self._lease_seconds)
        if due:
            await self._record(await asyncio.gather(*map(self._try, due)))
            self._on_end()
        return bool(due)

    async def _try(self, transfer: Transfer) -> Try:
        said, error = await self._settle(transfer)
        if said is Said.APPLIED:
            return Try(transfer.event_id, "confirmed")
        if said is Said.REFUSED:
            log.error("transfer refused", event_id=transfer.event_id, bet_id=transfer.bet_id)
            return Try(transfer.event_id, "refused")
        state = "pending" if said is Said.PENDING else "unknown"
        log.info("transfer not confirmed", event_id=transfer.event_id, state=state, error=error)
        wait_seconds = min(_FIRST_WAIT_SECONDS * 2 ** min(transfer.tries, 10), _MAX_WAIT_SECONDS)
        return Try(transfer.event_id, state, error, wait_seconds * random.uniform(0.8, 1))

    async def _settle(self, transfer: Transfer) -> Word:
        """One that may have been sent is asked about, and sent again only if it was never seen."""
        with Spans("transfer", SpanKind.CLIENT) as spans:
            traceparent = spans.start(transfer.traceparent, event_id=transfer.event_id)
            if transfer.state != "new":
                word = await self._wallet.ask(transfer.event_id, traceparent)
                if word.said is not Said.NEVER_SEEN:
                    return word
            return await self._wallet.send(transfer, traceparent)

    @retry_races
    async def _record(self, tries: list[Try]) -> None:
        async with self._database.transaction() as connection:
            await transfers.record(connection, tries)
        for attempt in tries:
            _TRIES.labels(attempt.state).inc()
