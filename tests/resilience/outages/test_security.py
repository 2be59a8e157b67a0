"""A broker that asks for SASL/SCRAM over TLS."""

from decimal import Decimal

import pytest

from tests.support.messages import new_id
from tests.support.waiting import eventually


def test_a_whole_cashout_runs_over_scram_and_tls(client, hooks):
    bet = client.place()
    client.cash_out(bet)
    assert client.wallet(bet, 2) == Decimal("19.00")
    assert "cashout.committed" in {call.event["type"] for call in hooks.calls(bet, 2)}


def test_migrate_creates_topics_over_scram_and_tls(engine, client, secure):
    prefix = new_id("secure")
    done = engine.run("migrate", topic_prefix=prefix, **secure)
    assert done.returncode == 0, done.stderr
    assert f"{prefix}.commands" in client.admin.list_topics(timeout=10).topics


@pytest.fixture
def mistakes(untrusted_ca_file):
    """Wrong settings, by what the message must say of them."""
    return {
        "refused the user or password": {"kafka_sasl_password": "not-the-password"},
        "certificate is not trusted": {"kafka_ssl_ca_file": untrusted_ca_file},
        "CASHOUT_KAFKA_SASL_MECHANISM": {"kafka_sasl_mechanism": "SCRAM-SHA-256"},
    }


def test_migrate_names_why_it_was_not_let_in(engine, secure, mistakes):
    for cause, mistake in mistakes.items():
        settings = secure | mistake
        done = engine.run("migrate", **settings)
        assert done.returncode == 2
        assert cause in done.stderr.splitlines()[-1]
        assert "Traceback" not in done.stderr
        assert settings["kafka_sasl_password"] not in done.stderr


def test_readiness_names_a_wrong_password(engine, secure):
    replica = engine.add("commit", **secure | {"kafka_sasl_password": "not-the-password"})
    try:
        replica.launch()
        cause = "refused the user or password"
        eventually(lambda: cause in replica.output(), "the cause in the log")
        eventually(lambda: cause in replica.problems()["commands"], "the cause in readiness")
        assert "not-the-password" not in replica.output()
    finally:
        replica.stop()
        engine.replicas["commit"].remove(replica)
