"""What we replace or read in libraries' private parts is still where we expect it."""

import inspect
import re

import pytest
import uvicorn
from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer, conn
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.consumer import fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from cashout_connection.failover import FailoverClient
from cashout_connection.settings import KafkaSettings
from cashout_kafka.options import client_options
from cashout_kafka.patches import accessors, decoding, fetching, sasl

[FETCHER] = fetching.BoundedFetcher.__bases__
[FETCH_RESULT] = fetching.BoundedFetchResult.__bases__
[CONNECTION] = sasl.RenewingConnection.__bases__


@pytest.mark.parametrize(
    ("user", "name", "ours"),
    [
        (AIOKafkaConsumer.start, "Fetcher", fetching.BoundedFetcher),
        (FETCHER._proc_fetch_request, "FetchResult", fetching.BoundedFetchResult),
        (FETCHER._proc_fetch_request, "MemoryRecords", decoding.Batches),
        (conn.create_conn, "AIOKafkaConnection", sasl.RenewingConnection),
        (AIOKafkaConsumer.__init__, "AIOKafkaClient", FailoverClient),
        (AIOKafkaProducer.__init__, "AIOKafkaClient", FailoverClient),
        (AIOKafkaAdminClient.__init__, "AIOKafkaClient", FailoverClient),
    ],
)
def test_aiokafka_makes_our_classes_once_a_client_has_options(user, name, ours):
    client_options(KafkaSettings(kafka_bootstrap="127.0.0.1:9092"))
    assert name in user.__code__.co_names
    assert user.__globals__[name] is ours


@pytest.mark.parametrize(
    ("owner", "names"),
    [
        (FETCHER, "_get_actions_per_node _records _closed _fetch_max_wait_ms"),
        (FETCH_RESULT, "_partition_records _topic_partition _update_position check_assignment"),
        (CONNECTION, "_do_sasl_handshake _sasl_oauth_token_provider authenticator_oauth"),
        (CONNECTION, "_writer"),
        (AIOKafkaClient, "_get_conn _get_conn_lock _conns _metadata_update _md_synchronizer"),
        (AIOKafkaClient, "_sync_task _loop"),
        (FetchRequest, "_max_wait_ms"),
        (AIOKafkaConsumer, "_fetcher _coordinator _client"),
        (AIOKafkaProducer, "_sender.close client.close"),
        (GroupCoordinator, "check_errors"),
        (uvicorn.Server, "capture_signals should_exit"),
    ],
)
def test_a_class_still_has_what_we_override_or_read(owner, names):
    source = inspect.getsource(owner).replace("def ", "self.")
    assert [name for name in names.split() if f"self.{name}" not in source] == []


def test_batches_are_compressed_at_the_fastest_level():
    client_options(KafkaSettings(kafka_bootstrap="127.0.0.1:9092"))
    builder = DefaultRecordBatchBuilder(2, DefaultRecordBatch.CODEC_GZIP, 0, -1, -1, -1, 2**20)
    builder.append(0, None, None, b"a" * 1000, [])
    gzip_header = builder.build()[61:71]
    assert (gzip_header[:2], gzip_header[8]) == (b"\x1f\x8b", 4)


def test_a_response_is_still_read_only_through_what_our_decoder_has():
    source = inspect.getsource(fetcher.PartitionRecords) + inspect.getsource(FETCHER)
    called = set(re.findall(r"\brecords\.(\w+)\(\)", source))
    assert called == {"has_next", "next_batch", "size_in_bytes"}


async def test_an_admin_client_still_holds_its_connections_where_we_look():
    assert isinstance(accessors.client_of(AIOKafkaAdminClient()), AIOKafkaClient)
