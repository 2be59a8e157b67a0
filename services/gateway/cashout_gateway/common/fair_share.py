"""Sharing the gateway's time between accounts. Pricing is counted in legs, as its cost is."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable

from cashout_domain.bets import Bet
from cashout_gateway.common.problems import ProblemError

LEGS_PER_SECOND = 2000
BURST_SECONDS = 2
"""An account that has been idle may use this much of its rate at once."""

_LEGS_PER_SLICE = 50
_MAX_ACCOUNTS = 10_000


class FairShare:
    """Slows an account that has more legs priced than its share. The others go on meanwhile."""

    def __init__(self) -> None:
        self._paid_up_at: dict[str, float] = {}
        """By account, when the work that it has had done will be within its rate."""

    def admit(self, account_id: str) -> None:
        """Raise `rate_limited` while another request of this account is being slowed."""
        if (wait_seconds := self._wait_seconds(account_id)) > 0:
            raise ProblemError(429, "rate_limited", math.ceil(wait_seconds))

    async def paced(self, account_id: str, bets: Iterable[Bet]) -> AsyncIterator[Bet]:
        """Give the bets one at a time, and let other work run between slices of them."""
        legs = 0
        for bet in bets:
            yield bet
            if (legs := legs + len(bet.priced_legs)) >= _LEGS_PER_SLICE:
                self._charge(account_id, legs)
                legs = 0
                await asyncio.sleep(0)
                while (wait_seconds := self._wait_seconds(account_id)) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(wait_seconds)

    def _wait_seconds(self, account_id: str) -> float:
        return self._paid_up_at.get(account_id, 0) - time.monotonic() - BURST_SECONDS

    def _charge(self, account_id: str, legs: int) -> None:
        now = time.monotonic()
        if len(self._paid_up_at) >= _MAX_ACCOUNTS:
            self._paid_up_at = {id_: at for id_, at in self._paid_up_at.items() if at > now}
        start = max(self._paid_up_at.get(account_id, now), now)
        self._paid_up_at[account_id] = start + legs / LEGS_PER_SECOND
