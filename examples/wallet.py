"""Apply each event's wallet_delta once, whatever is repeated or killed.

Usage: python wallet.py DATABASE_FILE
"""

import asyncio
import logging
import sqlite3
import sys

from faststream import AckPolicy, FastStream
from faststream.kafka import KafkaBroker, KafkaMessage

from cashout_client.backend import KafkaSettings
from cashout_contracts.consumer import parse_event

settings, logger = KafkaSettings.load(), logging.getLogger("wallet")
broker = KafkaBroker(settings.kafka_bootstrap, logger=logger, allow_auto_create_topics=False)
database = sqlite3.connect(sys.argv[1])
database.execute(
    "CREATE TABLE IF NOT EXISTS entries"
    " (event_id TEXT PRIMARY KEY, account_id TEXT, currency TEXT, amount TEXT)"
)


def pay(event):
    # Do not look at `type`: an event that a later release adds has a wallet_delta too.
    if not event.wallet_delta:
        return
    amount = f"{event.wallet_delta:f}"
    # The payment and the memory of it are one row, so neither exists without the other.
    with database:
        inserted = database.execute(
            "INSERT INTO entries VALUES (?, ?, ?, ?) ON CONFLICT (event_id) DO NOTHING",
            (event.event_id, event.account_id, event.currency, amount),
        ).rowcount
    outcome = "applied" if inserted else "duplicate"
    print(outcome, amount, event.currency, event.account_id, event.event_id, flush=True)


@broker.subscriber(
    settings.topic("events"),
    group_id=f"wallet-of-{settings.topic_prefix}",
    auto_offset_reset="earliest",
    ack_policy=AckPolicy.NACK_ON_ERROR,  # Any other policy loses an event after an error.
)
async def on_event(message: KafkaMessage):
    try:
        pay(parse_event(message.body))
    except Exception:
        await asyncio.sleep(1)  # FastStream would try again at once.
        raise


asyncio.run(FastStream(broker, logger=logger).run())
