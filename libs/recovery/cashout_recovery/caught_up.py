"""Recording, for each partition, the latest time at which its consumer was caught up.

Once or twice a second, the consumer reads the database's clock and then the topic's end offsets.
That pair is a sample. Once a partition is handled up to a sample's offset, it was caught up at the
sample's time. On a busy topic that happens several samples later, so old samples are kept.
"""

from datetime import datetime

from sqlalchemy import Table

from cashout_contracts.topics import Topic
from cashout_kafka.offsets import Assignment, Sample
from cashout_recovery.offsets import StoredOffsets
from cashout_store.database import Connection, Database

_MAX_SAMPLES = 200


class CaughtUpOffsets(StoredOffsets):
    quiet_seconds = 1.0

    def __init__(self, database: Database, table: Table, topic: Topic) -> None:
        super().__init__(database, table, topic)
        self._samples: list[Sample] = []

    async def save(self, assignment: Assignment | None, sample: Sample) -> None:
        async with self._database.transaction() as connection:
            await self._save_in(connection, assignment, sample)

    async def _save_in(
        self, connection: Connection, assignment: Assignment | None, sample: Sample
    ) -> None:
        if len(self._samples) >= _MAX_SAMPLES:
            del self._samples[1::2]
        self._samples.append(sample)
        if assignment:
            times = self._times_caught_up(assignment)
            await self._write(connection, assignment, sample, times)
            if times and times.keys() == assignment.handled.keys():
                reached_by_all = min(times.values())
                self._samples = [each for each in self._samples if each.taken_at >= reached_by_all]

    def _times_caught_up(self, assignment: Assignment) -> dict[int, datetime]:
        """For each partition, the time of the latest sample that it has reached."""
        return {
            partition: taken_at
            for taken_at, state in self._samples
            if state.topic_id == assignment.topic_id
            for partition, end in state.ends.items()
            if assignment.handled.get(partition, -1) >= end
        }
