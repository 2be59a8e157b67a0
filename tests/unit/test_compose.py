"""What running docker-compose.yml would not show. tests/containers runs it."""

from importlib import import_module

from cashout_local.stack.kafka_jars import KAFKA_VERSION
from cashout_local.stack.postgres import POSTGRES_SETTINGS, POSTGRES_VERSION
from cashout_local.stack.service import CORE_SERVICES
from tests.support.servers import compose_services

SERVICES = compose_services()


def test_every_variable_is_a_setting_of_some_service():
    known = {
        f"CASHOUT_{field.upper()}"
        for name in CORE_SERVICES
        for field in import_module(f"cashout_{name}.app").Settings.model_fields
    }

    for name in [*CORE_SERVICES, "migrate"]:
        assert set(SERVICES[name]["environment"]) <= known


def test_ports_are_open_to_localhost_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]

    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}


def test_the_servers_match_those_of_the_local_stack():
    assert SERVICES["kafka"]["image"] == f"apache/kafka:{KAFKA_VERSION}"
    assert SERVICES["postgres"]["image"] == f"postgres:{POSTGRES_VERSION}"
    assert SERVICES["postgres"]["command"][1:] == [
        f"--{name}={value}" for name, value in POSTGRES_SETTINGS.items()
    ]
