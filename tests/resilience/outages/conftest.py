"""One private broker, with a second listener for SASL/SCRAM over TLS, and one private database."""

import subprocess
from contextlib import ExitStack

import pytest
from confluent_kafka.admin import AdminClient

from cashout_local.scratch import Servers
from cashout_local.stack import Kafka, Postgres
from cashout_local.stack.ports import HOST, port_for
from tests.support.engine import running_engine
from tests.support.webhooks import WebhookReceiver

USER, PASSWORD = "engine", "correct-horse-battery"


def self_signed(directory, name):
    """A certificate for loopback in NAME.crt, and with its key in NAME.pem."""
    key, certificate = directory / f"{name}.key", directory / f"{name}.crt"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -addext subjectAltName=IP:{HOST}"
    command = ["openssl", *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    (directory / f"{name}.pem").write_text(key.read_text() + certificate.read_text())
    return certificate


@pytest.fixture(scope="package")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("outages")


@pytest.fixture(scope="package")
def secure(directory):
    """The settings that reach the broker's protected listener."""
    return {
        "kafka_bootstrap": f"{HOST}:{port_for(directory, 'kafka-secure')}",
        "kafka_security_protocol": "SASL_SSL",
        "kafka_sasl_username": USER,
        "kafka_sasl_password": PASSWORD,
        "kafka_ssl_ca_file": self_signed(directory, "broker"),
    }


@pytest.fixture(scope="package")
def untrusted_ca_file(directory):
    return self_signed(directory, "stranger")


@pytest.fixture(scope="package")
def kafka(directory, secure):
    cluster = Kafka(
        directory,
        properties={
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(directory / "broker.pem"),
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.secure.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
        },
        format_args=["--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"],
    )
    properties = cluster.nodes[0].properties
    for name in ("listeners", "advertised.listeners"):
        properties[name] += f",SECURE://{secure['kafka_bootstrap']}"
    properties["listener.security.protocol.map"] += ",SECURE:SASL_SSL"
    with cluster:
        yield cluster


@pytest.fixture(scope="package")
def postgres(directory):
    with Postgres(directory) as server:
        yield server


@pytest.fixture(scope="package")
def hooks():
    with WebhookReceiver() as receiver:
        yield receiver


@pytest.fixture(scope="package")
def private_engine(kafka, postgres, secure, hooks, directory):
    """Its services reach Kafka by SASL/SCRAM over TLS alone, and log at DEBUG."""
    servers = Servers(kafka.bootstrap, postgres.url)
    with running_engine(servers, directory, (), log_level="debug", **hooks.settings) as engine:
        engine.start("quote", "commit", "notifier", **secure)
        yield engine


@pytest.fixture
def engine(private_engine, kafka, postgres):
    """Ready before each test. Whatever the test left stopped is started again after it."""
    for replica in private_engine.all_replicas():
        replica.wait_ready(60)
    # librdkafka's admin client can wait a minute on a coordinator that has since been restarted.
    private_engine.client.admin = AdminClient(
        {"bootstrap.servers": kafka.bootstrap, "log_level": 2}
    )
    with ExitStack() as restore:
        for part in (*private_engine.all_replicas(), postgres, *kafka.nodes):
            restore.callback(lambda part=part: part.running or part.start())
        yield private_engine
