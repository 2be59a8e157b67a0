"""The limits that keep one caller from slowing the others: on requests, and on pricing."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Hashable, Iterable

from cashout_domain.bets import Bet
from cashout_gateway.common.problems import ProblemError

_WINDOW_SECONDS = 10

_LEGS_PER_SECOND = 2000
_BURST_SECONDS = 2
"""An account that has been idle may use this many seconds of its allowance at once."""
_LEGS_PER_SLICE = 50
_MAX_ACCOUNTS = 10_000


class RateLimit:
    """Limits each caller's requests to this replica. Fixed windows keep its memory bounded."""

    def __init__(self, per_second: float) -> None:
        self._allowed = max(1, per_second * _WINDOW_SECONDS)
        self._window_ends = 0.0
        self._counts: Counter[Hashable] = Counter()

    def check(self, caller: Hashable) -> None:
        now = time.monotonic()
        if now >= self._window_ends:
            self._window_ends, self._counts = now + _WINDOW_SECONDS, Counter()
        self._counts[caller] += 1
        if self._counts[caller] > self._allowed:
            raise ProblemError(429, "rate_limited", math.ceil(self._window_ends - now))


class PricingLimit:
    """Limits how many legs a second are priced for one account, by slowing its requests."""

    def __init__(self) -> None:
        self._used_until: dict[str, float] = {}
        """For each account, the time up to which it has used its allowance of legs."""

    def check(self, account_id: str) -> None:
        """Raise `rate_limited` while another request of this account is being slowed."""
        if (wait_seconds := self._wait_seconds(account_id)) > 0:
            raise ProblemError(429, "rate_limited", math.ceil(wait_seconds))

    async def paced(self, account_id: str, bets: Iterable[Bet]) -> AsyncIterator[Bet]:
        """Yield the bets no faster than the limit, and let other tasks run in between."""
        legs = 0
        for bet in bets:
            yield bet
            if (legs := legs + len(bet.priced_legs)) >= _LEGS_PER_SLICE:
                self._use(account_id, legs)
                legs = 0
                await asyncio.sleep(0)
                while (wait_seconds := self._wait_seconds(account_id)) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(wait_seconds)

    def _wait_seconds(self, account_id: str) -> float:
        return self._used_until.get(account_id, 0) - time.monotonic() - _BURST_SECONDS

    def _use(self, account_id: str, legs: int) -> None:
        now = time.monotonic()
        if len(self._used_until) >= _MAX_ACCOUNTS:
            self._used_until = {id_: at for id_, at in self._used_until.items() if at > now}
        start = max(self._used_until.get(account_id, now), now)
        self._used_until[account_id] = start + legs / _LEGS_PER_SECOND
