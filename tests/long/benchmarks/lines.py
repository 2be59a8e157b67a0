"""How the load generator reaches a contender. It sends on one thread and receives on another."""

import itertools
import select
import socket

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from cashout_local.stack.ports import HOST

_WAIT_SECONDS = 0.1


class KafkaLine:
    """librdkafka, as a sportsbook would use it: `acks=all`, and its default linger of 5 ms."""

    def __init__(self, settings, to, back):
        prefix = settings["CASHOUT_TOPIC_PREFIX"]
        server = {"bootstrap.servers": settings["CASHOUT_KAFKA_BOOTSTRAP"]}
        self._topic = f"{prefix}.{to}"
        self._producer = Producer(server | {"queue.buffering.max.messages": 0})
        self._producer.list_topics(self._topic, 10)
        self._consumer = Consumer(
            server | {"group.id": "load", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
        )
        partitions = range(int(settings["CASHOUT_TOPIC_PARTITIONS"]))
        self._consumer.assign(
            [TopicPartition(f"{prefix}.{back}", n, OFFSET_BEGINNING) for n in partitions]
        )

    def send(self, key, value):
        self._producer.produce(self._topic, value, key)

    def flush(self):
        assert self._producer.flush(120) == 0

    def receive(self):
        self._producer.poll(0)
        first = self._consumer.poll(_WAIT_SECONDS)
        return [r.value() for r in (first, *self._consumer.consume(5000, 0))] if first else []

    def close(self):
        self.flush()
        self._producer.close()
        self._consumer.close()


class SocketLine:
    """A command a line, dealt to the processes in turn, for a contender that has no Kafka."""

    def __init__(self, ports):
        self._unread = {socket.create_connection((HOST, port)): b"" for port in ports}
        for each in self._unread:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._turns = itertools.cycle(list(self._unread))

    def send(self, _key, value):
        next(self._turns).sendall(value + b"\n")

    def receive(self):
        answers = []
        for ready in select.select(list(self._unread), [], [], _WAIT_SECONDS)[0]:
            *whole, self._unread[ready] = (self._unread[ready] + ready.recv(2**20)).split(b"\n")
            answers += whole
        return answers

    def close(self):
        for each in self._unread:
            each.close()
