"""`cashout_stack`, the fixture for users' tests."""

import os

import httpx
import pytest

from cashout_client.backend import Engine
from cashout_kafka.cluster import Cluster
from cashout_kafka.errors import MissingTopicError
from cashout_local.scratch import run_async, scratch_stack
from cashout_local.stack import StackError
from tests.support import messages
from tests.support.backend import new_offer, typed
from tests.support.database import query


@pytest.fixture
def cashout_settings():
    return {"CASHOUT_MARGIN": 0.1}


@pytest.fixture
def in_a_production_shell(servers, monkeypatch):
    """Set up before the stack, and checks what the stack has left."""
    monkeypatch.setenv("CASHOUT_WALLET_URL", "http://127.0.0.1:9/real-wallet")
    used = []
    yield used
    [settings] = used

    async def describe():
        async with Cluster(settings) as cluster:
            await cluster.layout("commands")

    assert os.environ["CASHOUT_WALLET_URL"].endswith("real-wallet")
    assert "CASHOUT_TOPIC_PREFIX" not in os.environ
    databases = "SELECT 1 FROM pg_database WHERE datname = $1"
    assert query(servers.database_url, databases, settings.topic_prefix) == []
    with pytest.raises(MissingTopicError):
        run_async(describe())


async def test_a_stack_has_the_tests_settings_and_not_the_shells_and_leaves_nothing(
    in_a_production_shell, cashout_stack
):
    assert "CASHOUT_WALLET_URL" not in os.environ
    async with Engine.from_env() as engine:
        in_a_production_shell.append(engine.settings)
        await engine.publish(market := typed(messages.market()))
        offer = await new_offer(engine, market.market_id)
        assert str(offer.amount) == "18.00"

        commit = cashout_stack.services["commit"]
        commit.kill()
        commit.start()
        assert (await engine.ask(typed(messages.bet()))).status == "applied"

    url = f"{cashout_stack.settings['CASHOUT_GATEWAY_URL']}/v1/bets/{offer.bet_id}"
    headers = {"Authorization": f"Bearer {cashout_stack.token(offer.account_id)}"}
    async with httpx.AsyncClient(trust_env=False) as http:
        assert (await http.get(url, headers=headers)).status_code == 200


def test_a_stack_refuses_to_run_on_topics_that_are_not_its_own(servers, tmp_path):
    with (
        pytest.raises(StackError, match="chooses its own CASHOUT_TOPIC_PREFIX"),
        scratch_stack(servers, tmp_path, {"CASHOUT_TOPIC_PREFIX": "cashout"}),
    ):
        pass
