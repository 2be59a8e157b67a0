"""Looks up each bet of the file in the store, and then each live bet of the store in the file."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from itertools import islice

from rich.progress import Progress

from cashout_contracts.bets import Outcome, RegisterBet
from cashout_contracts.keys import MAX_IGNORED_FIELDS
from cashout_operator.files.entries import BadEntry, Entry
from cashout_operator.files.reader import BetFile
from cashout_operator.reconcile.differences import differences
from cashout_operator.reconcile.offers import Offers
from cashout_operator.reconcile.store import Page, live_bet_ids, read_page
from cashout_operator.scratch import scratch_database
from cashout_store.database import Database

_BETS_A_PAGE = 2000
_BETS_BETWEEN_PAUSES = 20
"""Each pause lets the lookup of the previous page send its next statement."""
_PAUSE_PER_SECOND_OF_WORK = 3
"""While the engine is busy, so that customers get the servers for most of the time."""
_UNMATCHED = """
    SELECT bet_id, sum(in_file) FROM ids GROUP BY bet_id HAVING sum(in_file) <> 1
"""


class Reconciliation:
    def __init__(
        self,
        bets: BetFile,
        offers: Offers,
        report: Callable[[str], None],
        report_bad: Callable[[str], None],
    ) -> None:
        self.compared = 0
        self.faults: Counter[str] = Counter()
        """How many bets were listed, under the words that the summary has for each kind."""
        self.ignored_fields: set[str] = set()
        self._bets, self._offers = bets, offers
        self._report, self._report_bad = report, report_bad

    async def run(self, database: Database, progress: Progress) -> None:
        with scratch_database() as scratch:
            scratch.execute("CREATE TABLE ids (bet_id TEXT, in_file INTEGER)")
            async with database:
                entries = await self._read_entries()
                while entries:
                    started_at = time.monotonic()
                    # PostgreSQL looks up one page while the next is read from the file. Nothing is
                    # printed meanwhile, because a full pipe would keep the transaction open.
                    page, following = await asyncio.gather(
                        _look_up(database, entries), self._read_entries()
                    )
                    listed = filter(None, (self._check(entry, page) for entry in entries))
                    scratch.executemany("INSERT INTO ids VALUES (?, 1)", zip(listed))
                    entries = following
                    if entries and page.engine_is_busy:
                        worked_seconds = time.monotonic() - started_at
                        await asyncio.sleep(min(worked_seconds * _PAUSE_PER_SECOND_OF_WORK, 1))
                progress.add_task("Live bets", total=None)
                async for ids in live_bet_ids(database):
                    scratch.executemany("INSERT INTO ids VALUES (?, 0)", zip(ids))
            for bet_id, times in scratch.execute(_UNMATCHED):
                if times:
                    self._list(bet_id, "Repeated in the file", f"is in the file {times} times")
                else:
                    why = "is live in the engine, and not in the file"
                    self._list(bet_id, "Only in the engine", why)

    async def _read_entries(self) -> list[Entry | BadEntry]:
        entries = []
        for entry in islice(self._bets.entries, _BETS_A_PAGE):
            entries.append(entry)
            if len(entries) % _BETS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
        return entries

    def _check(self, entry: Entry | BadEntry, page: Page) -> str | None:
        """Return the id of the bet that the entry lists, even if it could not be compared."""
        if isinstance(entry, BadEntry):
            self._count_bad(entry.place, entry.why)
            return entry.bet_id
        if not isinstance(entry.command, RegisterBet):
            self._count_bad(entry.place, f"type: is {entry.command.type}, and not an open bet")
            return None
        self._compare(entry, entry.command, page)
        return entry.command.bet_id

    def _compare(self, entry: Entry, listed: RegisterBet, page: Page) -> None:
        bet_id = listed.bet_id
        self.compared += 1
        if entry.ignored and len(self.ignored_fields) < MAX_IGNORED_FIELDS:
            self.ignored_fields.update(entry.ignored)
        if (bet := page.bets.get(bet_id)) is None:
            self._list(
                bet_id, "Only in the file", "is in the file, and the engine has never had it"
            )
            return
        if bet.outcome not in (None, Outcome.REOPENED):
            why = f"is in the file, and the engine has settled it as {bet.outcome}"
            self._list(bet_id, "Settled in the engine", why)
            return
        own_minor = page.own_cashed_minor.get(bet_id, 0)
        if found := differences(listed, bet, own_minor, self._bets.columns):
            self._list(bet_id, "Different", "; ".join(found))
        # An amount in another currency must not be added to the bet's.
        if entry.amount is None or not page.prices or listed.currency != bet.currency:
            return
        if difference := self._offers.compare(entry.amount, bet, page.prices):
            self._list(bet_id, "With different offers", difference)

    def _list(self, bet_id: str, kind: str, why: str) -> None:
        self.faults[kind] += 1
        self._report(f"{bet_id}: {why}")

    def _count_bad(self, place: str, why: str) -> None:
        self.faults["Not readable"] += 1
        self._report_bad(f"{place}: {why}")


async def _look_up(database: Database, entries: list[Entry | BadEntry]) -> Page:
    good = [entry for entry in entries if isinstance(entry, Entry)]
    ids = [entry.command.bet_id for entry in good]
    return await read_page(database, ids, with_prices=any(e.amount is not None for e in good))
