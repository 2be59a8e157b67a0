"""Version 0.1.0 stored `Idempotency-Key: "k1"` with its quotes, which are now removed."""

import httpx

from tests.support.customer import Customer, answered
from tests.support.deployment import deployed
from tests.support.releases import TODAY, first_release_only
from tests.support.waiting import eventually


@first_release_only
def test_a_quoted_key_replays_after_an_upgrade(servers, release, tmp_path):
    with (
        deployed(servers, tmp_path, release) as deployment,
        httpx.Client(trust_env=False, timeout=60) as http,
    ):
        token = deployment.cashout(release, "token", "a1").strip()

        def customer():
            return Customer(http, deployment.running["gateway"], deployment.client, "a1", token)

        def decided(offer):
            response = customer().take(offer, '"k1"')
            return response.status_code != 202 and response

        deployment.start(release, "quote", "commit", "gateway")
        stored, unread = (
            deployment.client.offer(customer().place(), cashout_stake="4.00") for _ in range(2)
        )
        paid = answered(eventually(lambda: decided(stored)), idempotency_key='"k1"')["cashout"]
        deployment.stop("commit")
        answered(customer().take(unread, '"k1"'), 202)  # It waits in Kafka, with its quotes.
        deployment.stop("gateway")
        deployment.stop("quote")
        deployment.cashout(TODAY, "migrate")
        deployment.start(TODAY, "quote")  # Commit pays nothing until quote has caught up.
        deployment.start(TODAY, "commit", "gateway")

        answered(eventually(lambda: decided(stored)), replayed=True, cashout=paid)
        answered(eventually(lambda: decided(unread)), status="committed", replayed=True)
        operations = "SELECT key, status FROM operation_view WHERE kind = 'cashout'"
        assert deployment.query(operations) == [{"key": '"k1"', "status": "committed"}] * 2
        assert deployment.query("SELECT amount_minor FROM ledger") == [{"amount_minor": 760}] * 2
