"""Markets and their sources, as docs/pricing.md and docs/trading.md describe them."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from tests.model.records import Timeline, seconds

_KEPT = ("groups", "event_id", "deductions", "voids", "winners", "starts_at", "depends_on")
_LIVE_SECONDS, _PRE_MATCH_SECONDS, _UNDATED_SECONDS, _SILENCE_SECONDS = 20, 600, 60, 20


class State(NamedTuple):
    update: dict
    """The one that won, with the fields that it keeps from earlier ones."""
    sequence: int = -1
    as_of: float = -math.inf
    partition: int = 0
    is_open: bool = False
    missed: tuple[float, float] | None = None
    """The sequence and the time of an update that puts the market in doubt."""
    reset_at: float = -math.inf
    priced_at: float = -math.inf
    """When its odds last changed."""
    decided_at: float = -math.inf
    """When its results or its deductions last changed."""
    halted_at: float = -math.inf
    """When the feed last suspended it."""

    @property
    def groups(self):
        event = [f"event:{self.update['event_id']}"] if "event_id" in self.update else []
        return [*self.update.get("groups", ()), *event]

    def selection(self, name):
        found = (each for each in self.update.get("selections", ()) if each["selection_id"] == name)
        return next(found, {})

    def for_leg(self, name, placed_at):
        """The state as one leg sees it: with a void result, if one of the `voids` covers it."""
        for void in self.update.get("voids", ()):
            start, end = seconds(void.get("from")), seconds(void.get("to"))
            if (start or -math.inf) <= placed_at <= (end or math.inf):
                selection = {"selection_id": name, "result": {"won": False, "void_factor": 1}}
                update = self.update | {"selections": [selection]}
                return self._replace(update=update, decided_at=math.inf)
        return self

    def halts(self, name):
        return not self.is_open or bool(self.missed) or self.selection(name).get("active") is False


class Markets:
    def __init__(self):
        self._markets = defaultdict(Timeline)
        self._heartbeats = defaultdict(list)
        """By source and partition: when each arrived, and the latest `as_of` up to then."""
        self._downs = defaultdict(list)
        """By source: the record of each `down`, its `as_of`, and when a later `up` came."""

    def read(self, record):
        body = record.read()
        if body.get("type") == "source.heartbeat":
            self._read_heartbeat(record, body)
        else:
            timeline = self._markets[body.get("market_id", record.key)]
            before = timeline.versions[-1] if timeline.versions else State({})
            if (after := _next_state(before, record, body)) != before:
                timeline.add(record, after)

    def states(self, market_id, since, until):
        timeline = self._markets[market_id]
        return [timeline.versions[n] for n in timeline.possible(since, until) if n >= 0]

    def parts(self, market_id, since, until):
        """What a bet builder depended on in every state that the engine may have held."""
        listed = [
            each.update.get("depends_on", ()) for each in self.states(market_id, since, until)
        ]
        return (
            [part for part in listed[0] if all(part in each for each in listed)] if listed else []
        )

    def delay(self, market_id, since, until):
        """The least that it can have been, with those of its parts."""
        market_ids = [
            market_id,
            *(part["market_id"] for part in self.parts(market_id, since, until)),
        ]
        states = [self.states(each, since, until) for each in market_ids]
        return max(
            min((s.update.get("delay_seconds", 0) for s in each), default=0) for each in states
        )

    def usable_states(self, market_id, name, placed_at, since, until, due_at):
        """Those that could price the selection then. `due_at` ends the delay, if there was one."""
        timeline = self._markets[market_id]
        for number in (n for n in timeline.possible(since, until) if n >= 0):
            state = timeline.versions[number].for_leg(name, placed_at)
            update, source = state.update, state.update.get("source")
            vouched_at = self._vouched_at(state, min(until, timeline.replaced_at(number)))
            current_at = max(state.as_of, vouched_at or state.as_of)
            was_down_throughout = self._was_down(source, until, known_at=since)
            if state.missed or was_down_throughout:
                continue
            if vouched_at and since - current_at > _SILENCE_SECONDS:
                continue
            if "result" in state.selection(name):
                yield state
            elif state.halts(name) or not state.selection(name):
                continue
            elif update.get("delay_seconds") or self.delay(market_id, since, until):
                if due_at and current_at >= due_at and since - current_at <= _LIVE_SECONDS:
                    yield state
            elif since < (seconds(update.get("starts_at")) or math.inf):
                can_detect_start = "starts_at" in update or vouched_at
                if since - current_at <= (
                    _PRE_MATCH_SECONDS if can_detect_start else _UNDATED_SECONDS
                ):
                    yield state

    def was_halted(self, market_id, name, placed_at, since, known_at):
        """Whether a halt that the engine had to know of at `known_at` lasted beyond `since`."""
        timeline = self._markets[market_id]
        for number in (n for n in timeline.possible(since, known_at) if n >= 0):
            state = timeline.versions[number].for_leg(name, placed_at)
            record = timeline.records[number]
            if "result" in state.selection(name) or timeline.replaced_at(number) <= since:
                continue
            if state.halts(name) and record.in_force_at < known_at:
                return True
            if self._was_down(state.update.get("source"), since, known_at):
                return True
        return False

    def _read_heartbeat(self, record, body):
        as_of, downs = min(seconds(body["as_of"]), record.at), self._downs[body["source"]]
        beats = self._heartbeats[body["source"], record.partition]
        beats.append((record.at, max(as_of, beats[-1][1] if beats else as_of)))
        if body["status"] == "down":
            downs.append([record, as_of, math.inf])
        else:
            for down in (down for down in downs if down[1] < as_of):
                down[2] = min(down[2], record.at)

    def _vouched_at(self, state, at):
        beats = self._heartbeats.get((state.update.get("source"), state.partition), ())
        count = bisect_right(beats, (at, math.inf))
        return beats[count - 1][1] if count else None

    def _was_down(self, source, since, known_at):
        downs = self._downs.get(source, ())
        return any(record.in_force_at < known_at and since < up_at for record, _, up_at in downs)


def _next_state(state, record, body):
    if record.value is None:
        return state._replace(is_open=False)
    if body.get("type") == "market.reset":
        reset = {"missed": (math.inf, record.at), "reset_at": record.at}
        return state._replace(sequence=-1, as_of=record.at, partition=0, is_open=False, **reset)
    sequence = body.get("sequence") if isinstance(body.get("sequence"), int) else None
    as_of = min(seconds(body.get("as_of")) or record.at, record.at)
    if not _is_readable(body):
        is_late = sequence is not None and sequence < state.sequence and as_of <= state.as_of
        missed = max(sequence or 0, state.sequence + 1), as_of
        return state if is_late else state._replace(is_open=False, missed=missed)
    if as_of <= state.reset_at:
        return state
    is_open = body["status"] == "open"
    if (sequence, as_of) <= (state.sequence, state.as_of):
        if as_of <= state.as_of:
            return state
        state = state._replace(missed=(math.inf, as_of))
        return state if is_open else state._replace(is_open=False, as_of=as_of)
    missed = state.missed
    if missed and (sequence >= missed[0] or as_of >= missed[1]):
        missed = None
    if not state.is_open and as_of < state.as_of:
        is_open, as_of = False, state.as_of
    kept = {name: state.update[name] for name in _KEPT if name in state.update}
    update = kept | {name: value for name, value in body.items() if value is not None}
    priced_at = state.priced_at if _prices(update) == _prices(state.update) else as_of
    decided_at = state.decided_at if _outcomes(update) == _outcomes(state.update) else as_of
    times = (
        state.reset_at,
        priced_at,
        decided_at,
        state.halted_at if body["status"] == "open" else as_of,
    )
    return State(update, sequence, as_of, record.partition, is_open, missed, *times)


def _each(update, field):
    return {s["selection_id"]: s[field] for s in update.get("selections", ()) if field in s}


def _prices(update):
    """Odds of "2" and "2.00" are the same."""
    return {name: re.sub(r"\.0*$", "", str(odds)) for name, odds in _each(update, "odds").items()}


def _outcomes(update):
    return _each(update, "result"), update.get("deductions") or []


def _is_readable(body):
    return (
        isinstance(body.get("sequence"), int)
        and seconds(body.get("as_of")) is not None
        and body.get("status") in ("open", "suspended", "closed")
        and isinstance(body.get("delay_seconds", 0), int | float)
    )
