"""Reads a search's cashouts, and sends a `cashout.reverse` for each.

Nothing is stored here. Commit reverses a cashout only once, so a run that is killed can run again.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal

from cashout_client.backend import Engine, UnknownOutcomeError
from cashout_contracts.bets import BetResult
from cashout_contracts.cashouts import ReverseCashout
from cashout_contracts.console import PaidCashout, ReversalStatus
from cashout_pricing.terms import Terms
from cashout_reversals.pages import Found, read_page
from cashout_reversals.search import Position, Search
from cashout_store.database import SEARCH_SETTINGS, Database

TO_SEND = (ReversalStatus.REVERSIBLE, ReversalStatus.APPROVABLE, ReversalStatus.NEEDS_APPROVAL)

_PAGE_SIZE = 2000
_AT_ONCE = 100
"""Customers' taps share the topic, and wait behind no more than this many."""
_NO_TIME_LIMITS = {name: value for name, value in SEARCH_SETTINGS.items() if "timeout" not in name}


async def find_all(database_url: str, search: Search, actor: str, terms: Terms) -> Found:
    async with Database(database_url, timeout_seconds=None) as database:

        async def read(after: Position | None) -> Found:
            transaction = database.transaction(_NO_TIME_LIMITS, snapshot=True)
            return await read_page(transaction, search, actor, terms, after=after, limit=_PAGE_SIZE)

        first = page = await read(None)
        cashouts = list(first.cashouts)
        while page.next_after:
            page = await read(page.next_after)
            cashouts += page.cashouts
    return first._replace(cashouts=cashouts, next_after=None)


async def reverse_all(
    engine: Engine,
    cashouts: Sequence[PaidCashout],
    actor: str,
    note: str,
    on_progress: Callable[[int], None],
) -> dict[str, BetResult]:
    """Return the answers by cashout id. If the engine stops answering, the rest are not sent."""
    answers: dict[str, BetResult] = {}

    async def reverse(cashout: PaidCashout) -> None:
        command = ReverseCashout(
            bet_id=cashout.bet_id,
            cashout_id=cashout.cashout_id,
            actor=actor,
            note=note,
            needs_approval=True,
            max_paid_out=max(cashout.wallet_delta or Decimal(0), Decimal(0)),
        )
        with suppress(UnknownOutcomeError):
            answers[cashout.cashout_id] = await engine.ask(command)

    async with engine:
        for start in range(0, len(cashouts), _AT_ONCE):
            batch = cashouts[start : start + _AT_ONCE]
            await asyncio.gather(*map(reverse, batch))
            on_progress(len(answers))
            if len(answers) < start + len(batch):
                break
    return answers
