"""A receiver that rotates its secret, is overloaded or is gone. The notifier is this module's."""

import pytest
from standardwebhooks.webhooks import Webhook

from tests.support import messages
from tests.support.engine import running_engine
from tests.support.operator import operate, store_only, wait_given_up
from tests.support.waiting import eventually
from tests.support.webhooks import WebhookReceiver, new_secret

NEXT_SECRET = new_secret()


@pytest.fixture(scope="module")
def webhooks():
    with WebhookReceiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def engine(servers, webhooks, tmp_path_factory):
    with running_engine(
        servers,
        tmp_path_factory.mktemp("receivers"),
        ("commit", "notifier"),
        webhook_url=webhooks.url,
        webhook_secret=f"{NEXT_SECRET}, {webhooks.secret}",
        webhook_retry_seconds="0,0,0",
    ) as started:
        yield started


def register(client, webhooks, *answers):
    bet = messages.bet()
    webhooks.answer(bet, answers)
    client.send(bet)
    return bet


def delivery(engine, bet):
    """The bet's webhook, once it is stored. Claiming it for a try moves `next_try_at`."""
    statement = """
        SELECT state, tries, next_try_at = created_at AS unclaimed FROM deliveries WHERE bet_id = $1
    """
    return eventually(lambda: engine.query(statement, bet["bet_id"]), "a stored webhook")[0]


def test_each_secret_signs(client, webhooks):
    [call] = webhooks.calls(register(client, webhooks), 1)
    assert len(call.headers["webhook-signature"].split(" ")) == 2
    for secret in (webhooks.secret, NEXT_SECRET):
        assert Webhook(secret).verify(call.raw, call.headers) == call.event


@pytest.mark.parametrize(
    ("answer", "seconds"), [((429, {"Retry-After": "2"}), 2), (502, 1)], ids=["429", "502"]
)
def test_an_overloaded_receiver_gets_no_webhook_for_a_while(
    engine, client, webhooks, answer, seconds
):
    first = register(client, webhooks, answer)
    eventually(lambda: delivery(engine, first)["tries"], "the answer to be recorded")
    other = register(client, webhooks)

    refusal, retry = webhooks.calls(first, 2)
    [next_call] = webhooks.calls(other, 1)
    assert min(retry.at, next_call.at) - refusal.at >= seconds


def test_retry_after_postpones_the_next_try_whatever_the_status(engine, client, webhooks):
    postponed = register(client, webhooks, (503, {"Retry-After": "900"}))
    wait = """
        SELECT extract(epoch FROM next_try_at - created_at) AS seconds FROM deliveries
        WHERE bet_id = $1 AND tries = 1
    """
    [row] = eventually(lambda: engine.query(wait, postponed["bet_id"]), "the first try")
    assert 900 <= row["seconds"] < 1000
    webhooks.calls(register(client, webhooks), 1)


def test_after_a_410_webhooks_wait_for_a_redrive_or_another_url(engine, client, webhooks):
    gone = register(client, webhooks, 410, 410)
    wait_given_up(engine, gone)
    assert "webhooks stopped" in engine.replica("notifier").output()
    later = register(client, webhooks)
    delivery(engine, later)
    listed = operate(store_only(engine), "redrive", "webhooks", "--dry-run").stdout
    assert f"of bet {gone['bet_id']} (HTTP 410)" in listed

    [second] = engine.start("notifier")  # It is not ready until it has looked for due webhooks.
    assert delivery(engine, later) == {"state": "waiting", "tries": 0, "unclaimed": True}
    assert len(webhooks.calls(gone)) == 1
    second.stop()

    # A receiver that is still gone stops them again.
    assert "Queued 1 webhook." in operate(store_only(engine), "redrive", "webhooks").stdout
    webhooks.calls(later, 1)
    wait_given_up(engine, gone)
    with WebhookReceiver() as moved:
        [third] = engine.start("notifier", webhook_url=moved.url)
        moved.calls(register(client, moved), 1)
        third.stop()

    operate(store_only(engine), "redrive", "webhooks")
    assert [call.status for call in webhooks.calls(gone, 3)] == [410, 410, 200]
