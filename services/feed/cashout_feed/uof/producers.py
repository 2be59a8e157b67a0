"""Tracks whether a producer is up, and when it may be asked to recover. Times are epoch ms."""

from dataclasses import dataclass
from typing import NamedTuple

_MINUTE_MS = 60_000
_RECOVERY_TIMEOUT_MS = 20 * _MINUTE_MS
_RECOVERY_SILENCE_MS = 5 * _MINUTE_MS
_WINDOW_MARGIN_MS = 10 * _MINUTE_MS
_WAITING = "is waiting until the rate limits allow a recovery"

# Sportradar's rate limits. A key covers recoveries that reach back fewer than that many minutes.
# Each limit is a number of requests, and the minutes in which that many are allowed.
_LIMITS = {
    30: [(20, 10), (60, 60)],
    24 * 60: [(4, 10), (10, 60)],
    None: [(2, 30), (4, 120)],
}
_LONGEST_LIMIT_MS = 120 * _MINUTE_MS


class Recovery(NamedTuple):
    producer: int
    asked_ms: int
    after_ms: int | None
    """None asks for the current odds of every market."""
    has_failed: bool = False

    @property
    def request_id(self) -> int:
        return self.asked_ms

    @property
    def limits(self) -> list[tuple[int, int]]:
        if self.after_ms is None:
            return _LIMITS[None]
        minutes = (self.asked_ms - self.after_ms) / _MINUTE_MS + 1  # It is older on arrival.
        return next(limits for below, limits in _LIMITS.items() if not below or minutes < below)


class RecoveryLog:
    """The account's recent recovery requests. To be safe, all producers share the rate limits."""

    def __init__(self, gap_ms: int) -> None:
        self.recent: list[Recovery] = []
        self._gap_ms = gap_ms

    def admit(self, wanted: Recovery) -> bool:
        """Record the request, unless it would break a limit."""
        ages = [(wanted.asked_ms - past.asked_ms, past) for past in self.recent]
        if any(past.producer == wanted.producer and age <= self._gap_ms for age, past in ages):
            return False
        counted = [
            age for age, past in ages if past.limits == wanted.limits and not past.has_failed
        ]
        for most, minutes in wanted.limits:
            if sum(age <= minutes * _MINUTE_MS for age in counted) >= most:
                return False
        self.recent = [*(past for age, past in ages if age <= _LONGEST_LIMIT_MS), wanted]
        return True

    def discount(self, failed: Recovery) -> None:
        """Sportradar counts only the requests that it accepts. The gap still applies."""
        self.recent = [
            past._replace(has_failed=True) if past == failed else past for past in self.recent
        ]


@dataclass
class Producer:
    id: int
    silence_ms: int
    """The producer is down once its last `alive` is this old, even if the delay is ours."""
    window_ms: int = 0
    """How far back the producer can recover."""
    why_down: str | None = "has sent no alive yet"
    alive_ms: int = 0
    last_message_ms: int = 0
    after_ms: int | None = None
    """Every message up to this time has been handled."""
    recovery: Recovery | None = None
    _needs_recovery: bool = True
    _alive_before_recovery_ms: int = 0
    _accepted_ms: int | None = None
    """When the API accepted the recovery, or None while we wait for its answer."""
    _recovery_heard_ms: int = 0

    @property
    def is_up(self) -> bool:
        return self.why_down is None

    def go_down(self, why: str) -> None:
        self.why_down, self.recovery, self._needs_recovery = why, None, True

    def on_disconnect(self) -> None:
        self.go_down("has sent no alive since the connection was lost")
        self.alive_ms = 0

    def on_alive(self, at_ms: int, *, subscribed: bool) -> None:
        """As in Sportradar's SDKs, a recovery must be repeated if we are unsubscribed during it."""
        predates_recovery = self.recovery and at_ms <= (self._accepted_ms or at_ms)
        if at_ms - self.alive_ms > self.silence_ms:
            self.go_down(_WAITING)
        elif not subscribed and not predates_recovery:
            self.go_down(f"has unsubscribed us, and {_WAITING}")
        self.alive_ms = max(self.alive_ms, at_ms)
        if not self._needs_recovery:
            self.after_ms = self.alive_ms

    def on_recovery_accepted(self, recovery: Recovery, now_ms: int) -> None:
        if recovery == self.recovery:
            self._accepted_ms = now_ms

    def on_recovery_message(self, request_id: str, now_ms: int, *, is_last: bool) -> None:
        if self.recovery and str(self.recovery.request_id) == request_id:
            self._recovery_heard_ms = now_ms
            if is_last:
                self.recovery, self._needs_recovery = None, False
                self.after_ms = self._alive_before_recovery_ms

    def check(self, now_ms: int) -> None:
        """Go down in a silence. If we were only behind, nothing is lost and catching up ends it."""
        if self.recovery:  # It delays the `alive`s, so it has its own timeouts.
            is_too_long = now_ms - self.recovery.asked_ms > _RECOVERY_TIMEOUT_MS
            if is_too_long or now_ms - self._recovery_heard_ms > _RECOVERY_SILENCE_MS:
                self.go_down("did not complete its recovery")
        elif self.alive_ms and self._is_silent(now_ms):
            self.why_down = f"has no alive from the last {self.silence_ms / 1000:g} seconds"
        elif not self._needs_recovery:
            self.why_down = None

    def start_recovery(self, now_ms: int, log: RecoveryLog) -> Recovery | None:
        """Return the request to send now, if one is needed and allowed."""
        if not self._needs_recovery or self.recovery or self._is_silent(now_ms):
            return None
        earliest_ms = now_ms - max(self.window_ms - _WINDOW_MARGIN_MS, self.window_ms // 2)
        wanted = Recovery(self.id, now_ms, self.after_ms and max(self.after_ms, earliest_ms))
        if log.admit(wanted):
            self.why_down, self.recovery, self._accepted_ms = "is recovering", wanted, None
            self._alive_before_recovery_ms, self._recovery_heard_ms = self.alive_ms, now_ms
        return self.recovery

    def _is_silent(self, now_ms: int) -> bool:
        return now_ms - self.alive_ms > self.silence_ms
