"""How often a wallet that is down gets called, and how fast its backlog is paid afterwards."""

import asyncio
import re
import threading
import time
from contextlib import contextmanager

import uvloop

from tests.long.benchmarks.book import Book
from tests.long.benchmarks.entrants import CORES
from tests.long.benchmarks.load import at_once
from tests.long.benchmarks.report import Target, number, say, table
from tests.long.benchmarks.rig import STORED_BETS, cpu_seconds
from tests.support.waiting import eventually

DOWN_SECONDS = 10

_REQUEST = re.compile(rb"(GET|PUT) /transfers/(\S+) HTTP/1.1\r\n")
_RESPONSE = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s"
_APPLIED = _RESPONSE % (b"200 OK", 20, b'{"status":"applied"}')
_NOT_FOUND = _RESPONSE % (b"404 Not Found", 0, b"")
_UNAVAILABLE = _RESPONSE % (b"503 Service Unavailable", 0, b"")


def run(rig, _):
    """Commit and the notifier each have the machine to themselves, with a replica for each core."""
    owed, costs = rig.sized(STORED_BETS), {}
    with rig.store(owed) as url, rig.bed(url, *["commit"] * CORES) as bed, stand_in() as wallet:
        for name in ("ledger", "transfers"):  # Only this benchmark may analyse them.
            bed.query(f"ALTER TABLE {name} SET (autovacuum_enabled = false)")
        costs["Commits"] = commit_all(rig, bed, owed)
        settings = {"wallet_url": wallet.url, "wallet_pay_from": "2000-01-01T00:00:00Z"}
        bed.start(*["notifier"] * CORES, **settings)
        made = "SELECT count(*) FROM transfers"
        eventually(lambda: bed.query(made)[0]["count"] == owed, timeout=300, every=1)
        bed.query("CHECKPOINT")

        calls, seconds = wallet.calls, rig.eased(DOWN_SECONDS)
        time.sleep(seconds)
        calls_a_minute = (wallet.calls - calls) * 60 / seconds
        wallet.is_up, up_at = True, time.monotonic()
        eventually(lambda: wallet.applied, "the first payment", timeout=60, every=0.005)
        resume_seconds = time.monotonic() - up_at

        costs["Transfers, before ANALYZE"] = pay_until(rig, bed, wallet, 0.4 * owed)
        bed.query("ANALYZE ledger, transfers, wallet_start")
        # The last few may have failed while the wallet was down, and be waiting for their retry.
        costs["Transfers, after ANALYZE"] = pay_until(rig, bed, wallet, 0.98 * owed)
        left = "SELECT FROM transfers WHERE ended_at IS NULL OR unannounced LIMIT 1"
        eventually(lambda: not bed.query(left), "every outcome to be published", every=0.2)
    table(
        ["", "A second", "Its own µs", "PostgreSQL", "Kafka"],
        [[name, *map(number, figures)] for name, figures in costs.items()],
    )
    say(f"{owed:,} were owed. Paying began {resume_seconds:.1f} s after the wallet came back.")
    commits, before, after = (figures[0] for figures in costs.values())
    return [
        Target("Transfers from a backlog ÷ commits", min(before, after) / commits, "at least", 0.5),
        Target("Transfers after ANALYZE ÷ before", after / before, "at least", 0.8),
        Target("Calls a minute to a wallet that is down", calls_a_minute, "at most", 100 * CORES),
    ]


def commit_all(rig, bed, count):
    """Cash out every bet, and stop commit. Return the rate and the µs of CPU for each."""
    bets, line, warm_up = Book(range(count)), bed.line(), count // 10
    bed.tap(line, bets, at_once(warm_up)).expect("committed")
    before, taps = used(rig, bed, "commit"), count - warm_up
    trial = bed.tap(line, bets, at_once(taps)).expect("committed")
    spent = [1e6 * (b - a) / taps for a, b in zip(before, used(rig, bed, "commit"), strict=True)]
    eventually(lambda: not bed.query("SELECT FROM outbox LIMIT 1"), "an empty outbox")
    for replica in bed.replicas["commit"]:
        replica.stop()
    return trial.per_second, *spent


def pay_until(rig, bed, wallet, total):
    """Wait until the wallet has applied `total`. Return the rate and the µs of CPU for each."""
    first, before, began = len(wallet.applied), used(rig, bed, "notifier"), time.monotonic()
    eventually(lambda: len(wallet.applied) >= total, "the transfers", timeout=900)
    paid, seconds = max(len(wallet.applied) - first, 1), time.monotonic() - began
    after = used(rig, bed, "notifier")
    return paid / seconds, *(1e6 * (b - a) / paid for a, b in zip(before, after, strict=True))


def used(rig, bed, service):
    groups = (bed.replicas[service], [rig.stack.postgres], rig.stack.kafka.nodes)
    return [cpu_seconds(*servers) for servers in groups]


class StandIn:
    """A wallet that reads only request lines, to leave the CPU to the notifier. It starts down."""

    def __init__(self):
        self.url = None
        self.is_up = False
        self.calls = 0
        self.applied = set()

    def answer(self, method, event_id):
        self.calls += 1
        if not self.is_up:
            return _UNAVAILABLE
        if method == b"PUT":
            self.applied.add(event_id)
        return _APPLIED if event_id in self.applied else _NOT_FOUND


class _Connection(asyncio.Protocol):
    def __init__(self, wallet):
        self._wallet = wallet

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        if request := _REQUEST.search(data):
            self._transport.write(self._wallet.answer(*request.groups()))


@contextmanager
def stand_in():
    wallet, loop = StandIn(), uvloop.new_event_loop()
    server = loop.run_until_complete(
        loop.create_server(lambda: _Connection(wallet), "127.0.0.1", 0, backlog=1024)
    )
    wallet.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield wallet
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()
