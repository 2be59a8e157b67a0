"""The load generator. It is open-loop: a slow answer never holds back the next request."""

import itertools
import json
import math
import random
import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

_SILENCE_SECONDS = 30
_BUILD_SECONDS_EACH = 30e-6
_ID_FIELD = b'"correlation_id":"'
_ID_LENGTH = 32


@dataclass(frozen=True)
class Trial:
    offsets: list[float]
    """When each request was meant to be sent, in seconds from the start."""
    latencies: list[float]
    """From that time to its final answer."""
    outcomes: list[str]
    """Each answer's cause, or else its reason, status or type."""

    @property
    def per_second(self):
        return len(self.offsets) / max(map(sum, zip(self.offsets, self.latencies, strict=True)))

    def percentile_ms(self, percent):
        rank = math.ceil(len(self.latencies) * percent / 100)
        return 1000 * sorted(self.latencies)[rank - 1]

    def expect(self, *outcomes):
        """A refusal is cheaper than a payment, so a trial with a stray one measures nothing."""
        assert set(self.outcomes) <= set(outcomes), Counter(self.outcomes)
        return self

    def only(self, places):
        return Trial(*([column[n] for n in places] for column in vars(self).values()))


def at_once(count):
    return [0.0] * count


def poisson(rate, count, seed=1):
    gaps = random.Random(seed)
    return list(itertools.accumulate(gaps.expovariate(rate) for _ in range(count)))


def drive(line, offsets, build, *, once_sent=lambda: None, during=None):
    """Send `build(place, unix_time)` at each offset, and wait for every final answer.

    With `during`, a function to run beside the load, the schedule ends when that returns.
    """
    # Every request is built before the start, so that building takes no CPU from the contender.
    lead = 0.05 + len(offsets) * _BUILD_SECONDS_EACH
    start, unix_start = time.monotonic() + lead, time.time() + lead
    records = []
    for place, offset in enumerate(offsets):
        correlation_id = secrets.token_hex(_ID_LENGTH // 2)
        request = build(place, unix_start + offset) | {"correlation_id": correlation_id}
        key, value = request["bet_id"].encode(), json.dumps(request).encode()
        records.append((correlation_id.encode(), key, value))
    time.sleep(max(0, start - time.monotonic()))
    start = time.monotonic()

    with ThreadPoolExecutor(2) as threads:
        listener = _Listener(line)
        listening = threads.submit(listener.listen)
        beside = threads.submit(during) if during else None
        try:
            for offset, (correlation_id, key, value) in zip(offsets, records, strict=True):
                if (early := start + offset - time.monotonic()) > 0:
                    time.sleep(early)
                if beside and beside.done():
                    break
                listener.answers[correlation_id] = None
                line.send(key, value)
            assert not beside or beside.done(), "the schedule ran out"
            once_sent()
        finally:
            listener.sending = False
    for work in filter(None, (listening, beside)):
        work.result()

    answers = list(listener.answers.values())
    assert answers, "no request was sent"
    assert all(answers), f"{answers.count(None):,} of {len(answers):,} requests were never answered"
    offsets = offsets[: len(answers)]
    latencies = [at - start - offset for offset, (at, _) in zip(offsets, answers, strict=True)]
    return Trial(offsets, latencies, [_outcome(body) for _, body in answers])


class _Listener:
    """Reads only the id of each answer. The rest is parsed after the trial."""

    def __init__(self, line):
        self._line = line
        self.sending = True
        self.answers = {}
        """By the id of each request sent: None, and then the time and the body of its answer."""

    def listen(self):
        answered, busy_at = 0, time.monotonic()
        while self.sending or answered < len(self.answers):
            for body in (bodies := self._line.receive()):
                at = body.index(_ID_FIELD) + len(_ID_FIELD)
                id_ = body[at : at + _ID_LENGTH]
                if self.answers.get(id_, True) is None and b'"status":"pending"' not in body:
                    self.answers[id_] = (time.monotonic(), body)
                    answered += 1
            if bodies or self.sending:
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at > _SILENCE_SECONDS:
                return


def _outcome(body):
    answer = json.loads(body)
    return next(answer[name] for name in ("cause", "reason", "status", "type") if name in answer)
