"""Saying why intake is behind on `markets` or `controls`, which stops every offer."""

import time
from datetime import timedelta

from prometheus_client import Gauge
from sqlalchemy import text

from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Cluster
from cashout_kafka.offsets import Assignment, Sample
from cashout_quote.intake.deferred import Share
from cashout_recovery.caught_up import CaughtUpOffsets
from cashout_store.database import Database
from cashout_store.schema.offsets import quote_offsets

_LAGS = text("""
    SELECT partition, next_offset, clock_timestamp() - caught_up_at
    FROM quote_offsets WHERE topic = :topic ORDER BY partition
""")

_LAG = Gauge("cashout_intake_lag_seconds", "Time since intake was last caught up", ["topic"])


class IntakeOffsets(CaughtUpOffsets):
    def __init__(
        self, database: Database, cluster: Cluster, topic: Topic, max_lag: timedelta
    ) -> None:
        super().__init__(database, quote_offsets, topic)
        self.quiet_seconds = min(self.quiet_seconds, max_lag.total_seconds() / 3)
        self.share: Share | None = None
        """None until this replica has joined its group."""
        self.backlog = 0
        """How many records were waiting on our partitions, at the last sample."""
        self._cluster = cluster
        self._max_lag = max_lag
        self._problem: str | None = "starting"
        self._measured_at = self._caught_up_at = time.monotonic()
        _LAG.labels(topic).set_function(lambda: time.monotonic() - self._caught_up_at)

    def problem(self) -> str | None:
        """Why intake is behind on this topic, if it is. This covers every replica's partitions."""
        if (
            not self._problem
            and time.monotonic() - self._measured_at > self._max_lag.total_seconds()
        ):
            return f"{self._topic} has not been checked in time"
        return self._problem

    async def save(self, assignment: Assignment | None, sample: Sample) -> None:
        if assignment:
            ends, handled = sample.state.ends, assignment.handled
            self.share = Share(list(handled), len(ends))
            self.backlog = sum(max(end - handled.get(p, end), 0) for p, end in ends.items())
        async with self._database.transaction() as connection:
            await self._save_in(connection, assignment, sample)
            rows = (await connection.execute(_LAGS, {"topic": self._topic})).all()
        if not rows:
            self._problem = f"no offers: {self._topic} has not been read yet"
            return
        self._caught_up_at = time.monotonic() - max(lag for *_, lag in rows).total_seconds()
        late = {partition: offset for partition, offset, lag in rows if lag > self._max_lag}
        self._problem = await self._explain(late) if late else None
        self._measured_at = time.monotonic()

    async def _explain(self, offsets: dict[int, int]) -> str:
        ends = self._samples[-1].state.ends
        readable_ends = (await self._cluster.describe(self._topic, committed_only=True)).ends
        causes = []
        for partition, offset in offsets.items():
            end = ends.get(partition, 0)
            if offset >= end:
                cause = "has not been checked in time"
            elif offset == readable_ends.get(partition):
                cause = f"is held at offset {offset} by an open transaction"
            else:
                cause = f"has a backlog of {end - offset} records"
            causes.append(f"{self._topic} partition {partition} {cause}")
        return f"no offers: {', '.join(causes)}"
