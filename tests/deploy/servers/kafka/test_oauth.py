"""Signing in to the broker with SASL/OAUTHBEARER."""

import asyncio
import time
from datetime import UTC, datetime
from decimal import Decimal

import psutil
import pytest

from cashout_connection.settings import KafkaSettings
from cashout_kafka.admin import create_topics
from cashout_kafka.cluster import Cluster
from cashout_kafka.errors import KafkaDownError
from cashout_kafka.options import client_options
from tests.deploy.servers.kafka.issuer import CLIENT_ID, CLIENT_SECRET, signed_token, token_endpoint
from tests.support import messages
from tests.support.backend import backend, typed
from tests.support.messages import new_id
from tests.support.waiting import eventually, eventually_async, until_past

LIFETIME_SECONDS = 5


@pytest.fixture
def oauth(user):
    return lambda **settings: {
        **user("nobody"),
        "kafka_sasl_mechanism": "oauthbearer",
        "kafka_sasl_username": CLIENT_ID,
        "kafka_sasl_password": CLIENT_SECRET,
        **settings,
    }


async def sign_in(settings):
    async with Cluster(KafkaSettings(**settings)) as cluster:
        assert await cluster.topic_operations("any")


async def why_refused(settings):
    def connections():
        port = int(settings["kafka_bootstrap"].rpartition(":")[2])
        return {c.laddr for c in psutil.Process().net_connections() if c.raddr[1:] == (port,)}

    before = connections()
    with pytest.raises(KafkaDownError) as refused:
        await create_topics(KafkaSettings(**settings))
    # Closing a TLS connection takes a round trip, and the test's event loop must outlast it.
    await eventually_async(lambda: connections() <= before, "the refused connections to close")
    assert "s3cret" not in str(refused.value)
    return str(refused.value)


def test_services_name_a_failing_endpoint_and_then_pay_across_several_tokens(new_engine, oauth):
    with token_endpoint(LIFETIME_SECONDS) as endpoint:
        engine = new_engine()
        settings = oauth(kafka_sasl_token_url=endpoint.url, log_level="debug")
        endpoint.answer = 503, "Down for maintenance"
        quote, commit = (engine.add(service, **settings) for service in ("quote", "commit"))
        for replica in (quote, commit):
            replica.launch()
        cause = "no token from CASHOUT_KAFKA_SASL_TOKEN_URL: it answered HTTP 503"
        eventually(lambda: cause in commit.output(), "the cause in the log", timeout=90)
        eventually(lambda: cause in commit.problems()["commands"], "the cause in readiness")

        endpoint.answer = None
        for replica in (quote, commit):
            replica.wait_ready()
        until_past(datetime.fromtimestamp(endpoint.last_expiry, UTC).isoformat())
        bet = engine.client.place()
        engine.client.cash_out(bet)
        assert engine.client.wallet(bet, 2) == Decimal("19.00")
        assert "s3cret" not in commit.output()
        assert "eyJ" not in commit.output()


async def test_the_backend_client_is_answered_across_several_tokens(new_engine, oauth):
    engine = new_engine("commit")
    with token_endpoint(LIFETIME_SECONDS) as endpoint:
        async with backend(engine, **oauth(kafka_sasl_token_url=endpoint.url)) as connection:
            first_expiry = endpoint.last_expiry

            async def answers_after_the_expiry():
                asked_at = time.time()
                assert (await connection.ask(typed(messages.bet()))).status == "applied"
                return asked_at > first_expiry

            await eventually_async(answers_after_the_expiry)


async def test_a_connection_outlives_its_first_token_and_no_request_fails(oauth):
    with token_endpoint(LIFETIME_SECONDS) as endpoint:
        settings = KafkaSettings(**oauth(kafka_sasl_token_url=endpoint.url))
        async with Cluster(settings) as cluster:
            assert await cluster.topic_operations("any")
            first_expiry = endpoint.last_expiry

            async def answers_after_the_expiry():
                asked_at = time.time()
                assert await cluster.topic_operations("any")
                return asked_at > first_expiry

            await eventually_async(answers_after_the_expiry)
        assert len(endpoint.forms) > 1


async def test_clients_share_a_token_and_keep_it_while_the_endpoint_fails(oauth):
    with token_endpoint(LIFETIME_SECONDS) as endpoint:
        settings = KafkaSettings(
            **oauth(kafka_sasl_token_url=endpoint.url, kafka_sasl_scope="kafka read")
        )

        def token():
            return client_options(settings)["sasl_oauth_token_provider"].token()

        [first] = set(await asyncio.gather(token(), token(), token()))
        assert endpoint.forms == [{"grant_type": "client_credentials", "scope": "kafka read"}]

        async def has_asked_again():
            assert await token() == first
            return len(endpoint.forms) > 1

        async def has_a_new_token():
            return await token() != first

        endpoint.answer = 500, ""
        await eventually_async(has_asked_again)
        endpoint.answer = None
        await eventually_async(has_a_new_token)


async def test_a_token_file_is_read_again_at_each_sign_in(oauth, tmp_path):
    file = tmp_path / "token"
    file.write_text(signed_token(audience="another service"))
    settings = oauth(
        kafka_sasl_token_file=file,
        kafka_sasl_username=None,
        kafka_sasl_password=None,
        kafka_sasl_extensions="logicalCluster=lkc-1, identityPoolId=pool-1",
    )
    same_process = KafkaSettings(**settings, topic_prefix=new_id("oauth"))
    source = client_options(same_process)["sasl_oauth_token_provider"]
    assert source.extensions() == {"logicalCluster": "lkc-1", "identityPoolId": "pool-1"}
    with pytest.raises(KafkaDownError, match="it refused the token"):
        await create_topics(same_process)
    file.write_text(f"{signed_token()}\r\n")
    assert await create_topics(same_process)
    file.write_text("")
    assert "CASHOUT_KAFKA_SASL_TOKEN_FILE must hold a token" in await why_refused(settings)


async def test_each_way_that_the_endpoint_fails_is_named(oauth):
    with token_endpoint() as endpoint:
        settings = oauth(kafka_sasl_token_url=endpoint.url)
        wrong_secret = settings | {"kafka_sasl_password": "s3cret-of-old"}
        assert "HTTP 401 with invalid_client" in await why_refused(wrong_secret)
        endpoint.answer = 200, "<html>Sign in</html>"
        assert "HTTP 200 with no usable token" in await why_refused(settings)
        endpoint.shutdown()
        assert "CASHOUT_KAFKA_SASL_TOKEN_URL: no answer in 5 s" in await why_refused(settings)
    assert "CASHOUT_KAFKA_SASL_TOKEN_URL: it cannot be reached" in await why_refused(settings)


async def test_the_endpoint_may_have_a_private_authority(oauth, authority, monkeypatch):
    with token_endpoint(certificate_file=authority.server_file) as endpoint:
        settings = oauth(kafka_sasl_token_url=endpoint.url)
        assert "TOKEN_URL: its certificate is not trusted" in await why_refused(settings)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.ca_file))
        await sign_in(settings)
