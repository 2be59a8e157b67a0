"""A small compressed batch is read by aiokafka's compiled decoder, and a huge one is streamed."""

import pytest
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

from cashout_kafka.patches.decoding import MAX_VALUE_BYTES, Batches

CODECS = [DefaultRecordBatch.CODEC_GZIP, DefaultRecordBatch.CODEC_SNAPPY]
FIELDS = "offset", "timestamp", "timestamp_type", "key", "value", "headers"


def compressed(codec, *values):
    builder = DefaultRecordBatchBuilder(2, codec, 0, -1, -1, -1, 2**30)
    for offset, value in enumerate(values):
        builder.append(offset, 1000 + offset, b"key", value, [("name", b"header")])
    data = bytes(builder.build())
    assert MemoryRecords(data).next_batch().compression_type == codec
    return data


def described(batch):
    return [(type(record), *(getattr(record, name) for name in FIELDS)) for record in batch]


@pytest.mark.parametrize("codec", CODECS)
def test_a_small_batch_gives_the_very_records_that_aiokafka_gives(codec):
    data = compressed(codec, b"a" * 1000, None, b"", b"b" * 100_000)
    expected = described(MemoryRecords(data).next_batch())
    assert len(expected) == 4
    assert described(Batches(data).next_batch()) == expected


@pytest.mark.parametrize("codec", CODECS)
def test_a_batch_that_unpacks_to_a_huge_size_is_streamed_and_cut_short(codec):
    data = compressed(codec, b"small", b"a" * 2 * MAX_VALUE_BYTES, b"last")
    records = list(Batches(data).next_batch())
    assert [len(record.value) for record in records] == [5, MAX_VALUE_BYTES + 1, 4]
    assert type(next(iter(MemoryRecords(data).next_batch()))) not in map(type, records)
