"""The consumer that FastStream's subscribers poll and acknowledge through.

It has the methods of aiokafka's consumer that FastStream calls, and differs in these ways:

- It reads each partition by itself, so one undecodable record loses no others (see `polling`).
- It joins its group on the first poll, and replaces a client that has failed.
- It keeps a batch in memory until the batch is acknowledged.
- It sends acknowledgements in the background, so the next batch does not wait for them.
- It notices new partitions, a topic that is made again, and a store that is restored. It then
  finds its positions again, as it does after a rebalance (see `offsets`).
"""

import asyncio
import time
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import (
    CommitFailedError,
    IllegalStateError,
    OffsetOutOfRangeError,
    RebalanceInProgressError,
)
from prometheus_client import Gauge

from cashout_connection.kafka import stop_client
from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import Topic
from cashout_kafka.cluster import Cluster, TopicState
from cashout_kafka.errors import KafkaDownError, deadline, diagnose_connection
from cashout_kafka.losses import report_recreated, start_loss_counters
from cashout_kafka.offsets import (
    UNKNOWN_STORE,
    Assignment,
    OffsetStore,
    Sample,
    SavedOffset,
    starting_offset,
)
from cashout_kafka.options import client_options
from cashout_kafka.patches.accessors import raise_group_error, refresh_metadata
from cashout_kafka.polling import Poller
from cashout_kafka.records import Record
from cashout_runtime.loops import Loop, Progress
from cashout_store.errors import StoreDownError

_WATCH_SECONDS = 0.5
_QUIET_SECONDS = 2
_REBALANCING = (CommitFailedError, IllegalStateError, RebalanceInProgressError)

_LAG = Gauge("cashout_consumer_lag", "Records not yet handled, on our partitions", ["topic"])


class GroupConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self, settings: KafkaSettings, topic: Topic, group_id: str, stored: OffsetStore | None
    ) -> None:
        self.topic = topic
        self.progress = Progress(str(topic))
        quiet_seconds = stored.quiet_seconds if stored else _QUIET_SECONDS
        self.watcher = Loop(
            f"{topic} topic", self._watch, idle_seconds=_WATCH_SECONDS, quiet_seconds=quiet_seconds
        )
        """Each pass reads the topic's end offsets, and saves our progress in the store."""
        sender = Loop(
            f"{topic} offsets", self._send_offsets, idle_seconds=0.2, quiet_seconds=_QUIET_SECONDS
        )
        self.loops = sender, self.watcher
        self._settings = settings
        self._topic_name = settings.topic(topic)
        self._group_id = group_id
        self._group_timeout_seconds = settings.kafka_session_timeout_seconds + 10
        self._stored = stored
        self._cluster = Cluster(settings)
        self._client: AIOKafkaConsumer | None = None
        self._poller: Poller | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._batch: list[Record] = []
        """Records that have been fetched but not yet handled."""
        self._assignment: Assignment | None = None
        self._joined = asyncio.Event()
        """Replaced at each rebalance, and set when the rebalance is over."""
        self._sending = asyncio.Lock()
        self._unanswered_since: float | None = None
        """When we sent the oldest acknowledgement that is still unanswered."""
        self._topic_id: str | None = None
        self._topic_checked_at = 0.0
        self._lag = 0
        self._is_quiet = False
        """The last poll found nothing. The next may wait long, since the watcher can end it."""
        self.batch_store_id: str | None = None
        """The store id when our offsets were loaded. The batch must run on that same store."""
        start_loss_counters(topic)

    def stalled_partitions(self) -> str | None:
        return self._poller.stalled_partitions() if self._poller else None

    # What FastStream calls.

    def subscribe(self, **_: object) -> None:
        """Do nothing yet. `_join_group` subscribes, once it has seen that the topic exists."""

    async def start(self) -> None:
        self._tasks = [asyncio.create_task(loop.run()) for loop in self.loops]

    async def getmany(self, timeout_ms: int, max_records: int) -> dict[str, list[Record]]:
        """Return the next batch, or nothing after a short wait. A failure goes to `progress`."""
        await asyncio.sleep(self.progress.wait_seconds)  # The backoff, if the last pass failed.
        was_quiet, self._is_quiet = self._is_quiet, False
        try:
            await self._fill_batch(max_records, was_quiet)
        except (Exception, asyncio.CancelledError) as error:
            self.progress.record_failure(error)
            return {}
        if not self._batch:
            self._is_quiet = not (self._lag or self._unanswered_since)
            self.progress.record_success()
            return {}
        for loop in self.loops:
            loop.expect_work()
        return {self._topic_name: self._batch}

    async def commit(self) -> None:
        """Acknowledge the batch. Its offsets go to Kafka in the background."""
        if self._assignment:
            self._assignment.handled = self._assignment.fetched
        self._batch = []

    def seek(self, partition: TopicPartition, offset: int) -> None:
        """Do nothing. FastStream calls this to retry a failed batch, which is still in memory."""

    async def stop(self) -> None:
        for loop in self.loops:
            loop.stop()
        for task in self._tasks:
            task.cancel()
        await self._give_up_assignment()
        await stop_client(self._client)
        # aiokafka can lose a cancellation. A pass that is still running would then connect again.
        await asyncio.wait([asyncio.gather(*self._tasks, return_exceptions=True)], timeout=1)
        await self._cluster.close()

    # Fetching.

    async def _fill_batch(self, max_records: int, is_quiet: bool) -> None:
        waited_seconds = time.monotonic() - (self._unanswered_since or time.monotonic())
        if waited_seconds > self._group_timeout_seconds:
            # A client can wait for ever on a broker that is no longer the group's coordinator. Only
            # a new client looks the coordinator up again.
            await self._drop_client()
        poller = self._poller or await self._join_group()
        client = self._client
        assert client is not None
        assignment = self._assignment
        if assignment is None or assignment.outdated:
            assignment, is_quiet = await self._take_assignment(client), False
        # A poll blocks for as long as the group has no coordinator.
        async with deadline(self._group_timeout_seconds):
            try:
                await poller.fill(self._batch, max_records, wait_long=is_quiet)
                if not assignment.outdated:
                    assignment.fetched = {
                        p: await client.position(self._partition(p)) for p in assignment.fetched
                    }
            except OffsetOutOfRangeError:
                assignment.outdated = True
            except Exception:
                # A client whose background task has died raises on every call, so replace it.
                if not assignment.outdated:
                    await self._drop_client()
                raise
        if self._batch and time.monotonic() - self._topic_checked_at > 2 * _WATCH_SECONDS:
            # The process was frozen, and the topic may have been deleted and made again meanwhile.
            self._check_topic_id((await self._cluster.layout(self.topic)).topic_id)
        if assignment.outdated:
            self._batch = []
        elif not self._batch:
            assignment.handled = assignment.fetched

    async def _drop_client(self) -> None:
        await self._give_up_assignment()
        client, self._client, self._poller, self._unanswered_since = self._client, None, None, None
        await stop_client(client)

    async def _join_group(self) -> Poller:
        # Some brokers create a missing topic on subscription, with the wrong settings.
        await self._cluster.layout(self.topic)
        session_ms = int(self._settings.kafka_session_timeout_seconds * 1000)
        client = AIOKafkaConsumer(
            **client_options(self._settings),
            group_id=self._group_id,
            enable_auto_commit=False,
            auto_offset_reset="none",  # `starting_offset` decides, and reports what is lost.
            isolation_level="read_committed",
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 4, 1000),
            request_timeout_ms=session_ms + 5000,
            fetch_max_wait_ms=500,
            max_partition_fetch_bytes=512 * 1024,
        )
        try:
            async with deadline(self._group_timeout_seconds), diagnose_connection(self._settings):
                await client.start()
                self._joined = asyncio.Event()
                client.subscribe([self._topic_name], listener=self)
        except BaseException:
            await stop_client(client)
            raise
        self._client, self._poller = client, Poller(client)
        return self._poller

    def _partition(self, number: int) -> TopicPartition:
        return TopicPartition(self._topic_name, number)

    # Assignments.

    async def on_partitions_revoked(self, revoked: object) -> None:
        if self._joined.is_set():
            self._joined = asyncio.Event()
        await self._give_up_assignment()

    def on_partitions_assigned(self, assigned: object) -> None:
        self._joined.set()

    async def _give_up_assignment(self) -> None:
        """Send what we have handled. The next owner reads the rest again, which is safe."""
        if assignment := self._assignment:
            self._outdate(assignment)
            with suppress(KafkaDownError):
                await self._send_offsets()
            if self._assignment is assignment:
                self._assignment = None

    async def _take_assignment(self, client: AIOKafkaConsumer) -> Assignment:
        """Find where each of our partitions must be read from, and go there."""
        await self._give_up_assignment()
        self._batch = []
        while True:
            joined = self._joined
            try:
                async with deadline(self._group_timeout_seconds):
                    await _wait_to_join(client, joined)
            except KafkaDownError:
                await self._drop_client()
                raise
            assignment = await self._find_positions(client)
            async with self._sending, deadline(5):
                # After a rewind, commit to the group first. Once the store saves offsets under its
                # new id, the group's offsets are trusted again.
                accepted = joined is self._joined and await self._acknowledge(client, assignment)
            if joined is not self._joined:
                continue
            if accepted:
                break
            self._joined = asyncio.Event()  # The group refused, so a rebalance is about to start.
        for partition, offset in assignment.fetched.items():
            client.seek(self._partition(partition), offset)
        self._assignment = assignment
        self.batch_store_id = assignment.store_id
        return assignment

    async def _find_positions(self, client: AIOKafkaConsumer) -> Assignment:
        state = await self._cluster.describe(self.topic)
        found = await self._cluster.group_offsets(self._group_id, self.topic, state.ends)
        in_group = {
            partition: SavedOffset(topic_id or state.topic_id, offset)
            for partition, (offset, topic_id) in found.items()
        }
        in_store: dict[int, SavedOffset] = {}
        store_id = UNKNOWN_STORE
        if self._stored:
            # Carry on if the store is down, so that the handler can answer `pending`. `_watch`
            # reloads the offsets when it is back.
            with suppress(StoreDownError):
                in_store, store_id = await self._stored.load(state, in_group)

        ours = {place.partition for place in client.assignment()} & state.ends.keys()
        former_ids = {
            saved[p].topic_id for saved in (in_group, in_store) for p in ours & saved.keys()
        }
        if (former_ids | {self._topic_id}) - {state.topic_id, None}:
            report_recreated(self.topic)
        self._topic_id = state.topic_id
        starts = {
            p: starting_offset(self.topic, state, p, in_group.get(p), in_store.get(p), store_id)
            for p in ours
        }
        return Assignment(state.topic_id, store_id, fetched=starts, handled=starts, acknowledged={})

    # Acknowledging.

    async def _send_offsets(self) -> None:
        async with self._sending, deadline(2):
            if self._client and self._assignment:
                self._unanswered_since = self._unanswered_since or time.monotonic()
                await self._acknowledge(self._client, self._assignment)
            self._unanswered_since = None

    async def _acknowledge(self, client: AIOKafkaConsumer, assignment: Assignment) -> bool:
        """Send the handled offsets to the group. Return False if it is rebalancing."""
        handled = assignment.handled
        # The topic's id goes in the metadata, so an old offset is never applied to a new topic.
        unsent = {
            self._partition(partition): (offset, assignment.topic_id)
            for partition, offset in handled.items() - assignment.acknowledged.items()
        }
        try:
            if unsent:
                await client.commit(unsent)
        except _REBALANCING:
            return False
        assignment.acknowledged = handled
        return True

    # Watching the topic and the store.

    async def _watch(self) -> None:
        if self._stored is None:
            await self._watch_topic()
            return
        assignment = self._assignment
        try:
            now, store_id = await self._stored.read_clock()
            if assignment and assignment.store_id != store_id:
                self._outdate(assignment)
        finally:
            state = await self._watch_topic()  # Lag is measured while the store is down too.
        if assignment and (assignment.outdated or assignment.topic_id != state.topic_id):
            assignment = None
        await self._stored.save(assignment, Sample(now, state))

    async def _watch_topic(self) -> TopicState:
        """Read the topic's state. Unlike a poll, this fails if the broker is down."""
        state = await self._cluster.describe(self.topic)
        self._check_topic_id(state.topic_id)
        client = self._client
        if client and client.partitions_for_topic(self._topic_name) != state.ends.keys():
            # The group rebalances once its leader's client knows of the change.
            refresh_metadata(client)
        handled = self._assignment.handled if self._assignment else {}
        lag = sum(max(end - handled.get(p, end), 0) for p, end in state.ends.items())
        _LAG.labels(self.topic).set(lag)
        if lag and not self._lag:  # It may be only a transaction's marker, which ends no poll.
            self._end_poll()
            self.watcher.expect_work()
        self._lag = lag
        return state

    def _check_topic_id(self, topic_id: str) -> None:
        self._topic_checked_at = time.monotonic()
        if self._assignment and self._assignment.topic_id != topic_id:
            self._outdate(self._assignment)

    def _outdate(self, assignment: Assignment) -> None:
        assignment.outdated = True
        self._end_poll()

    def _end_poll(self) -> None:
        if self._poller:
            self._poller.stop_waiting()


async def _wait_to_join(client: AIOKafkaConsumer, joined: asyncio.Event) -> None:
    while not joined.is_set():
        raise_group_error(client)
        with suppress(TimeoutError):
            async with asyncio.timeout(_WATCH_SECONDS):
                await joined.wait()
