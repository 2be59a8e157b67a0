"""Kafka batches that no ordinary client call will write."""

import json

from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from cashout_local.scratch import run_async
from tests.support.client import Sent
from tests.support.messages import new_id

CODECS = {"none": 0, "gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}


class BinaryName(str):
    """A header name that is not UTF-8."""

    def encode(self, *_):
        return b"\xff\xfe"


def send_batch(settings, topic, partition, records, codec="none"):
    """Send (key, value, headers) records as one Kafka batch of any unpacked size.

    Returns the first one's offset.
    """

    async def send():
        bootstrap = settings["CASHOUT_KAFKA_BOOTSTRAP"]
        async with AIOKafkaProducer(bootstrap_servers=bootstrap, acks="all") as producer:
            batch = producer.create_batch()
            # The compiled builder would not call `BinaryName.encode`.
            batch._builder = _DefaultRecordBatchBuilderPy(
                magic=2,
                compression_type=CODECS[codec],
                is_transactional=0,
                producer_id=-1,
                producer_epoch=-1,
                base_sequence=-1,
                batch_size=2**30,
            )
            for key, value, headers in records:
                batch.append(timestamp=None, key=key, value=value, headers=headers)
            name = f"{settings['CASHOUT_TOPIC_PREFIX']}.{topic}"
            return await (await producer.send_batch(batch, name, partition=partition))

    return run_async(send()).offset


def send_with_binary_header_name(settings, partition, commands):
    """Send the commands as one Kafka batch. The second has a header name that is not UTF-8."""
    commands = [command | {"correlation_id": new_id("c")} for command in commands]
    records = [
        (None, json.dumps(command).encode(), [(BinaryName(), b"")] if place == 1 else [])
        for place, command in enumerate(commands)
    ]
    first = send_batch(settings, "commands", partition, records)
    return [
        Sent("commands", partition, first + place, command["correlation_id"])
        for place, command in enumerate(commands)
    ]
