"""Decides which tries a worker may start. It does no I/O, and is given the time.

Each account has a share of the tries, so one whose calls hang or fail delays no other. If many
accounts fail in a row, the receiver itself must be down. It is then paused: it gets one try a
second, as a probe, until one succeeds. Each replica decides this for itself, because the fault may
be in its own network.
"""

import math
from collections import Counter, deque
from typing import NamedTuple

MAX_TRIES = 64
ACCOUNT_SHARE = 4
ACCOUNTS_TO_PAUSE = 8
PROBE_SECONDS = 1
MIN_RESUMED_SECONDS = 10
"""How long after a probe has succeeded there is no new pause.

Otherwise a backlog that keeps failing would keep pausing a receiver that takes the other jobs.
"""

_MAX_FAILED_ACCOUNTS = 1000


class Allowance(NamedTuple):
    tries: int
    skipped_accounts: list[str]
    newest_first: bool = False


class Throttle:
    def __init__(self) -> None:
        self._running = 0
        self._used_shares: Counter[str] = Counter()
        # A failed try counts against its account's share for a while: until when, and whose it is.
        self._recent_failures: deque[tuple[float, str]] = deque()
        self._failed_accounts: set[str] = set()  # Since the last success.
        self._next_probe_at: float | None = None
        self._has_probed = False
        self._may_pause_at = -math.inf

    @property
    def is_paused(self) -> bool:
        return self._next_probe_at is not None

    def allowance(self, now: float) -> Allowance:
        """Say how many jobs to look for now, and which."""
        while self._recent_failures and self._recent_failures[0][0] <= now:
            self._free_share(self._recent_failures.popleft()[1])
        free = MAX_TRIES - self._running
        full = {account for account, used in self._used_shares.items() if used >= ACCOUNT_SHARE}
        if self._next_probe_at is None:
            return Allowance(free, list(full))
        # A probe takes the job that is least likely to fail for a reason of its own.
        tries = min(free, 1) if now >= self._next_probe_at else 0
        return Allowance(tries, list(full | self._failed_accounts), newest_first=True)

    def admit(self, accounts: list[str]) -> list[bool]:
        """Given the account of each job that was found, say which of the jobs fit their shares."""
        if self.is_paused and (not accounts or len(self._failed_accounts) > _MAX_FAILED_ACCOUNTS):
            self._failed_accounts.clear()  # Each account has had a probe, so start again.
        used, admitted = self._used_shares.copy(), []
        for account in accounts:
            used[account] += 1
            admitted.append(used[account] <= ACCOUNT_SHARE)
        return admitted

    def record_start(self, account: str, now: float) -> None:
        self._running += 1
        self._used_shares[account] += 1
        if self.is_paused:
            self._next_probe_at, self._has_probed = now + PROBE_SECONDS, True

    def record_success(self, account: str, now: float) -> None:
        self._running -= 1
        self._free_share(account)
        self._failed_accounts.clear()
        if self._has_probed:
            self._may_pause_at = now + MIN_RESUMED_SECONDS
        self._next_probe_at, self._has_probed = None, False

    def record_failure(self, account: str, now: float) -> None:
        self._running -= 1
        self._recent_failures.append((now + PROBE_SECONDS, account))
        if now >= self._may_pause_at:
            self._failed_accounts.add(account)
        if len(self._failed_accounts) >= ACCOUNTS_TO_PAUSE and not self.is_paused:
            self._next_probe_at = now + PROBE_SECONDS

    def _free_share(self, account: str) -> None:
        self._used_shares[account] -= 1
        if not self._used_shares[account]:
            del self._used_shares[account]
