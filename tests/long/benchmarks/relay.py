"""How fast one replica and two publish a backlog in the outbox."""

import json
import time
from statistics import median

from tests.long.benchmarks import book
from tests.long.benchmarks.book import Book
from tests.long.benchmarks.load import at_once
from tests.long.benchmarks.report import Target, rotations, spread, table
from tests.long.benchmarks.rig import AN_HOUR, STORED_BETS
from tests.support.locks import RELAY, holding
from tests.support.waiting import eventually

CASHOUTS, COPIES = 5000, 15

_COLUMNS = "topic, key, value, type, message_id, traceparent, headers, bet_ids, unpacked_bytes"
_COPY = f"""
    INSERT INTO outbox ({_COLUMNS})
    SELECT {_COLUMNS} FROM generate_series(2, {COPIES}) AS copy, outbox ORDER BY copy, id
"""


def run(rig, options):
    """The rows are those of real cashouts, made while the relay is held and then copied.

    The journal's rows are published too, and are not counted.
    """
    stored, cashouts, rates = rig.sized(STORED_BETS), rig.sized(CASHOUTS), {1: [], 2: []}
    with rig.store(stored) as url:
        bets = Book(range(stored))
        for counts in rotations(list(rates), options.rounds):
            for replicas in counts:
                with rig.bed(url, *["commit"] * replicas) as bed:
                    rates[replicas].append(messages_a_second(bed, bets, cashouts))
    table(["Replicas", "Messages a second"], [[n, spread(rates[n])] for n in rates])
    gain = median(two / one for one, two in zip(*rates.values(), strict=True))
    return [Target("Relay's rate with two replicas ÷ one", gain, "at least", 1.4)]


def messages_a_second(bed, bets, cashouts):
    line = bed.line()
    bed.tap(line, bets, at_once(100)).expect("committed")
    eventually(lambda: not bed.query("SELECT FROM outbox LIMIT 1"))
    with holding(bed, RELAY):
        for number in bets.take(cashouts):
            tap = book.tap(number, bed.keyring, time.time() + AN_HOUR)
            line.send(tap["bet_id"], json.dumps(tap))
        waiting = "SELECT count(*) FROM outbox, unnest(bet_ids) WHERE topic = 'bundle'"
        eventually(lambda: bed.query(waiting)[0]["count"] == cashouts, every=0.5)
        bed.query(_COPY)
        bed.query("CHECKPOINT")
    began = time.monotonic()
    left = "SELECT FROM outbox ORDER BY id DESC LIMIT 1"
    eventually(lambda: not bed.query(left), "an empty outbox", timeout=300, every=0.1)
    return 2 * cashouts * COPIES / (time.monotonic() - began)
