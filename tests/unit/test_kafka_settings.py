"""Kafka's security settings, and the rights that docs/kafka.md lists."""

import re

import pytest

from cashout_connection.settings import KafkaSettings, SettingsError
from cashout_contracts.topics import Topic
from cashout_kafka.rights import ROLES, rights_of
from tests.support.documented import ROOT

OAUTH = {"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"}
URL = {"sasl_token_url": "https://login.example/token"}
CLIENT = {"sasl_username": "engine", "sasl_password": "hunter2"}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (OAUTH | CLIENT, "either CASHOUT_KAFKA_SASL_TOKEN_URL or"),
        (OAUTH | CLIENT | URL | {"sasl_token_file": __file__}, "either"),
        (OAUTH | URL, "CASHOUT_KAFKA_SASL_USERNAME"),
        (CLIENT | URL | {"security_protocol": "SASL_SSL"}, "MECHANISM=OAUTHBEARER"),
        (URL | {"sasl_mechanism": "OAUTHBEARER"}, "SECURITY_PROTOCOL=SASL_SSL"),
        (OAUTH | CLIENT | {"sasl_token_url": "login.example"}, "SASL_TOKEN_URL:"),
        (OAUTH | CLIENT | URL | {"sasl_extensions": "hunter2"}, "SASL_EXTENSIONS: must be like"),
    ],
)
def test_oauth_settings_that_do_not_fit_together_are_named(monkeypatch, settings, named):
    for name, value in (settings | {"bootstrap": "kafka:9093"}).items():
        monkeypatch.setenv(f"CASHOUT_KAFKA_{name.upper()}", value)
    with pytest.raises(SettingsError, match=named) as refused:
        KafkaSettings.load()
    assert "hunter2" not in str(refused.value)


def test_the_page_lists_exactly_the_declared_rights():
    page = (ROOT / "docs/kafka.md").read_text("utf-8")
    rows = re.findall(r"^\| (\w+) \| ([\w, ]+) \| (topic|group|cluster) \| (.+) \|$", page, re.M)
    listed = {
        (role, operation, resource, name)
        for role, operations, resource, names in rows
        for operation in operations.split(", ")
        for name in (Topic if names == "all eleven" else re.findall("`(.+?)`", names))
    }
    settings = KafkaSettings(kafka_bootstrap="kafka:9093")
    assert listed == {
        (role, operation, resource, name.removeprefix("cashout."))
        for role in ROLES
        for operation, resource, name in rights_of(settings, role)
    }
