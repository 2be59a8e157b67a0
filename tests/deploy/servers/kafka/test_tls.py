"""A private authority whose certificates fail the strict checks that Python 3.13 turned on."""

import ssl
import sys

import pytest

from cashout_connection.settings import KafkaSettings
from cashout_connection.tls import client_context
from cashout_kafka.access import missing_rights
from cashout_kafka.errors import KafkaDownError
from tests.support.authority import Authority

STRICT_FAULT = (
    "fails strict X.509 checks: Missing Authority Key Identifier.*CASHOUT_TLS_STRICT=false"
)


async def connect(user, **settings):
    assert await missing_rights(KafkaSettings(**user("nobody") | settings), "notifier")


async def test_strict_checks_name_the_fault_and_the_setting_that_lets_it_pass(user):
    with pytest.raises(KafkaDownError, match=STRICT_FAULT):
        await connect(user, tls_strict="true")
    await connect(user, tls_strict="false")


def test_checks_are_strict_by_default_only_where_python_makes_them_so():
    strict = bool(client_context(None).verify_flags & ssl.VERIFY_X509_STRICT)
    assert strict == (sys.version_info >= (3, 13))


async def test_the_chain_is_verified_without_strict_checks(user, tmp_path):
    with pytest.raises(KafkaDownError, match=r"not trusted.*CASHOUT_KAFKA_SSL_CA_FILE"):
        await connect(user, tls_strict="false", kafka_ssl_ca_file=Authority(tmp_path).ca_file)


async def test_the_host_name_is_verified_without_strict_checks(user, secure_address):
    other_name = f"localhost:{secure_address.partition(':')[2]}"
    with pytest.raises(KafkaDownError, match="not trusted: Hostname mismatch"):
        await connect(user, tls_strict="false", kafka_bootstrap=other_name)
