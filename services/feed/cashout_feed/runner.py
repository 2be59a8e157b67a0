"""Follows a provider for as long as this replica has the lease. That time is called a term.

Each term starts the same way, whether the last holder stopped, crashed or lost the lease: the
sources go down, the state is read back from the store, and the provider brings it up to date.
Sequences count from the start of the term, so a late update of the last holder cannot win.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from cashout_contracts.errors import CashoutError
from cashout_feed.common.changes import FeedError, Notes, down, to_ms
from cashout_feed.common.output import Output
from cashout_feed.common.provider import Provider, now_ms
from cashout_feed.common.store import FeedStore
from cashout_feed.lease import Lease
from cashout_kafka.publisher import Publisher


class Runner:
    def __init__(
        self,
        new_provider: Callable[[], Provider],
        lease: Lease,
        store: FeedStore,
        publisher: Publisher,
    ) -> None:
        self._new_provider = new_provider
        self._lease = lease
        self._store = store
        self._publisher = publisher
        self._term: _Term | None = None

    async def run_pass(self) -> bool:
        started_at = self._lease.term
        if self._term and self._term.started_at != started_at:
            await self._end_term()
        if started_at is None:
            return False
        if self._term is None:
            output = Output(self._publisher, first_sequence=to_ms(started_at) * 1000)
            self._term = _Term(started_at, self._lease, self._new_provider(), self._store, output)
        try:
            return await self._term.run_pass()
        except Exception as error:
            if not isinstance(error, CashoutError):  # A bug may have left the state wrong.
                await self.close()
            raise

    def problem(self) -> str | None:
        """Say why a source is down. A replica that only waits for the lease has no problem."""
        return self._term.problem() if self._term else None

    async def close(self) -> None:
        """Stop the offers, and let another replica take over at once."""
        with suppress(CashoutError):
            if self._term:
                await self._term.publish_down()
        with suppress(CashoutError):
            await self._lease.release()
        await self._end_term()

    async def _end_term(self) -> None:
        term, self._term = self._term, None
        if term:
            await term.provider.close()


class _Term:
    def __init__(
        self,
        started_at: datetime,
        lease: Lease,
        provider: Provider,
        store: FeedStore,
        output: Output,
    ) -> None:
        self.started_at = started_at
        self.provider = provider
        self._lease = lease
        self._store = store
        self._output = output
        self._down_at: datetime | None = None
        self._is_restored = False
        self._unsaved: Notes = {}

    def problem(self) -> str | None:
        if not self._is_restored:
            return "waiting for quote to store what the last replica published"
        return self.provider.problem()

    async def run_pass(self) -> bool:
        if not self._is_restored:
            return await self._restore()
        await self._flush()  # An outage may have left changes unsent.
        try:
            self._output.add(await self.provider.poll())
        except FeedError:
            await self.publish_down()
            raise
        await self._flush()
        return True

    async def publish_down(self) -> None:
        self._output.add(down(source, now_ms()) for source in self.provider.sources)
        if self._is_current():
            await self._output.flush()

    def _is_current(self) -> bool:
        return self._lease.term == self.started_at

    async def _restore(self) -> bool:
        if self._down_at is None:
            await self.publish_down()
            self._down_at = await self._store.read_clock()
        if not await self._store.has_markets_up_to(self._down_at):
            return False
        async for markets in self._store.read_markets(self.provider.sources):
            self.provider.restore_markets(markets)
        self.provider.restore_notes(await self._store.read_notes())
        self._is_restored = True
        return True

    async def _flush(self) -> None:
        """Publish, and only then save the notes: a note can mark those messages as handled."""
        if not self._is_current():
            return
        await self._output.flush()
        self._unsaved |= self.provider.take_notes()
        if self._unsaved:
            await self._store.save_notes(self._unsaved, self.started_at)
            self._unsaved = {}
