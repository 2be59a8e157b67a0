"""Apply each event's wallet_delta once, whatever is repeated or killed.

Usage: python wallet.py DATABASE_FILE
"""

import json
import os
import sqlite3
import sys
from contextlib import closing, suppress
from decimal import Decimal

from confluent_kafka import Consumer, KafkaException

PREFIX = os.environ.get("CASHOUT_TOPIC_PREFIX", "cashout")

database = sqlite3.connect(sys.argv[1])
database.execute(
    "CREATE TABLE IF NOT EXISTS entries"
    " (event_id TEXT PRIMARY KEY, account_id TEXT, currency TEXT, amount TEXT)"
)
consumer = Consumer(
    {
        "bootstrap.servers": os.environ["CASHOUT_KAFKA_BOOTSTRAP"],
        "group.id": f"wallet-of-{PREFIX}",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
    }
)
consumer.subscribe([f"{PREFIX}.events"])

with closing(consumer), suppress(KeyboardInterrupt):
    while True:
        record = consumer.poll(1)
        if record is None:
            continue
        if record.error():
            raise KafkaException(record.error())
        # Ignore `type`: an event added by a later release has a wallet_delta too.
        event = json.loads(record.value())
        if Decimal(event["wallet_delta"]):
            # The payment and the memory of it are one row, so neither exists without the other.
            with database:
                inserted = database.execute(
                    "INSERT INTO entries VALUES (:event_id, :account_id, :currency, :wallet_delta)"
                    " ON CONFLICT (event_id) DO NOTHING",
                    event,
                ).rowcount
            entry = [event[name] for name in ("wallet_delta", "currency", "account_id", "event_id")]
            print("applied" if inserted else "duplicate", *entry, flush=True)
        # Acknowledge last. A crash before this brings the event again, and the key drops it.
        consumer.commit(record)
