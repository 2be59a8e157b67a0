"""One Kafka and one PostgreSQL, with a new database or new topics for whoever asks."""

import itertools
import json
import os
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from urllib.parse import urlsplit

import psutil
from confluent_kafka import Producer

from cashout_pricing.tokens import Keyring
from tests.long.benchmarks import book
from tests.long.benchmarks.lines import KafkaLine
from tests.long.benchmarks.load import at_once, drive
from tests.support import messages
from tests.support.database import query
from tests.support.deployment import VersionReplica, cashout
from tests.support.engine import Engine, as_environment
from tests.support.releases import RELEASES, TODAY, install
from tests.support.waiting import eventually

STORED_BETS = 100_000
QUOTE_SECONDS = 10
AN_HOUR = 3600


class Rig:
    _numbers = itertools.count()

    def __init__(self, stack, size, *, tiny, version=TODAY):
        self.stack = stack
        self.tiny = tiny
        self.version = version
        self._size = size
        self._stocks = {}

    @cached_property
    def released(self):
        """A rig on the same servers, whose stores and services are the last release's."""
        return Rig(self.stack, self._size, tiny=self.tiny, version=install(RELEASES[-1]))

    def sized(self, count):
        """`count`, scaled by --size."""
        return max(1, round(count * self._size))

    def eased(self, figure):
        """A rate, a duration or a number of repeats. Only --tiny changes it, to a fifth."""
        return max(1, round(figure / 5)) if self.tiny else figure

    @contextmanager
    def store(self, bets, *, audited=True):
        """A database that holds bets 0 to `bets`. If the block ends well, the audit must pass."""
        if bets not in self._stocks:
            self._stocks[bets] = url = self._create_database("template0")
            with self.bed(url, "quote", "commit", "commit") as bed:
                bed.publish_markets()
                bed.register(range(bets))
            query(url, "VACUUM ANALYZE")
        url = self._create_database(_name(self._stocks[bets]))
        yield url
        query(url, "TRUNCATE outbox")  # Nothing relays for DBOS or the ceiling.
        if audited:
            audit(url, self.version)
        query(self.stack.postgres.url, f"DROP DATABASE {_name(url)} WITH (FORCE)")

    @contextmanager
    def bed(self, url, *services, **settings):
        """Services on new topics. The outbox starts empty, and a checkpoint has just ended."""
        name = f"bed{next(self._numbers)}"
        own = {"database_url": url, "topic_prefix": name, "max_price_age_seconds": 24 * AN_HOUR}
        environment = self.stack.settings | as_environment(own | settings)
        bed = Bed(self.stack.directory / name, environment, self.version)
        cashout(self.version, os.environ | environment, "migrate")
        # Offsets in the last bed's topics would make this store look like a restored one.
        bed.query("TRUNCATE outbox, published_offsets, commit_offsets, notifier_offsets")
        # Most parts run commit without quote, and commit pays only while intake is fresh.
        bed.query("UPDATE quote_offsets SET caught_up_at = now() + interval '1 year'")
        bed.query("CHECKPOINT")
        with bed.cleanup:
            bed.cleanup.callback(bed.stop)
            bed.start(*services)
            yield bed
            if bed.replicas.keys() & {"commit", "textbook"}:
                eventually(lambda: not bed.query("SELECT FROM outbox LIMIT 1"), "an empty outbox")

    def _create_database(self, template):
        name, server = f"store{next(self._numbers)}", self.stack.postgres.url
        query(server, f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
        return urlsplit(server)._replace(path=f"/{name}").geturl()


class Bed(Engine):
    def __init__(self, directory, settings, version):
        super().__init__(directory, settings, client=None, role_urls={})
        self.version = version
        self.keyring = Keyring([settings["CASHOUT_OFFER_KEYS"]])
        self.cleanup = ExitStack()
        self._feed = Producer({"bootstrap.servers": settings["CASHOUT_KAFKA_BOOTSTRAP"]})
        self.cleanup.callback(self._feed.close)

    def new_replica(self, service, settings, label):
        return VersionReplica(self.directory, self.version, service, settings, label)

    def line(self, to="commands", back="results"):
        return self.cleanup.enter_context(closing(KafkaLine(self.settings, to, back)))

    def tap(self, line, bets, offsets, lifetime=AN_HOUR, during=None):
        """Each tap takes an offer that was made at the time when the tap is due."""
        numbers = bets.take(len(offsets))

        def build(place, due):
            return book.tap(numbers[place], self.keyring, due + lifetime)

        return drive(line, offsets, build, during=during)

    def register(self, numbers, account=book.account_id):
        with closing(KafkaLine(self.settings, "bulk", "results")) as line:
            offsets = at_once(len(numbers))
            trial = drive(line, offsets, lambda n, _: book.registration(numbers[n], account))
        trial.expect("applied")

    def publish(self, *markets):
        topic = f"{self.settings['CASHOUT_TOPIC_PREFIX']}.markets"
        for market in markets:
            self._feed.produce(topic, json.dumps(market), market["market_id"])
        assert self._feed.flush(30) == 0

    def publish_markets(self, **fields):
        """Returns once the quote service has stored them."""
        markets = [messages.market(market_id, **fields) for market_id in book.MARKETS]
        self.publish(*markets)
        stored = "SELECT FROM markets WHERE sequence >= $1"
        eventually(lambda: len(self.query(stored, markets[0]["sequence"])) == len(markets))

    @contextmanager
    def feeding(self, fields):
        """Send every market once a second, with `fields()`."""

        def feed():
            now = fields()
            self.publish(*(messages.market(market_id, **now) for market_id in book.MARKETS))

        self.publish_markets(**fields())
        with repeating(feed, every_seconds=1):
            yield


@contextmanager
def repeating(action, every_seconds):
    """Call `action` again and again, on a thread of its own, until the block ends."""
    done = threading.Event()

    def repeat():
        while not done.wait(every_seconds):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def audit(url, version=TODAY):
    output = cashout(version, {"CASHOUT_DATABASE_URL": url}, "audit", timeout=None)
    print("  audit:", *output.splitlines(), flush=True)


def cpu_seconds(*servers):
    """Of these processes and their children, living or not."""
    parents = [psutil.Process(server.pid) for server in servers]
    total = sum(sum(parent.cpu_times()[:4]) for parent in parents)
    for child in (child for parent in parents for child in parent.children()):
        try:
            total += sum(child.cpu_times()[:2])
        except psutil.NoSuchProcess:
            continue
    return total


def wait_until_at_rest(bed):
    """Wait until commit uses under a fifth of a core, measured over two seconds."""

    def is_at_rest():
        before = cpu_seconds(bed.replica("commit"))
        time.sleep(2)
        return cpu_seconds(bed.replica("commit")) - before < 0.4

    eventually(is_at_rest, "commit to finish its search of the orders", timeout=300)


def _name(url):
    return urlsplit(url).path.lstrip("/")
