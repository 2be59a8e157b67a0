"""Queues the messages that wait to be read, so that one producer's recovery delays no other."""

import re
from collections import Counter, defaultdict, deque
from typing import NamedTuple

_PRODUCT = re.compile(rb"""\sproduct=["'](\d{1,3})["']""")
_HEAD_BYTES = 1024


class Delivery(NamedTuple):
    routing_key: str
    body: bytes

    @property
    def size_bytes(self) -> int:
        return len(self.routing_key) + len(self.body) + 1  # Even an empty one takes room.


class Backlog:
    """Each producer's messages stay in order. The producer with the least waiting goes first."""

    def __init__(self) -> None:
        self._queues: dict[bytes, deque[Delivery]] = defaultdict(deque)
        self._bytes = Counter[bytes]()

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    @property
    def size_bytes(self) -> int:
        return self._bytes.total()

    def add(self, delivery: Delivery) -> None:
        found = _PRODUCT.search(delivery.body, 0, _HEAD_BYTES)
        # A message that names no producer joins the longest queue, so as not to jump its own.
        producer = found[1] if found else max(self._bytes, key=self._bytes.__getitem__, default=b"")
        self._queues[producer].append(delivery)
        self._bytes[producer] += delivery.size_bytes

    def take(self) -> Delivery | None:
        if not self._bytes:
            return None
        producer = min(self._bytes, key=self._bytes.__getitem__)
        delivery = self._queues[producer].popleft()
        self._bytes -= {producer: delivery.size_bytes}  # This drops a producer that reaches 0.
        return delivery
