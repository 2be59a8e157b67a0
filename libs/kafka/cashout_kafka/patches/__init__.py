"""All that depends on aiokafka's private parts, but for `cashout_connection`.

pyproject.toml pins aiokafka's minor version for this folder's sake, and
tests/unit/test_aiokafka_patches.py fails when an upgrade moves something that is used here.
"""

import gzip
import inspect
from functools import partial
from typing import Any

from aiokafka import conn
from aiokafka.admin import client as admin
from aiokafka.consumer import consumer, fetcher
from aiokafka.producer import producer
from aiokafka.record.default_records import DefaultRecordBatchBuilder

from cashout_connection.failover import FailoverClient
from cashout_kafka.patches.decoding import Batches
from cashout_kafka.patches.fetching import BoundedFetcher, BoundedFetchResult
from cashout_kafka.patches.sasl import RenewingConnection


def install() -> None:
    """Replace these parts of aiokafka, for every client that this process makes from now on."""
    admin.AIOKafkaClient = consumer.AIOKafkaClient = producer.AIOKafkaClient = FailoverClient
    consumer.Fetcher = BoundedFetcher
    fetcher.FetchResult = BoundedFetchResult
    fetcher.MemoryRecords = Batches
    conn.AIOKafkaConnection = RenewingConnection
    # aiokafka always uses gzip's level 9, which takes five times as long to save a tenth more.
    builder: Any = inspect.getmodule(DefaultRecordBatchBuilder)
    builder.gzip_encode = partial(gzip.compress, compresslevel=1)
