"""Each pod's command, variables and probes, against the real services as local processes."""

import re
import secrets
import shutil
from importlib import import_module

import certifi
import pytest
import yaml

from cashout_feed.common.settings import Settings as FeedSettings
from cashout_local.stack import migrate
from cashout_local.stack.service import CORE_SERVICES
from cashout_runtime.service import _EXIT_SECONDS
from tests.deploy.chart.manifests import (
    EVERY_OPTION,
    MINIMAL,
    container,
    environment,
    of_kind,
    pods,
)
from tests.support.documented import ROOT
from tests.support.engine import running_engine
from tests.support.operator import parse_arguments
from tests.support.waiting import eventually

KEYS = {"offer-keys": secrets.token_hex(32), "jwt-key": secrets.token_hex(32)}


@pytest.fixture(scope="module")
def engine(servers, tmp_path_factory):
    """A database and topics, with no service yet."""
    with running_engine(servers, tmp_path_factory.mktemp("engine"), ()) as empty:
        yield empty


@pytest.fixture(scope="module")
def manifests(helm, engine):
    names = ("CASHOUT_KAFKA_BOOTSTRAP", "CASHOUT_TOPIC_PREFIX")
    local = {"env": {name: engine.settings[name] for name in names}}
    return helm.render(MINIMAL, local, {"keda": {"enabled": True}, "prometheus": {"scrape": True}})


@pytest.fixture(scope="module")
def replicas(manifests, engine):
    """The migration and then each service, with no settings but those of its pod."""
    stored = {"cashout": KEYS | {"database-url": engine.database_url}}
    variables = {name: environment(pod, stored) for name, pod in pods(manifests).items()}
    migrate(variables["migrate"])
    started = {name: engine.add(name) for name in CORE_SERVICES}
    for name, replica in started.items():
        replica.settings = variables[name]
        replica.launch()
    for replica in started.values():
        replica.wait_ready()
    return started


def test_the_migration_runs_the_real_command(manifests):
    arguments = container(pods(manifests)["migrate"])["args"]

    assert arguments[0] == "migrate"
    assert parse_arguments(arguments) == {}


@pytest.mark.parametrize("name", CORE_SERVICES)
def test_a_service_answers_its_probes_and_scrapes_on_its_port(manifests, replicas, name):
    spec = container(pods(manifests)[name])
    options = parse_arguments(spec["args"])
    ports = {port["name"]: port["containerPort"] for port in spec["ports"]}
    probes = [spec[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
    scrapes = of_kind(manifests, "PodMonitor")["book"]["spec"]["podMetricsEndpoints"]

    assert (options["name"], options["host"]) == (name, "0.0.0.0")
    assert [probe["path"] for probe in probes] == ["/healthz", "/healthz", "/readyz"]
    for target in [*probes, *scrapes]:
        assert ports[target["port"]] == options["port"]
        eventually(lambda path=target["path"]: replicas[name].get(path)[0] == 200, target["path"])


@pytest.mark.parametrize("name", CORE_SERVICES)
def test_a_service_has_time_to_exit_by_itself(manifests, name):
    pod = pods(manifests)[name]
    lifecycle = container(pod).get("lifecycle")
    pause_seconds = lifecycle["preStop"]["sleep"]["seconds"] if lifecycle else 0

    assert pod["spec"]["terminationGracePeriodSeconds"] > pause_seconds + _EXIT_SECONDS


def test_the_feed_runs_only_if_asked_for_and_finds_its_settings(helm, manifests, monkeypatch):
    token = {"secret": "cashout", "key": "uof-token"}
    values = {"feed": {"replicas": 2, "env": {"CASHOUT_FEED": "uof", "CASHOUT_UOF_TOKEN": token}}}
    pod = pods(helm.render(MINIMAL, values))["feed"]
    stored = {"cashout": KEYS | {"database-url": "postgresql://db/cashout", "uof-token": "t"}}
    for variable, value in environment(pod, stored).items():
        monkeypatch.setenv(variable, value)

    assert "feed" not in pods(manifests)
    assert parse_arguments(container(pod)["args"])["name"] == "feed"
    assert FeedSettings.load().uof_token.get_secret_value() == "t"


def test_keda_watches_groups_that_read_those_topics(manifests, engine, replicas):
    def topics_read_by(group):
        described = engine.client.admin.describe_consumer_groups([group])[group].result()
        assignments = [member.assignment for member in described.members]
        return {each.topic for assigned in assignments for each in assigned.topic_partitions}

    triggers = [
        trigger["metadata"]
        for scaled in of_kind(manifests, "ScaledObject").values()
        for trigger in scaled["spec"]["triggers"]
    ]

    assert len(triggers) == 4
    for trigger in triggers:
        group = trigger["consumerGroup"]
        assert trigger["bootstrapServers"] == engine.settings["CASHOUT_KAFKA_BOOTSTRAP"]
        assert eventually(lambda group=group: topics_read_by(group), group) == {trigger["topic"]}


def test_the_absence_alert_knows_each_service_by_a_metric_that_only_it_serves(replicas):
    rules = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"][0]["rules"]
    [rule] = [rule for rule in rules if rule["alert"] == "CashoutServiceAbsent"]
    watched = re.findall(r'absent\((\w+)\), "service", "(\w+)"', rule["expr"])
    pages = {name: replica.get("/metrics")[1] for name, replica in replicas.items()}

    assert {service for _, service in watched} == set(CORE_SERVICES)
    for metric, service in watched:
        assert [name for name, page in pages.items() if f"\n{metric} " in page] == [service]


@pytest.mark.parametrize(("name", "user"), [("quote", "cashout"), ("commit", "cashout-commit")])
def test_a_service_finds_its_own_role_and_the_mounted_authority(
    helm, name, user, tmp_path, monkeypatch
):
    pod = pods(helm.render(*EVERY_OPTION))[name]
    [volume] = [each for each in pod["spec"]["volumes"] if "secret" in each]
    [mount] = [each for each in container(pod)["volumeMounts"] if each["name"] == volume["name"]]
    shutil.copy(certifi.where(), tmp_path / "ca.crt")
    stored = {
        role: KEYS | {"database-url": f"postgresql://{role}@db/cashout", "kafka-password": role}
        for role in ("cashout", "cashout-commit")
    }
    for variable, value in environment(pod, stored).items():
        monkeypatch.setenv(variable, value.replace(mount["mountPath"], str(tmp_path)))

    settings = import_module(f"cashout_{name}.app").Settings.load()

    assert volume["secret"]["secretName"] == "kafka-authority"
    assert settings.kafka_ssl_ca_file == tmp_path / "ca.crt"
    assert settings.database_url.get_secret_value() == f"postgresql://{user}@db/cashout"
    assert settings.kafka_sasl_username == settings.kafka_sasl_password.get_secret_value() == user
