"""`cashout up` and `cashout down` as a person runs them."""

import os
import shlex
import signal
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import asyncpg
import httpx
import psutil
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from cashout_local.stack import Kafka, Postgres, pidfile, stop_stack
from cashout_local.stack.service import CORE_SERVICES

CASHOUT = [sys.executable, "-m", "cashout_tools"]


@pytest.fixture
def home(tmp_path):
    """The working directory of every command; a space in it tests the quoting."""
    home = tmp_path / "my project"
    home.mkdir(mode=0o700)
    yield home
    stop_stack(home / ".cashout")


def cashout(home, *arguments, **settings):
    return subprocess.run(
        [*CASHOUT, *arguments], cwd=home, env=os.environ | settings, capture_output=True, text=True
    )


@contextmanager
def foreground(home, *arguments, until):
    """Run `cashout up` until it prints a line that starts with `until`."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*CASHOUT, "up", *arguments], cwd=home, **output) as up:
        try:
            seen = []
            for line in up.stdout:
                seen.append(line)
                if line.startswith(until):
                    break
            else:
                pytest.fail("".join(seen))
            yield up
        finally:
            up.terminate()


def processes_in(directory):
    """Found by working directory, and so without trusting the stack's own records."""
    return [
        process
        for process in psutil.process_iter(["cwd", "name"])
        if (process.info["cwd"] or "").startswith(str(directory))
    ]


def stack_env(home):
    text = (home / ".cashout/stack.env").read_text()
    return dict(word.split("=", 1) for word in shlex.split(text))


async def sql(url, statement):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(statement)
    finally:
        await connection.close()


async def create_topic(bootstrap, replicas=1):
    admin = AIOKafkaAdminClient(bootstrap_servers=bootstrap)
    try:
        await admin.start()
        await admin.create_topics([NewTopic("notes", 1, replicas)])
    finally:
        await admin.close()


async def send(bootstrap, value):
    async with AIOKafkaProducer(bootstrap_servers=bootstrap, enable_idempotence=True) as producer:
        await producer.send_and_wait("notes", value)


async def receive(bootstrap, count):
    async with AIOKafkaConsumer(
        bootstrap_servers=bootstrap, auto_offset_reset="earliest"
    ) as consumer:
        consumer.assign([TopicPartition("notes", 0)])
        return [(await consumer.getone()).value for _ in range(count)]


async def test_a_detached_stack_serves_until_down_and_comes_back_with_its_data(home):
    elsewhere = {"CASHOUT_DATABASE_URL": "other", "CASHOUT_KAFKA_SECURITY_PROTOCOL": "SASL_SSL"}
    started = cashout(home, "up", "--detach", CASHOUT_MARGIN="0.07", **elsewhere)
    assert started.returncode == 0, started.stderr
    first = stack_env(home)
    database, bootstrap = first["CASHOUT_DATABASE_URL"], first["CASHOUT_KAFKA_BOOTSTRAP"]
    assert stat.S_IMODE((home / ".cashout/stack.env").stat().st_mode) == 0o600
    assert (home / ".cashout/.gitignore").read_text() == "*\n"
    assert first["CASHOUT_MARGIN"] == "0.07"
    assert urlsplit(database).password not in started.stdout + started.stderr

    urls = [word for word in started.stdout.split() if word.startswith("http://")]
    async with httpx.AsyncClient(trust_env=False) as client:
        statuses = [(await client.get(f"{url}/readyz")).status_code for url in urls]
    assert statuses == [200] * len(CORE_SERVICES)
    listening = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in processes_in(home)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {"127.0.0.1"}

    again = cashout(home, "up", "--detach")
    assert again.returncode == 2
    assert "already running" in again.stderr
    await sql(database, "CREATE TABLE notes AS SELECT 'kept' AS note")
    await create_topic(bootstrap)
    await send(bootstrap, b"kept")

    assert cashout(home, "down").stdout == "Stopped. The data is kept.\n"
    assert processes_in(home) == []

    # PostgreSQL finds its old port taken and moves; Kafka's is free, so it stays.
    with socket.create_server(("127.0.0.1", urlsplit(database).port)):
        assert cashout(home, "up", "--detach", "--infra-only").returncode == 0
    second = stack_env(home)
    assert second["CASHOUT_KAFKA_BOOTSTRAP"] == bootstrap
    assert second["CASHOUT_OFFER_KEYS"] == first["CASHOUT_OFFER_KEYS"]
    assert second["CASHOUT_DATABASE_URL"] != database
    assert await sql(second["CASHOUT_DATABASE_URL"], "SELECT note FROM notes") == "kept"
    assert await receive(bootstrap, 1) == [b"kept"]


@pytest.mark.parametrize("ending", ["ctrl-c", "down"])
def test_a_foreground_stack_ends_cleanly_and_leaves_no_process(home, ending):
    with foreground(home, "--infra-only", until="Cashout is up") as up:
        assert {"java", "postgres"} <= {each.info["name"] for each in processes_in(home)}
        assert "already running" in cashout(home, "up").stderr
        if ending == "down":
            assert cashout(home, "down").returncode == 0
        else:
            up.send_signal(signal.SIGINT)
        assert up.wait() == 0
        assert processes_in(home) == []


def test_sigterm_in_the_middle_of_a_start_leaves_no_process(home):
    with foreground(home, until="Starting Kafka") as up:
        assert pidfile.wait_until((home / ".cashout/run/kafka-1.pid").exists, 120)
        up.terminate()
        assert up.wait() != 0
        assert "Traceback" not in up.stdout.read()
        assert processes_in(home) == []


def test_a_failed_start_names_its_cause_and_leaves_no_process(home):
    result = cashout(home, "up", "--detach", CASHOUT_MARGIN="plenty")

    assert result.returncode == 2
    assert "CASHOUT_MARGIN" in result.stderr
    assert "Traceback" not in result.stderr
    assert processes_in(home) == []


def test_a_file_is_refused_as_the_directory(home):
    (home / "notes.txt").write_text("mine")

    result = cashout(home, "up", "--dir", "notes.txt")

    assert result.returncode == 2
    assert result.stderr.startswith("error: cannot use")
    assert (home / "notes.txt").read_text() == "mine"


def test_down_spares_a_stranger_who_was_given_an_old_pid(home):
    pid_file = home / ".cashout/run/quote.pid"
    pid_file.parent.mkdir(parents=True)
    pidfile.record(pid_file, os.getpid())
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        pid_file.write_text(pid_file.read_text().replace(str(os.getpid()), str(stranger.pid), 1))

        assert cashout(home, "down").stdout == "No stack is running in .cashout.\n"
        assert stranger.poll() is None


def test_down_leaves_another_programs_pid_file_alone(home):
    pid_file = home / "run/other.pid"
    pid_file.parent.mkdir()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        pid_file.write_text(f"{other.pid}\n")

        assert cashout(home, "down", "--dir", ".").returncode == 0
        assert other.poll() is None
        assert pid_file.exists()


async def test_postgres_is_unprivileged_wants_its_password_and_survives_a_crash(home):
    with Postgres(home) as postgres:
        assert psutil.Process(postgres.pid).uids().effective != 0
        assert await sql(postgres.url, "SHOW fsync") == "on"
        with pytest.raises(asyncpg.InvalidPasswordError):
            await sql(f"postgresql://cashout:wrong@{postgres.address}/cashout", "SELECT 1")
        await sql(postgres.url, "CREATE TABLE notes AS SELECT 'kept' AS note")

        postgres.kill()
        assert processes_in(home) == []
        postgres.start()

        assert "automatic recovery" in postgres.output()
        assert await sql(postgres.url, "SELECT note FROM notes") == "kept"


async def test_three_kafka_nodes_keep_a_record_when_one_is_killed(home):
    with Kafka(home, nodes=3) as kafka:
        await create_topic(kafka.bootstrap, replicas=3)
        await send(kafka.bootstrap, b"before")

        kafka.nodes[0].kill()
        await send(kafka.bootstrap, b"during")
        kafka.nodes[0].start()

        assert await receive(f"127.0.0.1:{kafka.nodes[0].port}", 2) == [b"before", b"during"]
    assert processes_in(home) == []
