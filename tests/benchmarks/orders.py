"""What standing orders cost: `make bench-orders`. The method is in docs/trading.md."""

import json
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import typer
from confluent_kafka import Consumer, Producer, TopicPartition

from cashout_tools.stack import running_stack
from tests.support import messages
from tests.support.waiting import eventually

TICKS, TICK_SECONDS = 100, 0.1
QUOTE_TTL_SECONDS = 10
PARTITIONS = 4
TAPS = 2000


class Bench:
    def __init__(self, stack):
        self.stack = stack
        config = {"bootstrap.servers": stack.kafka.bootstrap}
        self.producer = Producer(config | {"linger.ms": 1, "queue.buffering.max.messages": 10**6})
        self.consumer = Consumer(config | {"group.id": "bench", "fetch.wait.max.ms": 10})
        topics = ("cashout.results", "cashout.quotes", "cashout.events")
        self.consumer.assign([TopicPartition(t, n, 0) for t in topics for n in range(PARTITIONS)])
        self.answers, self.fills = {}, Counter()

    def send(self, topic, message):
        key = message.get("bet_id") or message["market_id"]
        self.producer.produce(f"cashout.{topic}", json.dumps(message), key)
        self.producer.poll(0)

    def listen(self):
        for record in self.consumer.consume(1000, 0.005):
            body = json.loads(record.value())
            if "event_id" not in body:
                self.answers[body["correlation_id"]] = (
                    body if "offer_token" in body else body.get("status")
                )
            elif body["type"] == "cashout.committed" and "order_id" in body:
                self.fills[body["event_id"]] += 1

    def ask_all(self, topic, batch):
        ids = [messages.new_id("c") for _ in batch]
        for correlation_id, message in zip(ids, batch, strict=True):
            self.send(topic, message | {"correlation_id": correlation_id})
        eventually(lambda: self.listen() or len(self.answers) >= len(ids), timeout=900, every=0)
        return [self.answers.pop(correlation_id) for correlation_id in ids]

    def add_orders(self, count):
        """Each is unmet at odds of 2 or more, and met at 1.20."""
        bets = [messages.bet("hot") for _ in range(count)]
        orders = [
            messages.order(b, ("10.00", f"{20 + n % 1000 / 100:.2f}")) for n, b in enumerate(bets)
        ]
        for batch in (bets, orders):
            assert set(self.ask_all("commands", batch)) == {"applied"}

    def cpu_seconds(self):
        postgres = psutil.Process(self.stack.postgres.pid)
        commit = psutil.Process(self.stack.services["commit"].pid)
        return sum(sum(p.cpu_times()[:4]) for p in (commit, postgres, *postgres.children()))

    def tick_cost_ms(self):
        """The median of three rounds, so that a vacuum after the load does not count."""
        rounds = []
        for _ in range(3):
            before = self.cpu_seconds()
            for tick in range(TICKS):
                self.send("markets", messages.market("hot", f"2.{tick:02}"))
                time.sleep(TICK_SECONDS)
            rounds.append(1000 * (self.cpu_seconds() - before) / TICKS)
        return statistics.median(rounds)

    def tap_seconds(self, bet):
        """From asking for a quote to hearing that it is paid."""
        began = time.monotonic()
        [offer] = self.ask_all("quote-requests", [messages.quote_request(bet)])
        [status] = self.ask_all("commands", [messages.cashout(offer)])
        assert status == "committed", status
        return time.monotonic() - began


def main(orders: int = 100_000):
    """Time ticks that meet no order, and taps while one tick meets them all."""
    with (
        tempfile.TemporaryDirectory() as directory,
        running_stack(
            Path(directory),
            {"CASHOUT_TOPIC_PARTITIONS": str(PARTITIONS)},
            services=("quote", "commit"),
        ) as stack,
    ):
        bench = Bench(stack)
        bench.send("markets", messages.market("hot"))
        tappers = [messages.bet("hot") for _ in range(TAPS)]
        bench.ask_all("commands", tappers)
        bench.add_orders(100)
        few_ms = bench.tick_cost_ms()
        bench.add_orders(orders - 100)
        many_ms = bench.tick_cost_ms()
        assert not bench.fills

        began, taps = time.monotonic(), []
        bench.send("markets", messages.market("hot", "1.20"))
        eventually(lambda: bench.listen() or bench.fills, "a first fill", every=0)
        while len(bench.fills) < orders and time.monotonic() - began < 600:
            if tappers:
                taps.append(bench.tap_seconds(tappers.pop()))
            bench.listen()
        fill_seconds = time.monotonic() - began
        bench.consumer.close()

    print(f"CPU a tick, meeting none of 100 orders: {few_ms:.1f} ms")
    print(
        f"CPU a tick, meeting none of {orders:,}: {many_ms:.1f} ms ({many_ms / few_ms:.2f} times)"
    )
    print(f"One tick filled {len(bench.fills):,} of {orders:,} orders in {fill_seconds:.0f} s")
    print(
        f"{len(taps)} taps meanwhile, all paid: median {statistics.median(taps):.2f} s, slowest "
        f"{max(taps):.2f} s ({max(taps) / QUOTE_TTL_SECONDS:.0%} of a quote's lifetime)"
    )
    raise typer.Exit(len(bench.fills) != orders)


if __name__ == "__main__":
    typer.run(main)
