"""Plays stories against Kafka and records what comes back, with another client library."""

import asyncio
import heapq
import itertools
import json
import time
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition

from tests.long.faults.feed import Feed
from tests.long.faults.punter import Pause, Punter
from tests.long.faults.rig import PARTITIONS
from tests.long.faults.waiting import must
from tests.model.records import Record

INPUTS = ("commands", "bulk", "quote-requests", "markets", "controls")
OUTPUTS = ("quotes", "results", "events", "transfers", "dead-letters")

# Both wait to fill a request: many small ones would cost the brokers more than the services do.
_PRODUCER = {"enable.idempotence": True, "linger.ms": 100}
_CONSUMER = {
    "group.id": "checker",
    "enable.auto.commit": False,
    "fetch.min.bytes": 1 << 19,
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 50,
}

_ANSWERS_OF_QUOTE = (b'{"type":"control.result"', b'{"type":"policy.result"')
_encode = json.JSONEncoder(separators=(",", ":")).encode


@dataclass
class _Play:
    bet_id: str
    story: object
    answers: dict = field(default_factory=dict)
    """To its latest records, by correlation id. None until heard."""
    ended: bool = False


class Traffic:
    """Nothing is sent again for want of an answer, since that would hide a lost command."""

    def __init__(self, rig, recording, seed, stories, bets_at_once, on_ended):
        self.commands = 0
        """Those that Kafka has acknowledged."""
        self.kinds, self.routes = Counter(), Counter()
        self.produced = self.in_flight = self.unacknowledged = 0
        self.paused = []
        """A heap of plays, by when they go on."""
        self.read_to = {}
        self.bets_at_once = bets_at_once
        self.recording = recording
        self.feed = Feed(seed, self.publish_state, recording, rig.partition_counts)
        self.last_event = None
        self._rig, self._prefix, self._seed = rig, f"{rig.name}.", seed
        self._stories, self._on_ended = stories, on_ended
        self._probes = itertools.count()
        self._playing = 0
        self._waiting = {}
        self._producers = {topic: Producer(rig.client_options | _PRODUCER) for topic in INPUTS}
        self._held = {}
        self._consumer = Consumer(rig.client_options | _CONSUMER)
        self._consumer.assign(
            [
                TopicPartition(self._prefix + topic, partition, OFFSET_BEGINNING)
                for topic in OUTPUTS
                for partition in range(PARTITIONS)
            ]
        )

    async def run(self):
        while True:
            for _ in range(min(self.bets_at_once - self._playing, 50)):
                self._start(*next(self._stories))
            while self.paused and self.paused[0][0] <= time.monotonic():
                self._advance(heapq.heappop(self.paused)[-1], None)
            for producer in self._producers.values():
                producer.poll(0)
            # Few at a time: the proxy and the webhook receiver share this event loop.
            records = self._consumer.consume(50, 0)
            for record in records:
                self._hear(record)
            await asyncio.sleep(0 if records else 0.02)

    def close(self):
        for producer in self._producers.values():
            producer.purge()
            producer.flush(1)
        self._consumer.close()

    def publish_state(self, topic, key, value, partition=-1, on_acknowledged=None):
        """A market or a control. No story waits for it."""

        def delivered(error, record):
            if not error and not key.startswith("filler"):
                self.recording.state_records.append(_for_the_model(topic, record))
            if not error and on_acknowledged:
                on_acknowledged()

        self._send(topic, value, key, partition, delivered)

    @asynccontextmanager
    async def held(self, topic):
        """Nothing is on its way to the topic during the block. A new producer sends it after."""
        self._held[topic] = []
        await must(lambda: not len(self._producers[topic]), f"Kafka takes nothing for {topic}")
        yield
        self._producers[topic] = Producer(self._rig.client_options | _PRODUCER)
        for value, key, partition, on_delivery in self._held.pop(topic):
            if partition < self._rig.partition_counts[topic]:  # A new topic may have fewer.
                self._send(topic, value, key, partition, on_delivery)

    def play(self, tell):
        """Start one more story, on a new bet."""
        punter = Punter(self._seed, f"-probe{next(self._probes)}")
        return self._start(punter.bet_id, tell(punter))

    def probe(self, *topics):
        """Send a request to each partition of the topics. Returns a test for "all answered"."""

        def ask(topic, partition, punter):
            asks = topic == "quote-requests"
            kind, body, *_ = punter.ask() if asks else punter.register(topic=topic)
            yield [punter.send(kind, body, topic=topic, route=partition)]

        plays = [
            self.play(partial(ask, topic, partition))
            for topic in topics
            for partition in range(self._rig.partition_counts[topic])
        ]
        return lambda: all(play.ended for play in plays)

    def _start(self, bet_id, story):
        self._playing += 1
        play = _Play(bet_id, story)
        self._advance(play, None)
        return play

    def _advance(self, play, answers):
        try:
            sends = play.story.send(answers)
        except StopIteration:
            self._playing -= 1
            play.ended = True
            self._on_ended(play.bet_id)
            return
        if isinstance(sends, Pause):
            heapq.heappush(self.paused, (time.monotonic() + sends.seconds, play.bet_id, play))
            return
        play.answers = {}
        for send in sends:
            if isinstance(send.body, dict):
                play.answers[send.body["correlation_id"]] = None
                self._waiting[send.body["correlation_id"]] = (play, send.pending_will_do)
            self._produce(play.bet_id, send)

    def _produce(self, bet_id, send):
        value = _encode(send.body).encode() if isinstance(send.body, dict) else send.body
        keys = {"wrong key": f"other-{self.produced}", "no key": None}
        self.produced += 1
        self.in_flight += 1
        partition = send.route if isinstance(send.route, int) else -1
        delivered = partial(self._delivered, bet_id, send, value)
        self._send(send.topic, value, keys.get(send.route, bet_id), partition, delivered)

    def _send(self, topic, value, key, partition, on_delivery):
        if topic in self._held:
            self._held[topic].append((value, key, partition, on_delivery))
        else:
            self._producers[topic].produce(
                self._prefix + topic, value, key, partition=partition, on_delivery=on_delivery
            )

    def _delivered(self, bet_id, send, value, error, record):
        self.in_flight -= 1
        place = None if error else (send.topic, record.partition(), record.offset())
        addressed = isinstance(send.body, dict)
        self.recording.sent(bet_id, value, place, addressed=addressed, broken=send.broken)
        if error:
            self.unacknowledged += 1
        elif send.topic != "quote-requests":
            self.commands += 1
            if not send.broken:
                self.recording.command_records[bet_id].append(_for_the_model(send.topic, record))
            self.kinds[send.kind + " (bulk)" * (send.topic == "bulk")] += 1
            self.routes[send.route if isinstance(send.route, str) else "chosen partition"] += 1

    def _hear(self, record):
        if error := record.error():
            if error.fatal():
                raise KafkaException(error)
            return
        topic, value = record.topic().removeprefix(self._prefix), record.value()
        self.read_to[topic, record.partition()] = record.offset() + 1
        if topic == "dead-letters":
            self.recording.dead_letter(self._origin(dict(record.headers())), value)
            return
        if topic == "results" and value.startswith(_ANSWERS_OF_QUOTE):
            self.recording.answered_controls.add(json.loads(value)["correlation_id"])
            return
        self.recording.heard(topic, (record.key() or b"").decode(), value)
        if topic == "events":
            self.last_event = value
        elif topic in ("quotes", "results"):
            self._resume(json.loads(value.decode()))

    def _origin(self, headers):
        topic = headers["dead_letter_topic"].decode().removeprefix(self._prefix)
        return (topic, *(int(headers.get(f"dead_letter_{n}", -1)) for n in ("partition", "offset")))

    def _resume(self, answer):
        asker = answer.get("correlation_id")
        play, pending_will_do = self._waiting.get(asker, (None, False))
        more_to_come = answer.get("status") == "pending" and not answer.get("replayed")
        if play is None or (more_to_come and not pending_will_do):
            return
        del self._waiting[asker]
        play.answers[asker] = answer
        if all(play.answers.values()):
            self._advance(play, list(play.answers.values()))


def _for_the_model(topic, delivered):
    """A delivery report has the time that the broker gave the record."""
    at, key = delivered.timestamp()[1] / 1000, (delivered.key() or b"").decode()
    place = delivered.offset(), delivered.partition(), topic
    return Record(at, *place, time.time(), key, delivered.value())
