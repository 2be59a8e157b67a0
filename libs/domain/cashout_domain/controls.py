"""Stops and lifts. Each stop is a hold of its own, which ends by its expiry or by a lift."""

from dataclasses import dataclass, replace
from datetime import datetime

from cashout_domain.markets import UNTIL_LIFTED

NO_SEQUENCE = -1
"""Given to a stop whose sequence could not be read. Any lift has a higher one."""


@dataclass(slots=True, kw_only=True)
class Control:
    scope: str
    id: str
    sequence: int
    enabled: bool
    """True for a lift, and false for a stop."""
    actor: str | None = None
    note: str | None = None
    expires_at: datetime | None = None
    cancel_orders: bool | None = None
    """None and never False, so that its copy on the topic leaves it out."""
    sent_at: datetime
    sent_offset: int
    """With `sent_at`, its place in Kafka's order."""
    number: int | None = None
    """This and the next two are given when it is stored."""
    set_at: datetime | None = None
    off_until: datetime | None = None
    """When a stop's hold ends."""

    def is_repeat_of(self, other: "Control") -> bool:
        """Two stops with no sequence are the same only if they are the same Kafka record."""
        is_another_stop = self.sequence == NO_SEQUENCE and not self.is_same_record(other)
        return self._content == other._content and not is_another_stop

    def is_same_record(self, other: "Control") -> bool:
        return self._place == other._place

    def follows(self, other: "Control") -> bool:
        return self._place > other._place

    def lifts(self, stop: "Control") -> bool:
        return self.enabled and self.sequence > stop.sequence and self.follows(stop)

    def holds_at(self, now: datetime) -> bool:
        return self.off_until is not None and self.off_until > now

    @property
    def came_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= self.sent_at

    @property
    def _place(self) -> tuple[datetime, int]:
        return self.sent_at, self.sent_offset

    @property
    def _content(self) -> object:
        effect = self.enabled, self.expires_at, self.cancel_orders
        return self.sequence, self.actor, self.note, effect


class ControlHistory:
    """The controls of one scope and id.

    Whether a stop is lifted depends on Kafka's order, and not on the order in which they are read.
    So partitions, replicas and restores cannot change the outcome.
    """

    def __init__(self) -> None:
        self.controls: list[Control] = []

    def apply(self, sent: Control, now: datetime) -> tuple[Control, bool]:
        """Return the control as it is stored, and whether it was there already."""
        if original := next((each for each in self.controls if sent.is_repeat_of(each)), None):
            return original, True
        new = replace(sent, set_at=now)
        if not new.enabled:
            new.off_until = new.expires_at or UNTIL_LIFTED
        stops = [each for each in self.controls if each.holds_at(now)] if new.enabled else [new]
        lifts = [new] if new.enabled else self.controls
        for stop in stops:
            # End it now, not at the lift's time, so that a cashout in its delay still sees it.
            if stop.holds_at(now) and any(lift.lifts(stop) for lift in lifts):
                stop.off_until = now
        self.controls.append(new)
        return new, False

    def outlasts(self, lift: Control, now: datetime) -> bool:
        """Whether a stop from before the lift still holds."""
        return any(stop.holds_at(now) and lift.follows(stop) for stop in self.controls)
