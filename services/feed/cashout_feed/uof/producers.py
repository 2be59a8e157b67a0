"""Tracks whether a producer is up, and when it may be asked to recover. Times are epoch ms."""

from dataclasses import dataclass
from typing import NamedTuple

_MINUTE_MS = 60_000
_RECOVERY_TIMEOUT_MS = 20 * _MINUTE_MS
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
        ages_under_same_limits = [age for age, past in ages if past.limits == wanted.limits]
        for most, minutes in wanted.limits:
            if sum(age <= minutes * _MINUTE_MS for age in ages_under_same_limits) >= most:
                return False
        self.recent = [*(past for age, past in ages if age <= _LONGEST_LIMIT_MS), wanted]
        return True


@dataclass
class Producer:
    id: int
    silence_ms: int
    """The producer is down once its last `alive` is this old, even if the delay is ours."""
    window_ms: int = 0
    """How far back the producer can recover."""
    why_down: str | None = "has sent no alive yet"
    alive_ms: int = 0
    after_ms: int | None = None
    """Every message up to this time has been handled."""
    recovery: Recovery | None = None
    _alive_before_recovery_ms: int = 0

    @property
    def is_up(self) -> bool:
        return self.why_down is None

    def go_down(self, why: str) -> None:
        self.why_down, self.recovery = why, None

    def on_disconnect(self) -> None:
        self.go_down("has sent no alive since the connection was lost")
        self.alive_ms = 0

    def on_alive(self, at_ms: int, *, subscribed: bool) -> None:
        if at_ms - self.alive_ms > self.silence_ms:
            self.go_down(_WAITING)
        elif not subscribed and not (self.recovery and at_ms <= self.recovery.asked_ms):
            self.go_down(f"has unsubscribed us, and {_WAITING}")
        elif self.is_up:
            self.after_ms = at_ms
        self.alive_ms = at_ms

    def on_snapshot_complete(self, request_id: int | None) -> None:
        if self.recovery and self.recovery.request_id == request_id:
            self.why_down, self.recovery = None, None
            self.after_ms = self._alive_before_recovery_ms

    def check(self, now_ms: int) -> None:
        """Go down after a silence. A recovery delays the `alive`s, so it has its own timeout."""
        if self.recovery:
            if now_ms - self.recovery.asked_ms > _RECOVERY_TIMEOUT_MS:
                self.go_down("did not complete its recovery")
        elif self.alive_ms and self._is_silent(now_ms):
            self.go_down(f"has no alive from the last {self.silence_ms / 1000:g} seconds")

    def start_recovery(self, now_ms: int, log: RecoveryLog) -> Recovery | None:
        """Return the request to send now, if one is needed and allowed."""
        if self.is_up or self.recovery or self._is_silent(now_ms):
            return None
        in_reach = self.after_ms and now_ms - self.after_ms < self.window_ms - _WINDOW_MARGIN_MS
        wanted = Recovery(self.id, now_ms, self.after_ms if in_reach else None)
        if log.admit(wanted):
            self.why_down, self.recovery = "is recovering", wanted
            self._alive_before_recovery_ms = self.alive_ms
        return self.recovery

    def _is_silent(self, now_ms: int) -> bool:
        return now_ms - self.alive_ms > self.silence_ms
