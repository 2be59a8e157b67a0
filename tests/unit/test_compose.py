"""docker-compose.yml, as Compose reads it, against the real command, settings and broker.

None of this needs a Docker engine, and none of it builds or runs an image.
"""

import json
import os
import subprocess
from importlib import import_module

import jwt
import pytest

from cashout_local.stack import conda_prefix
from cashout_local.stack.kafka_jars import KAFKA_VERSION, java_command
from cashout_local.stack.postgres import POSTGRES_SETTINGS, POSTGRES_VERSION
from cashout_local.stack.process import run
from cashout_local.stack.service import CORE_SERVICES
from cashout_tools.commands.services import DEFAULT_PORTS
from tests.support.operator import operate, parse_arguments
from tests.support.servers import COMPOSE_FILE


@pytest.fixture(scope="module")
def services():
    compose = conda_prefix(["docker-compose"]) / "bin/docker-compose"
    command = [compose, "--file", COMPOSE_FILE, "--env-file", os.devnull, "config", "--format=json"]
    return json.loads(subprocess.check_output(command, env={"PATH": os.defpath}))["services"]


def use_environment(service, monkeypatch):
    for name in [name for name in os.environ if name.startswith("CASHOUT_")]:
        monkeypatch.delenv(name)
    for name, value in service["environment"].items():
        if value is not None:
            monkeypatch.setenv(name, value)


@pytest.mark.parametrize("name", CORE_SERVICES)
def test_a_service_is_probed_and_published_on_the_port_it_serves(services, name):
    service = services[name]
    options = parse_arguments(service["command"])

    assert (options["name"], options["host"]) == (name, "0.0.0.0")
    assert f":{options['port']}/readyz" in service["healthcheck"]["test"][-1]
    assert [(int(port["published"]), port["target"]) for port in service["ports"]] == [
        (DEFAULT_PORTS[name], options["port"])
    ]
    assert service["depends_on"]["migrate"]["condition"] == "service_completed_successfully"


@pytest.mark.parametrize("name", CORE_SERVICES)
def test_a_service_accepts_its_environment(services, name, monkeypatch):
    use_environment(services[name], monkeypatch)

    settings = import_module(f"cashout_{name}.app").Settings.load()

    [bootstrap] = settings.kafka_bootstrap
    listeners = services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"INSIDE://{bootstrap}" in listeners.split(",")


def test_a_token_made_in_the_gateways_container_is_signed_with_its_key(services):
    environment = services["gateway"]["environment"]

    token = operate(environment, "token", "a1").stdout.strip()

    assert jwt.decode(token, environment["CASHOUT_JWT_KEY"], ["HS256"])["sub"] == "a1"


def test_every_variable_is_a_setting_of_some_service(services):
    known = {
        f"CASHOUT_{field.upper()}"
        for name in CORE_SERVICES
        for field in import_module(f"cashout_{name}.app").Settings.model_fields
    }

    for name in [*CORE_SERVICES, "migrate"]:
        assert set(services[name]["environment"]) <= known


def test_the_migration_waits_for_both_servers_and_has_their_password(services, monkeypatch):
    migrate = services["migrate"]
    use_environment(migrate, monkeypatch)

    settings = import_module("cashout_runtime.settings").Settings.load()

    assert migrate["command"] == ["migrate"]
    assert parse_arguments(migrate["command"]) == {}
    for server in ("kafka", "postgres"):
        assert migrate["depends_on"][server]["condition"] == "service_healthy"
    login = "{POSTGRES_USER}:{POSTGRES_PASSWORD}".format(**services["postgres"]["environment"])
    assert f"//{login}@postgres:5432/" in settings.database_url.get_secret_value()


def test_ports_are_open_to_localhost_only(services):
    addresses = {port["host_ip"] for each in services.values() for port in each.get("ports", [])}

    assert addresses == {"127.0.0.1"}


def test_the_servers_match_those_of_the_local_stack(services):
    assert services["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"
    assert services["postgres"]["image"] == f"postgres:{POSTGRES_VERSION}"
    assert services["postgres"]["command"][1:] == [
        f"--{name}={value}" for name, value in POSTGRES_SETTINGS.items()
    ]


def test_kafka_accepts_its_configuration_and_writes_to_its_volume(services, tmp_path):
    kafka = services["kafka"]
    properties = {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in kafka["environment"].items()
    }
    assert [volume["target"] for volume in kafka["volumes"]] == [properties["log.dirs"]]
    lines = (f"{name}={value}" for name, value in (properties | {"log.dirs": "data"}).items())
    (tmp_path / "server.properties").write_text("\n".join(lines))

    # Formatting validates the whole configuration, and opens no port.
    formatter = ["kafka.tools.StorageTool", "format", "-c", "server.properties", "-t", "test" * 5]
    run("formatting", [*java_command(), *formatter], cwd=tmp_path)

    assert (tmp_path / "data/meta.properties").exists()
