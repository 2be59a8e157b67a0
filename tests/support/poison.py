"""A record whose header name is not UTF-8, which no ordinary client call will write."""

import json

from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from tests.support.database import run_async


class _BinaryName(str):
    def encode(self, *_):
        return b"\xff\xfe"


def send_with_binary_header_name(bootstrap, topic, partition, message):
    """Returns the record's offset."""

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=bootstrap, acks="all") as producer:
            batch = producer.create_batch()
            # The compiled builder would not call our `encode`.
            batch._builder = _DefaultRecordBatchBuilderPy(
                magic=2,
                compression_type=0,
                is_transactional=0,
                producer_id=-1,
                producer_epoch=-1,
                base_sequence=-1,
                batch_size=16384,
            )
            value = json.dumps(message).encode()
            batch.append(timestamp=None, key=None, value=value, headers=[(_BinaryName(), b"")])
            return await (await producer.send_batch(batch, topic, partition=partition))

    return run_async(send()).offset
