"""The releases ignored `metadata`, and sent the wallet no `groups`."""

from tests.support import messages
from tests.support.checks import expect
from tests.support.deployment import deployed
from tests.support.releases import FIRST_RELEASE, TODAY
from tests.support.waiting import eventually


def test_what_a_release_stored_without_them_stays_as_it_was(servers, release, tmp_path):
    with deployed(servers, tmp_path, release) as deployment:
        client, wallet = deployment.client, deployment.wallet
        groups = None if release.name == FIRST_RELEASE else ["brand:north"]
        bet = messages.bet(groups=groups, metadata={"bonus": "welcome"})
        wallet.script(bet, *["crash"] * 1000)
        deployment.start(release, "commit", "notifier")
        expect(client.ask(bet), status="applied")
        client.ask(messages.settlement(bet, "won", "40.00"))
        event_id = client.events(bet, 2)[1]["event_id"]
        eventually(lambda: wallet.requests[event_id], "the release's first try")
        deployment.stop()

        deployment.cashout(TODAY, "migrate")
        wallet.script(bet)
        deployment.start(TODAY, "commit", "notifier")
        expect(client.ask(bet), status="applied", replayed=True, ignored_fields=["metadata"])
        expect(client.ask(bet | {"stake": "11.00"}), reason="bet_conflict")
        # The wallet fails a PUT whose body differs from the first one's.
        client.wait_for("transfers", type="transfer.confirmed", event_id=event_id)

        deployment.cashout(TODAY, "recover", "--republish", "--since", "2000-01-01T00:00:00Z")
        eventually(lambda: len(client.records("events", event_id=event_id)) > 1, "the copy")
        copy = client.records("events", event_id=event_id)[-1].body
        full_return = None if release.name == FIRST_RELEASE else "40.00"
        expect(copy, payout="40.00", full_return=full_return, groups=groups, metadata=None)
        deployment.cashout(TODAY, "audit")
