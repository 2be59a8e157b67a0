"""Each role under its own user, with the rights that deploy/acls.sh grants."""

import asyncio
import json
import os
import re
import subprocess
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import httpx
import pytest
from confluent_kafka.admin import AclBindingFilter, AdminClient

from cashout_client.backend import CannotConnectError, UnknownOutcomeError
from cashout_connection.settings import KafkaSettings
from cashout_kafka.access import missing_rights
from cashout_kafka.admin import create_topics
from cashout_kafka.rights import READ_BROKER_SETTINGS, ROLES, Right, rights_of
from cashout_local.stack.kafka_jars import java_command
from cashout_local.stack.process import run
from tests.support import messages, topics
from tests.support.backend import backend, new_offer, typed
from tests.support.checks import expect
from tests.support.customer import Customer, answered
from tests.support.doctor import examine, faults, only_fault
from tests.support.documented import ROOT
from tests.support.engine import as_environment, running_engine
from tests.support.identity import signed
from tests.support.operator import operate
from tests.support.waiting import TIMEOUT_SECONDS, eventually
from tests.support.wallet import FakeWallet

PREFIX = "book"
SERVICES = ("quote", "commit", "notifier", "gateway")
FEED = ("feed", "betfair", str(ROOT / "tests/support/providers/race.jsonl"), "--speed=0")
EVERY_ACL = AclBindingFilter("any", None, "any", None, None, "any", "any")
USE = re.compile(
    r"User:cashout-(\w+) is Allowed operation = (\w+) .* resource = (\w+):LITERAL:(\S+)"
)


def declared(*roles):
    settings = KafkaSettings(kafka_bootstrap="unused:1", topic_prefix=PREFIX)
    return {(role, right) for role in roles for right in rights_of(settings, role)}


def as_right(operation, resource, name):
    """From the words of the broker's log, or of librdkafka."""
    resource = resource.lower().replace("broker", "cluster")
    return Right(operation.title().replace("_", ""), resource, name)


def granted(admin):
    return {
        (
            acl.principal.removeprefix("User:cashout-"),
            as_right(acl.operation.name, acl.restype.name, acl.name),
        ): acl
        for acl in admin.describe_acls(EVERY_ACL).result()
    }


@contextmanager
def without(admin, role, right):
    acl = granted(admin)[role, right]
    fields = (acl.restype, acl.name, "literal", acl.principal, acl.host, acl.operation, "allow")
    for deletion in admin.delete_acls([AclBindingFilter(*fields)]).values():
        deletion.result()
    try:
        eventually(lambda: (role, right) not in granted(admin), "the broker to drop the right")
        yield
    finally:
        admin.create_acls([acl])[acl].result()
        eventually(lambda: (role, right) in granted(admin), "the broker to have the right")


@pytest.fixture(scope="module")
def admin(kafka, directory):
    """A client that may do anything, once Kafka's own tool has run the script's commands."""
    with (directory / "commands").open("w") as commands:
        subprocess.run(
            [ROOT / "deploy/acls.sh", "--bootstrap-server", kafka.bootstrap],
            env=os.environ | {"KAFKA_ACLS": "echo", "CASHOUT_TOPIC_PREFIX": PREFIX},
            stdout=commands,
            check=True,
        )
    java = [*java_command("kafka-tools"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    run("kafka-acls", [*java, Path(__file__).with_name("RunAclCommands.java"), commands.name])
    return AdminClient({"bootstrap.servers": kafka.bootstrap, "log_level": 2})


@pytest.fixture(scope="module")
def running(admin, servers, user, webhooks, directory):
    settings = {"topic_prefix": PREFIX, "topic_partitions": 2}
    assert asyncio.run(create_topics(KafkaSettings(**user("migrate"), **settings)))
    settings |= {"quote_ttl_seconds": 120, "gateway_wait_seconds": 20, **webhooks.settings}
    with (
        FakeWallet() as wallet,
        running_engine(servers, directory, (), **settings, **wallet.settings) as engine,
    ):
        # As in an engine that has been running, there is a history to check at the start.
        for topic in ("events", "journal"):
            topics.produce(engine, topic, 0, [b"not an event"])
        for service in SERVICES:
            engine.add(service, **user(service)).launch()
        yield engine


@pytest.fixture
def engine(running):
    for replica in running.all_replicas():
        replica.wait_ready()
    return running


@pytest.fixture
def run_as(engine, user):
    return lambda role, *arguments, **settings: operate(
        engine.settings | as_environment(user(role) | settings), *arguments
    )


@pytest.fixture
def bets_file(tmp_path):
    (tmp_path / "bets.jsonl").write_text(json.dumps(messages.bet()))
    return str(tmp_path / "bets.jsonl")


def test_the_script_grants_exactly_the_declared_rights(admin):
    assert granted(admin).keys() == declared(*ROLES)


def test_a_whole_flow_needs_no_other_right_and_uses_every_one(
    engine, client, kafka, run_as, webhooks, bets_file
):
    broker = kafka.nodes[0]
    denials_before = broker.output().count(" is Denied ")
    key, gateway = engine.settings["CASHOUT_JWT_KEY"], engine.replica("gateway")
    with httpx.Client(trust_env=False, timeout=TIMEOUT_SECONDS) as http:
        customer = Customer(http, gateway, client, "ann", signed(key, sub="ann"))
        trader = Customer(http, gateway, client, "bob", signed(key, sub="bob", scope="operator"))
        answered(trader.call("PUT", "/v1/controls/account/ann", json={"enabled": True}))
        bet = customer.place()
        answered(customer.take(customer.offer(bet, cashout_stake="5.00")), status="committed")
    expect(client.ask(messages.settlement(bet, "won", "40.00")), status="applied")
    assert client.wallet(bet, 3) == Decimal("29.50")
    assert len(webhooks.calls(bet, 3)) == 3
    client.wait_for("transfers", bet_id=bet["bet_id"], type="transfer.confirmed")

    client.dead_letter(b"not an event")
    client.send(b"not a market", topic="markets", key=b"none")
    client.dead_letter(b"not a market")
    client.send(b"not a command")
    client.dead_letter(b"not a command")
    mended = messages.bet()
    origin = {"dead_letter_topic": client.named("commands")}
    client.send(mended, topic="dead-letters", headers=origin)

    for command in (["redrive"], ["import", bets_file], FEED, ["recover"], ["doctor"]):
        done = run_as("operator", *command)
        assert done.exit_code == 0, done.stdout + done.stderr
    assert run_as("feed", *FEED).exit_code == 0
    client.wait_for("results", bet_id=mended["bet_id"], status="applied")

    log = broker.output()
    assert re.findall(".* is Denied .*", log)[denials_before:] == []
    used = {(role, as_right(*words)) for role, *words in set(USE.findall(log))}
    assert declared(*ROLES) - used == set()


@pytest.mark.parametrize(
    ("service", "right", "check"),
    [
        ("commit", Right("Read", "topic", "book.commands"), "commands"),
        ("commit", Right("Read", "group", "book.commit"), "commands"),
        ("commit", Right("Write", "topic", "book.events"), "relay"),
        ("commit", Right("Write", "topic", "book.results"), "relay"),
        ("notifier", Right("Read", "topic", "book.events"), "events topic"),
        ("notifier", Right("Write", "topic", "book.transfers"), "announce"),
        ("gateway", Right("Describe", "group", "book.commit"), "commit backlog"),
    ],
    ids=str,
)
def test_a_right_taken_away_is_named_and_the_cashout_ends_once_it_is_back(
    engine, client, admin, webhooks, service, right, check
):
    bet, replica = client.place(), engine.replica(service)
    offer = client.offer(bet)
    with without(admin, service, right):
        sent = client.send(messages.cashout(offer))
        eventually(lambda: str(right) in replica.problems().get(check, ""), f"{check} to name it")
    expect(client.final_answer(sent), status="committed")
    assert client.wallet(bet, 2) == Decimal("19.00")
    assert "cashout.committed" in {call.event["type"] for call in webhooks.calls(bet, 2)}
    client.wait_for("transfers", bet_id=bet["bet_id"], amount="19.00")


def test_readiness_names_a_right_before_it_is_needed(engine, client, admin):
    quote, right = engine.replica("quote"), Right("Write", "topic", "book.dead-letters")
    with without(admin, "quote", right):
        eventually(lambda: str(right) in quote.problems().get("Kafka rights", ""), "readiness")
        sent = client.send(b"{", topic="markets", key=b"none")
        client.cash_out(client.place())
        eventually(lambda: "dead letter dropped" in quote.output(), "the record's place")
        [line] = [line for line in quote.output().splitlines() if "dead letter dropped" in line]
        expect(json.loads(line), partition=str(sent.partition), offset=str(sent.offset))
        assert str(right) in line
    quote.wait_ready()


def test_a_command_names_the_right_that_it_lacks(run_as, admin, bets_file):
    def refusal(role, *command, **settings):
        done = run_as(role, *command, **settings)
        assert done.exit_code == 2, done.stdout
        return done.stderr.splitlines()[-1]

    # The user of `migrate` sees every topic but may not read or write. Nobody's sees none.
    for role in ("nobody", "migrate"):
        assert "Read on topic book.dead-letters" in refusal(role, "redrive", "dead-letters")
        assert "Write on topic book.markets" in refusal(role, *FEED)
    assert "Read on topic book.results" in refusal("nobody", "import", bets_file)
    assert "IdempotentWrite on cluster kafka-cluster" in refusal("migrate", *FEED)
    assert "Write on topic book.bulk" in refusal("gateway", "import", bets_file)
    assert "Read on topic book.events" in refusal("nobody", "recover")
    assert "Describe on topic book.markets" in refusal("nobody", "migrate")


async def test_the_backend_client_cashes_out_over_scram_and_tls(engine, client, user):
    async with backend(engine, **user("gateway")) as connection:
        result = await connection.cash_out(await new_offer(connection, client.open_market()), "k")
        assert result.cashout.amount == Decimal("19.00")
        with pytest.raises(CannotConnectError, match=r"Write on topic book\.markets"):
            await connection.publish(typed(messages.market()))
        with pytest.raises(CannotConnectError, match="GroupAuthorizationFailedError"):
            await anext(connection.events(group="wallet"))
    # This user sees every topic, but may neither read nor write.
    async with backend(engine, **user("migrate")) as connection:
        with pytest.raises(UnknownOutcomeError, match=r"Write on topic book\.commands"):
            await connection.ask(typed(messages.bet()))
    with pytest.raises(CannotConnectError, match="refused the user or password"):
        async with backend(engine, **user("gateway") | {"kafka_sasl_password": "wrong"}):
            pass


def test_the_doctor_names_a_missing_right_and_what_it_could_not_check(engine, admin, user):
    right = Right("Write", "topic", "book.bulk")
    with without(admin, "operator", right):
        assert f"operator lacks {right}" in only_fault(engine, **user("operator"))
    lines = examine(engine, "--role", "commit", **user("commit"))
    assert faults(lines) == []
    assert any(line.startswith("note topics: not checked") for line in lines)
    assert any(line.startswith("note clocks: Kafka's were not read") for line in lines)


def test_migrate_names_what_it_lacks_to_make_a_topic(engine, run_as, admin):
    topics.delete_topic(engine, "bulk")
    eventually(lambda: "book.bulk" not in admin.list_topics(timeout=10).topics)
    for right in (READ_BROKER_SETTINGS, Right("Create", "topic", "book.bulk")):
        with without(admin, "migrate", right):
            done = run_as("migrate", "migrate", topic_replication=None)
        assert (done.exit_code, str(right) in done.stderr) == (2, True), done.stderr
    assert "Created 1 topics" in run_as("migrate", "migrate", topic_replication=None).stdout


async def test_missing_rights_are_found_one_by_one(admin, user):
    async def missing(user_role, role):
        return await missing_rights(KafkaSettings(**user(user_role), topic_prefix=PREFIX), role)

    for role in ROLES:
        assert await missing(role, role) == []
    for role, right in sorted(declared(*SERVICES)):
        with without(admin, role, right):
            assert await missing(role, role) == [right]
    assert set(await missing("nobody", "quote")) == {right for _, right in declared("quote")}
    assert Right("Read", "group", "book.commit") in await missing("gateway", "commit")
    assert Right("DescribeConfigs", "topic", "book.events") in await missing("commit", "operator")
