"""FastStream one message at a time, an ORM transaction each, and a polling outbox.

It keeps FastStream's default of acknowledging first. That is its fastest way, though a crash
would lose commands.
"""

import asyncio
import gc
import logging
import sys

import uvloop
from faststream.kafka import KafkaBroker, KafkaMessage
from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine

from cashout_kafka.records import cloud_event
from tests.long.benchmarks.contenders import orm
from tests.long.benchmarks.contenders.orm import SETTINGS, OutboxRow

POLL_SECONDS = 0.02
ROWS_A_POLL = 500

engine = create_async_engine(orm.database_url("asyncpg"), **orm.ENGINE_OPTIONS)
sessions = async_sessionmaker(engine, expire_on_commit=False)
broker = KafkaBroker(
    SETTINGS.kafka_bootstrap, acks="all", enable_idempotence=True, logger=logging.getLogger()
)


async def handle(message: KafkaMessage):
    async with sessions.begin() as session:
        await session.run_sync(orm.cash_out, message.body)


async def relay():
    oldest = select(OutboxRow).order_by(OutboxRow.id).limit(ROWS_A_POLL)
    while True:
        async with sessions.begin() as session:
            if rows := (await session.scalars(oldest)).all():
                await asyncio.gather(*[await publish(row) for row in rows])
                sent = delete(OutboxRow).where(OutboxRow.id.in_([row.id for row in rows]))
                await session.execute(sent, execution_options={"synchronize_session": False})
        if len(rows) < ROWS_A_POLL:
            await asyncio.sleep(POLL_SECONDS)


async def publish(row):
    headers = cloud_event("commit", row.type, row.message_id, row.traceparent)
    return await broker.publish(
        row.value,
        SETTINGS.topic(row.topic),
        key=row.key,
        headers={name: value.decode() for name, value in headers},
        no_confirm=True,
    )


async def main(workers):
    """With no workers, this process is the relay."""
    if workers:
        broker.subscriber(
            SETTINGS.topic("commands"),
            group_id=SETTINGS.group("textbook"),
            auto_offset_reset="earliest",
            heartbeat_interval_ms=500,
            max_workers=workers,
        )(handle)
    await broker.start()
    gc.freeze()
    print("ready", flush=True)
    await (asyncio.Future() if workers else relay())


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
