"""Holds and policies, as docs/trading.md describes them."""

import math
from collections import defaultdict
from dataclasses import dataclass

from tests.model.records import Record, Timeline, seconds

SCOPES = ("bet", "account", "market", "group", "all")
_POLICY_FIELDS = {"type", "scope", "id", "sequence", "actor", "correlation_id"}
_POLICY_FIELDS |= {"margin", "price_tolerance", "max_amount", "shadow"}
_POLICY_FIELDS |= {"grace_seconds", "extra_delay_seconds"}


@dataclass
class Hold:
    record: Record
    sequence: int
    ends_at: float
    cancels_orders: bool


class Controls:
    def __init__(self):
        self._holds = defaultdict(list)
        self._lifts = defaultdict(list)
        self._policies = defaultdict(Timeline)
        self._seen = set()

    def read(self, record):
        if record.value is None or record.key.startswith("applied:"):
            return  # A tombstone has no effect, and the engine's own copies add nothing.
        body = record.read()
        if body.get("type") == "policy.set" or record.key.startswith("policy:"):
            self._read_policy(record, body)
        elif (covered := _covered(body, record.key))[0] in SCOPES:
            self._read_control(record, body, covered)

    def was_held(self, covered, since, known_at):
        """Whether a hold that the engine had to know of at `known_at` lasted beyond `since`."""
        holds = self._holds.get(covered, ())
        return any(since < hold.ends_at and hold.record.in_force_at < known_at for hold in holds)

    def stops_of_orders(self, covering):
        """The holds on any of these scopes and ids that cancel orders."""
        return [h for each in covering for h in self._holds.get(each, ()) if h.cancels_orders]

    def was_lifted(self, covered, since, until):
        return any(since <= at <= until for at in self._lifts.get(covered, ()))

    def policies(self, covered, since, until):
        """Each policy that the engine may have held then. An empty one is none."""
        timeline = self._policies[covered]
        return [timeline.versions[n] if n >= 0 else {} for n in timeline.possible(since, until)]

    def _read_policy(self, record, body):
        timeline = self._policies[_covered(body, "")]
        sequence = timeline.versions[-1]["sequence"] if timeline.versions else -1
        if body.keys() <= _POLICY_FIELDS and body.get("sequence", -1) > sequence:
            timeline.add(record, body)

    def _read_control(self, record, body, covered):
        sequence = body["sequence"] if isinstance(body.get("sequence"), int) else -1
        is_lift, ends_at = body.get("enabled") is True, seconds(body.get("expires_at"))
        cancels = body.get("cancel_orders") is True and not is_lift
        effect = is_lift, ends_at, cancels
        content = repr((covered, sequence, effect, body.get("actor"), body.get("note")))
        if sequence >= 0 and content in self._seen:
            return
        self._seen.add(content)
        if not is_lift:
            ends_at = ends_at or math.inf
            cancels &= ends_at > record.at
            self._holds[covered].append(Hold(record, sequence, ends_at, cancels))
        elif sequence >= 0:
            self._lifts[covered].append(record.at)
            for hold in (hold for hold in self._holds[covered] if hold.sequence < sequence):
                hold.ends_at = min(hold.ends_at, record.at)


def _covered(body, key):
    scope, id_ = body.get("scope"), body.get("id")
    if scope not in SCOPES or not (id_ or scope == "all"):
        scope, _, id_ = key.partition(":")
    return scope, "all" if scope == "all" else id_
