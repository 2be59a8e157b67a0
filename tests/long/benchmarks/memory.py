"""Each service's peak memory behind a backlog, one ten times as long, and large records."""

import base64
import json
import multiprocessing
import secrets
import socket
import time
from contextlib import contextmanager

from aiohttp import web

from cashout_local.stack.ports import HOST
from tests.long.benchmarks import book
from tests.long.benchmarks.load import at_once, drive
from tests.long.benchmarks.report import Target, number, table
from tests.long.benchmarks.rig import AN_HOUR, STORED_BETS
from tests.support.poison import send_batch
from tests.support.waiting import eventually

LIMIT_MB = 300
LARGE_RECORDS = 600
MANY_PARTITIONS = 30


def run(rig, _options):
    long = rig.sized(STORED_BETS)
    small, large = (peaks_mb(rig, long, backlog) for backlog in (long // 10, long))
    with (
        rig.store(long) as url,
        webhook_receiver() as hooks,
        rig.bed(url, topic_partitions=MANY_PARTITIONS, **hooks) as bed,
    ):
        packed = peaks_behind_large_records_mb(bed, rig.sized(LARGE_RECORDS))
    table(
        ["Service", f"MB behind {long // 10:,}", f"MB behind {long:,}", "MB behind large records"],
        [[name, *(number(each[name]) for each in (small, large, packed))] for name in small],
    )
    growth = max(large[name] / small[name] for name in small)
    return [
        Target("Memory with ten times the backlog ÷ before, at worst", growth, "under", 1.2),
        Target(
            "The largest service, in MB", max(*large.values(), *packed.values()), "under", LIMIT_MB
        ),
    ]


def peaks_mb(rig, stored, backlog):
    """Each service starts behind its whole backlog. The gateway has none, but reads all answers."""
    with (
        rig.store(stored) as url,
        webhook_receiver() as hooks,
        rig.bed(url, "gateway", **hooks) as bed,
    ):

        def work_off(service, line, build):
            def start():
                line.flush()
                bed.start(service)

            return drive(line, at_once(backlog), build, once_sent=start)

        quotes = bed.line("quote-requests", "quotes")
        work_off("quote", quotes, lambda n, _: book.quote_request(n)).expect("quote.offered")
        taps = work_off(
            "commit", bed.line(), lambda n, due: book.tap(n, bed.keyring, due + AN_HOUR)
        )
        taps.expect("committed")
        bed.start("notifier")
        queued = "SELECT count(*) FROM deliveries"
        eventually(lambda: bed.query(queued)[0]["count"] == backlog, timeout=900, every=0.5)
        time.sleep(2)  # Measure it while it sends webhooks from its longest queue.
        return {name: peak_mb(bed.replica(name)) for name in bed.replicas}


def peaks_behind_large_records_mb(bed, commands):
    """Compressed records of 900 kB on every partition, a 40 MB market and a batch of 180 MB."""
    value = json.dumps({"bet_id": "large", "padding": [0.5] * 180_000}).encode()
    record, letters = (b"large", value, []), {"quote": 1, "commit": 0, "notifier": 0}
    bed.start("gateway")
    send_batch(bed.settings, "markets", 0, [(b"huge", b"[%s0]" % (b"0.5," * 10**7), [])], "gzip")
    send_batch(bed.settings, "controls", 0, [record] * 200, "zstd")
    letters["quote"] += 200
    for service, topic, count in [
        ("commit", "commands", commands),
        ("quote", "markets", commands // 10),
        ("quote", "quote-requests", commands // 10),
        ("notifier", "events", commands // 10),
    ]:
        each = max(count // MANY_PARTITIONS, 1)
        for partition in range(MANY_PARTITIONS):
            send_batch(bed.settings, topic, partition, [record] * each, "zstd")
        letters[service] += each * MANY_PARTITIONS
    for service in letters:
        bed.add(service).launch()
    for service in letters:
        bed.replica(service).wait_ready()
    eventually(
        lambda: all(_dead_letters(bed.replica(name)) >= count for name, count in letters.items()),
        "every dead letter",
        timeout=600,
        every=1,
    )
    eventually(lambda: not bed.query("SELECT FROM outbox LIMIT 1"), timeout=600, every=1)
    return {name: peak_mb(bed.replica(name)) for name in bed.replicas}


def _dead_letters(replica):
    lines = replica.get("/metrics")[1].splitlines()
    name = "cashout_dead_letters_total"
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


@contextmanager
def webhook_receiver():
    with socket.create_server((HOST, 0), backlog=1024) as listener:
        process = multiprocessing.get_context("spawn").Process(target=_receive, args=[listener])
        process.start()
        try:
            yield {
                "webhook_url": f"http://{HOST}:{listener.getsockname()[1]}/",
                "webhook_secret": "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(),
            }
        finally:
            process.kill()
            process.join()


def _receive(listener):
    async def accept(_request):
        return web.Response()

    app = web.Application()
    app.router.add_post("/", accept)
    web.run_app(app, sock=listener, print=None)


def peak_mb(replica):
    """The kernel's own high-water mark of resident memory. Linux only."""
    with open(f"/proc/{replica.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
