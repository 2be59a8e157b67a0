"""Each thing that `cashout doctor` checks is broken on a real server.

Kafka's rights, several brokers and PgBouncer are broken beside the other tests of those servers.
"""

from contextlib import contextmanager

import pytest

from cashout_local.scratch import Servers
from cashout_local.stack import Postgres
from cashout_local.stack.ports import HOST, free_port
from tests.support.database import query
from tests.support.doctor import examine, faults, only_fault
from tests.support.engine import running_engine
from tests.support.identity import IdentityProvider
from tests.support.standby import clone
from tests.support.topics import configure_topic, delete_topic
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("doctor")) as server:
        yield server


@pytest.fixture(scope="module")
def engine(servers, postgres, tmp_path_factory):
    private = Servers(servers.kafka_bootstrap, postgres.url)
    with running_engine(private, tmp_path_factory.mktemp("engine"), ()) as migrated:
        yield migrated


@contextmanager
def server_setting(postgres, name, value):
    def change(statement, applied):
        query(postgres.url, f"ALTER SYSTEM {statement}")
        query(postgres.url, "SELECT pg_reload_conf()")
        eventually(lambda: (query(postgres.url, f"SHOW {name}")[0][name] == value) is applied)

    change(f"SET {name} = '{value}'", applied=True)
    try:
        yield
    finally:
        change(f"RESET {name}", applied=False)


def test_a_sound_stack_passes_with_a_note_that_it_has_one_node(engine):
    replication, brokers = examine(engine)
    assert replication.startswith("note replication: PostgreSQL has one node")
    assert brokers.startswith("note brokers: Kafka has one node")


def test_fsync_off(engine, tmp_path):
    with Postgres(tmp_path, {"fsync": "off"}) as careless:
        durability, schema = faults(examine(engine, database_url=careless.url))
    assert "fsync is off" in durability
    assert durability.endswith("Set fsync = on.")
    assert schema.endswith("run `cashout migrate`")


@pytest.mark.parametrize("name", ["full_page_writes", "synchronous_commit"])
def test_a_commit_that_is_not_durable(engine, postgres, name):
    with server_setting(postgres, name, "off"):
        assert only_fault(engine).endswith(f"Set {name} = on.")


def test_each_state_of_a_standby(engine, postgres, tmp_path):
    def replication():
        return [line for line in examine(engine) if "replication:" in line]

    with clone(postgres, tmp_path / "standby", standby=True) as standby:
        eventually(lambda: query(postgres.url, "SELECT FROM pg_stat_replication"))
        assert "1 replica connected, and none is synchronous" in replication()[0]
        with server_setting(postgres, "synchronous_standby_names", "standby"):
            eventually(lambda: replication() == [], "a synchronous standby")
            with server_setting(postgres, "synchronous_commit", "local"):
                assert "does not wait for the standby" in only_fault(engine)
            standby.stop()
            assert "the synchronous standby confirms no COMMIT" in only_fault(engine)


def test_a_lock_table_too_small_for_the_replicas(engine):
    assert not faults(examine(engine, "--replicas", "25"))
    found = only_fault(engine, "--replicas", "26")
    assert "it holds 51,200 locks, and 26 replicas can take 52,000" in found
    assert "max_locks_per_transaction = 260" in found


def test_an_old_schema(engine):
    [current] = engine.query("SELECT version_num FROM cashout_schema_version")
    engine.query("UPDATE cashout_schema_version SET version_num = '0001'")
    try:
        assert "the schema is older" in only_fault(engine)
    finally:
        engine.query("UPDATE cashout_schema_version SET version_num = $1", current["version_num"])


@pytest.mark.parametrize(
    ("topic", "name", "value", "remedy"),
    [
        ("markets", "cleanup.policy", "compact,delete", "cleanup.policy=compact"),
        ("controls", "cleanup.policy", "delete", "cleanup.policy=compact"),
        ("events", "cleanup.policy", "compact", "cleanup.policy=delete"),
        ("journal", "retention.ms", "3600000", "retention.ms=259200000"),
        ("commands", "message.timestamp.type", "CreateTime", "expire while its tap waits"),
        ("markets", "message.timestamp.type", "CreateTime", "message.timestamp.type=LogAppendTime"),
        ("dead-letters", "max.message.bytes", "1048588", "max.message.bytes=8388608"),
        ("events", "unclean.leader.election.enable", "true", "election.enable=false"),
        ("commands", "min.insync.replicas", "2", "lower min.insync.replicas"),
    ],
)
def test_a_topic_with_a_wrong_setting(engine, topic, name, value, remedy):
    before = configure_topic(engine.client, topic, name, value)
    try:
        found = only_fault(engine)
    finally:
        configure_topic(engine.client, topic, name, before)
    assert f": {engine.client.named(topic)} " in found
    assert remedy in found


@pytest.mark.parametrize("topic", ["markets", "controls"])
def test_compaction_that_could_remove_a_record_which_a_restore_needs(engine, topic):
    before = configure_topic(engine.client, topic, "min.compaction.lag.ms", "0")
    try:
        *_, found = examine(engine)
    finally:
        configure_topic(engine.client, topic, "min.compaction.lag.ms", before)
    assert found.startswith("note topic compaction")
    assert "min.compaction.lag.ms=259200000" in found
    assert int(before) >= 259200000


def test_retention_is_compared_with_the_hours_given(engine):
    found = only_fault(engine, "--retention-hours", "169")
    assert "expire after 168 hours" in found
    assert found.count(engine.settings["CASHOUT_TOPIC_PREFIX"]) == 4


def test_a_missing_topic(new_engine):
    engine = new_engine()
    delete_topic(engine, "transfers")
    [found] = eventually(lambda: faults(examine(engine)), "the topic to go")
    assert found.endswith(f"missing: {engine.client.named('transfers')} Run `cashout migrate`.")


@pytest.mark.parametrize(("offset", "direction"), [("1 hour", "behind"), ("-1 hour", "ahead of")])
def test_a_clock_that_is_out_of_step(engine, offset, direction):
    # PostgreSQL finds this function before its own once pg_catalog is last on the search path.
    engine.query(f"""
        CREATE OR REPLACE FUNCTION public.clock_timestamp() RETURNS timestamptz
        RETURN pg_catalog.clock_timestamp() + interval '{offset}'
    """)
    engine.query("ALTER ROLE CURRENT_USER SET search_path = public, pg_catalog")
    try:
        own, broker = faults(examine(engine))
    finally:
        engine.query("ALTER ROLE CURRENT_USER RESET search_path")
    assert own.startswith("FAULT clocks: this machine is 3")
    assert broker.startswith("FAULT clocks: broker 1 is 3")
    assert all(f" s {direction} PostgreSQL" in each for each in (own, broker))


def test_an_identity_provider_that_gives_no_keys(engine):
    with IdentityProvider() as provider:
        assert not faults(examine(engine, **provider.settings()))
        with provider.answering(404):
            assert "CASHOUT_JWKS_URL: HTTP 404" in only_fault(engine, **provider.settings())


def test_only_the_gateway_must_have_sign_in_settings(engine):
    assert examine(engine, jwt_key="")[-1].startswith("note sign-in: not checked")
    assert "set one of CASHOUT_JWT_KEY" in only_fault(engine, "--role", "gateway", jwt_key="")


def test_a_server_that_is_down_does_not_hide_the_other_checks(engine):
    nowhere = f"{HOST}:{free_port()}"
    lines = examine(engine, database_url=f"postgresql://cashout@{nowhere}/cashout")
    assert [line.split(":")[0] for line in lines] == ["FAULT PostgreSQL", "note brokers"]
    lines = examine(engine, kafka_bootstrap=nowhere)
    assert [line.split(":")[0] for line in lines] == ["note replication", "FAULT Kafka"]
