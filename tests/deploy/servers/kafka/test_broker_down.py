"""`cashout migrate` and `cashout doctor` on a cluster of three brokers, one of which is down."""

from types import SimpleNamespace

import pytest
from confluent_kafka.admin import AdminClient

from cashout_local.stack import Kafka, Postgres
from cashout_local.stack.ports import HOST
from tests.support.doctor import examine, faults
from tests.support.engine import as_environment
from tests.support.operator import operate
from tests.support.topics import configure_topic
from tests.support.waiting import eventually


@pytest.fixture
def cluster(tmp_path):
    cluster = Kafka(tmp_path, 3, properties={"controlled.shutdown.enable": "true"})
    yield cluster
    cluster.kill()


@pytest.fixture
def database_url(tmp_path):
    with Postgres(tmp_path) as postgres:
        yield postgres.url


def test_no_topic_gets_fewer_replicas_unless_that_is_asked_for(cluster, database_url):
    *others, third = cluster.nodes
    for node in others:
        node.launch()
    for node in others:
        node.wait_ready()
    bootstrap = f"{HOST}:{others[0].port}"
    admin = AdminClient({"bootstrap.servers": bootstrap, "log_level": 0})

    def migrate(prefix, *, brokers, **settings):
        eventually(lambda: len(admin.list_topics(timeout=30).brokers) == brokers, "the brokers")
        settings |= {"kafka_bootstrap": bootstrap, "database_url": database_url}
        return operate(as_environment(settings | {"topic_prefix": prefix}), "migrate")

    def doctor(prefix):
        servers = {"kafka_bootstrap": bootstrap, "database_url": database_url}
        engine = SimpleNamespace(settings=as_environment(servers))
        return "\n".join(faults(examine(engine, topic_prefix=prefix)))

    def replicas(prefix):
        topics = admin.list_topics(timeout=30).topics.values()
        return {len(t.partitions[0].replicas) for t in topics if t.topic.startswith(prefix)}

    def assert_refused(done, sign):
        assert done.exit_code == 2, done.stdout
        assert "a Kafka broker seems to be down: 2 running" in done.stderr
        assert sign in done.stderr
        assert replicas("refused") == set()

    assert_refused(migrate("refused", brokers=2), "replication.factor is 3")

    third.start()
    assert migrate("whole", brokers=3).exit_code == 0
    assert eventually(lambda: replicas("whole")) == {3}
    eventually(lambda: doctor("whole") == "", "every replica to be in sync")
    assert migrate("single", brokers=3, topic_replication=1).exit_code == 0
    assert "only 1 on a cluster of 3 brokers" in doctor("single")
    events = SimpleNamespace(admin=admin, named=lambda topic: f"whole.{topic}")
    configure_topic(events, "events", "min.insync.replicas", "1")
    eventually(lambda: "one broker alone can acknowledge" in doctor("whole"))

    third.stop()
    eventually(lambda: "only 2 of 3 are in sync" in doctor("whole"))
    assert_refused(migrate("refused", brokers=2), "at least 3 are registered")
    assert "Created 0 topics" in migrate("whole", brokers=2).stdout
    assert migrate("chosen", brokers=2, topic_replication=2).exit_code == 0
    assert eventually(lambda: replicas("chosen")) == {2}
