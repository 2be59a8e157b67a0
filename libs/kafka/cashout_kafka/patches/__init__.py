"""All that depends on aiokafka's private parts, but for one call in `stop_client`.

pyproject.toml pins aiokafka's minor version for this folder's sake, and
tests/unit/test_aiokafka_patches.py fails when an upgrade moves something that is used here.
"""

from aiokafka import conn
from aiokafka.consumer import consumer, fetcher

from cashout_kafka.patches.decoding import Batches
from cashout_kafka.patches.fetching import BoundedFetcher, BoundedFetchResult
from cashout_kafka.patches.sasl import RenewingConnection


def install() -> None:
    """Replace four of aiokafka's classes, for every client that this process makes from now on."""
    consumer.Fetcher = BoundedFetcher
    fetcher.FetchResult = BoundedFetchResult
    fetcher.MemoryRecords = Batches
    conn.AIOKafkaConnection = RenewingConnection
