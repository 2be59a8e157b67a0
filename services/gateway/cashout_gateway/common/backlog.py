"""Refuses a bet's requests while commit is so far behind that a tap would expire in the queue."""

import math
import time
from typing import NamedTuple

from prometheus_client import Gauge

from cashout_contracts.topics import Topic, partition_of
from cashout_gateway.common.problems import ProblemError
from cashout_gateway.common.settings import Settings
from cashout_kafka.cluster import Cluster
from cashout_runtime.loops import Loop

_MAX_SAMPLES = 200
_RETRY_SECONDS = 5

_WAIT = Gauge("cashout_gateway_commit_wait_seconds", "How long the oldest command has waited")
_PARTITION_WAIT = Gauge(
    "cashout_gateway_partition_wait_seconds",
    "How long the oldest command on one partition has waited",
    ["partition"],
)


class _Sample(NamedTuple):
    at: float
    end: int


class Backlog:
    """Measures, for each partition of `commands`, how long its oldest command has waited.

    Each sample records the time and the partition's end offset, which includes records that wait
    behind an open transaction. The wait is the age of the oldest sample that commit has not
    yet reached. It measures less often while there are no commands and no requests.
    """

    def __init__(self, settings: Settings) -> None:
        self.loop = Loop("commit backlog", self._measure, idle_seconds=1, quiet_seconds=5)
        self._max_wait_seconds = settings.terms().max_queue.total_seconds()
        self._samples: dict[int, list[_Sample]] = {}
        self._wait_seconds: dict[int, float] = {}
        self._cluster = Cluster(settings, needs="Describe")
        self._group_id = settings.group("commit")

    def check(self, bet_id: str) -> None:
        """Raise `overloaded` if the wait on the bet's partition is longer than a tap may wait."""
        self.loop.expect_work()
        if not self._wait_seconds:
            return
        partition = partition_of(bet_id.encode(), len(self._wait_seconds))
        if self._wait_seconds[partition] > self._max_wait_seconds:
            retry_seconds = math.ceil(min(self._max_wait_seconds / 2, _RETRY_SECONDS))
            raise ProblemError(503, "overloaded", retry_seconds, detail="Nothing was sent")

    async def _measure(self) -> None:
        try:
            _, starts, ends = await self._cluster.describe(Topic.COMMANDS)
            saved = await self._cluster.group_offsets(self._group_id, Topic.COMMANDS, ends)
        except Exception:
            self._wait_seconds = {}  # The wait is not known, so let requests through.
            raise
        done = starts | {p: max(offset, starts[p]) for p, (offset, _) in saved.items()}
        now = time.monotonic()
        self._samples = {
            partition: _unreached(
                self._samples.get(partition, []), _Sample(now, end), done[partition]
            )
            for partition, end in ends.items()
        }
        self._wait_seconds = {
            partition: now - samples[0].at if samples else 0
            for partition, samples in self._samples.items()
        }
        if any(self._samples.values()):
            self.loop.expect_work()
        _WAIT.set(max(self._wait_seconds.values()))
        _PARTITION_WAIT.clear()
        for partition, seconds in self._wait_seconds.items():
            _PARTITION_WAIT.labels(partition).set(seconds)

    async def close(self) -> None:
        await self._cluster.close()


def _unreached(samples: list[_Sample], latest: _Sample, done: int) -> list[_Sample]:
    """Add the latest sample, and keep only the samples that commit has not reached."""
    # A sample beyond the end was taken before the topic was deleted and made again.
    samples = [sample for sample in samples if done < sample.end <= latest.end]
    if latest.end > (samples[-1].end if samples else done):
        samples.append(latest)
    return samples[::2] if len(samples) > _MAX_SAMPLES else samples
