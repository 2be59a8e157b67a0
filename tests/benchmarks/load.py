"""The load generator. It is open-loop: a slow answer never holds back the next request."""

import itertools
import json
import math
import random
import secrets
import threading
import time
from collections import Counter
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


def drive(line, offsets, build, *, once_sent=lambda: None):
    """Send `build(place, unix_time)` at each offset, and wait for every final answer."""
    # Every request is built before the start, so that building takes no CPU from the contender.
    lead = 0.05 + len(offsets) * _BUILD_SECONDS_EACH
    start, unix_start = time.monotonic() + lead, time.time() + lead
    ids = [secrets.token_hex(_ID_LENGTH // 2) for _ in offsets]
    records = []
    for place, (offset, correlation_id) in enumerate(zip(offsets, ids, strict=True)):
        request = build(place, unix_start + offset) | {"correlation_id": correlation_id}
        records.append((request["bet_id"].encode(), json.dumps(request).encode()))

    answers = dict.fromkeys(correlation_id.encode() for correlation_id in ids)
    listener = threading.Thread(target=_listen, args=(line, answers), daemon=True)
    listener.start()
    for offset, (key, value) in zip(offsets, records, strict=True):
        if (early := start + offset - time.monotonic()) > 0:
            time.sleep(early)
        line.send(key, value)
    once_sent()
    listener.join()

    lost = sum(answer is None for answer in answers.values())
    assert not lost, f"{lost:,} of {len(answers):,} requests got no final answer"
    heard = zip(offsets, answers.values(), strict=True)
    latencies = [heard_at - start - offset for offset, (heard_at, _) in heard]
    return Trial(offsets, latencies, [_outcome(body) for _, body in answers.values()])


def _listen(line, answers):
    """Reads only the id of each answer. The rest is parsed after the trial."""
    waiting, heard_at = len(answers), time.monotonic()
    while waiting and time.monotonic() - heard_at < _SILENCE_SECONDS:
        for body in (bodies := line.receive()):
            at = body.index(_ID_FIELD) + len(_ID_FIELD)
            correlation_id = body[at : at + _ID_LENGTH]
            if answers.get(correlation_id, True) is None and b'"status":"pending"' not in body:
                answers[correlation_id] = (time.monotonic(), body)
                waiting -= 1
        if bodies:
            heard_at = time.monotonic()


def _outcome(body):
    answer = json.loads(body)
    return next(answer[name] for name in ("cause", "reason", "status", "type") if name in answer)
