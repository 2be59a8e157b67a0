"""The Dockerfile and docker-compose.yml, built and run by Compose, and used from the host."""

import json
import os
import subprocess
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import pytest
from testcontainers.core.docker_client import DockerClient

from cashout_local.stack import conda_prefix
from cashout_local.stack.service import CORE_SERVICES
from cashout_local.stack.signals import interrupt, on_stop_signal
from cashout_tools.commands.services import DEFAULT_PORTS
from tests.support import messages
from tests.support.checks import expect
from tests.support.client import Client
from tests.support.customer import Customer, answered
from tests.support.database import query
from tests.support.servers import COMPOSE_FILE
from tests.support.waiting import TIMEOUT_SECONDS

# The first test also waits for the images to be pulled and built.
pytestmark = pytest.mark.timeout(900)

PROJECT = "cashout-test"
KAFKA = "127.0.0.1:9092"
POSTGRES = "postgresql://cashout:cashout@127.0.0.1:5432/cashout"
GATEWAY = SimpleNamespace(url="http://127.0.0.1:8080")


def compose(*arguments):
    """Run Compose and return its output. The project is not yours, so your volumes are safe."""
    program = conda_prefix(["docker-compose"]) / "bin/docker-compose"
    options = ["--file", COMPOSE_FILE, "--env-file", os.devnull, "--project-name", PROJECT]
    done = subprocess.run(
        [program, *options, *arguments],
        env={name: value for name, value in os.environ.items() if name != "POSTGRES_PASSWORD"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode and arguments[0] == "up":
        print(compose("logs", "--tail=30"))
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def _project():
    with on_stop_signal(interrupt):
        compose("down", "--volumes")  # What a killed run left in Docker.
        try:
            compose("up", "--build", "--wait")
            yield
        finally:
            compose("down", "--volumes")


@contextmanager
def on_the_host():
    """A sportsbook on Kafka's published port, and its customer on the gateway's."""
    account_id = "a1"
    token = compose("exec", "gateway", "cashout", "token", account_id).strip()
    with (
        closing(Client(KAFKA, "cashout", partitions=4)) as sportsbook,
        httpx.Client(trust_env=False, timeout=TIMEOUT_SECONDS) as http,
    ):
        yield sportsbook, Customer(http, GATEWAY, sportsbook, account_id, token)


@pytest.mark.parametrize("name", CORE_SERVICES)
def test_a_service_is_ready_on_its_usual_port(name):
    address = f"http://127.0.0.1:{DEFAULT_PORTS[name]}"

    assert httpx.get(f"{address}/readyz", trust_env=False).status_code == 200
    assert compose("port", name, "8080").strip() == address.removeprefix("http://")


def test_a_service_is_not_root_and_has_nowhere_to_write():
    assert compose("exec", "commit", "id", "--user").strip() == "10001"
    assert compose("exec", "commit", "findmnt", "-no", "OPTIONS", "/").startswith("ro,")
    assert compose("exec", "commit", "find", "/tmp", "/var/tmp", "-writable") == ""


def test_every_volume_has_a_name_so_that_down_leaves_no_orphan():
    with closing(DockerClient().client) as docker:
        containers = map(docker.api.inspect_container, compose("ps", "--quiet").split())
        volumes = [mount["Name"] for container in containers for mount in container["Mounts"]]

    assert {volume.partition("_")[0] for volume in volumes} == {PROJECT}


@pytest.mark.parametrize("page", ["/", "/console"])
def test_the_image_has_the_pages(page):
    assert "<html" in httpx.get(GATEWAY.url + page, trust_env=False).text


@pytest.mark.parametrize("name", ["acls.sh", "alerts.yml", "grants.sql"])
def test_the_image_has_the_deployment_files(name):
    printed = compose("exec", "commit", "cashout", "print", name)

    assert printed == (COMPOSE_FILE.parent / "deploy" / name).read_text()


def test_a_bet_is_cashed_out_over_kafka():
    with on_the_host() as (sportsbook, _):
        bet = sportsbook.place()

        sportsbook.cash_out(bet)

        assert sportsbook.wallet(bet, through_version=2) == 19


def test_a_bet_is_cashed_out_through_the_gateway():
    with on_the_host() as (sportsbook, customer):
        bet = customer.place()

        answered(customer.take(customer.offer(bet)), status="committed")

        assert sportsbook.wallet(bet, through_version=2) == 19


def test_after_down_and_up_the_records_are_there_and_a_tap_is_not_paid_again():
    with on_the_host() as (sportsbook, customer):
        bet = customer.place()
        offer = customer.offer(bet, cashout_stake="5.00")
        paid = answered(customer.take(offer), status="committed", replayed=False)["cashout"]
        event = sportsbook.wait_for("events", bet_id=bet["bet_id"], type="cashout.committed")

    compose("stop")
    stopped = [json.loads(line) for line in compose("ps", "--all", "--format=json").splitlines()]
    compose("down")
    assert compose("ps", "--all", "--quiet") == ""
    compose("up", "--wait")

    # Java exits with 143 after an orderly stop. A container that had to be killed has 137.
    assert {each["Service"]: each["ExitCode"] for each in stopped if each["ExitCode"]} == {
        "kafka": 143
    }
    with on_the_host() as (sportsbook, customer):
        assert sportsbook.wait_for("events", event_id=event.body["event_id"]) == event
        answered(customer.take(offer), replayed=True, cashout=paid)
        again = sportsbook.ask(messages.cashout(offer, idempotency_key="k1"))
        expect(again, replayed=True, cashout=paid)

        sportsbook.publish(messages.market(bet["legs"][0]["market_id"]))
        sportsbook.cash_out(bet)
        amounts = [each["wallet_delta"] for each in sportsbook.events(bet, through_version=3)]
    assert amounts == ["0.00", "9.50", "9.50"]
    assert len(query(POSTGRES, "SELECT FROM ledger WHERE bet_id = $1", bet["bet_id"])) == 2
    compose("run", "--rm", "--no-deps", "migrate", "audit")
