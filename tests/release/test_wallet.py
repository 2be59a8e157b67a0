"""Today's notifier pays on from where the first release's notifier had got to."""

from tests.support import messages
from tests.support.deployment import deployed
from tests.support.releases import TODAY, first_release_only
from tests.support.waiting import eventually


@first_release_only
def test_every_entry_since_the_wallet_was_switched_on_is_paid_once(servers, release, tmp_path):
    with deployed(servers, tmp_path, release) as deployment:
        client, wallet = deployment.client, deployment.wallet

        def win():
            bet = messages.bet()
            client.send_all([bet, messages.settlement(bet, "won", "40.00")])
            client.events(bet, 2)
            return bet

        def acknowledge_without_paying():
            """With no wallet URL, the release reads the event and stores no transfer."""
            deployment.start(release, "notifier", wallet_url="")
            bet = win()
            deployment.webhooks.calls(bet, 2)
            deployment.stop("notifier")
            return bet

        deployment.start(release, "commit")
        acknowledge_without_paying()  # The sportsbook's own consumer paid this one.
        deployment.start(release, "notifier")
        paid = win()
        client.wait_for("transfers", type="transfer.confirmed", bet_id=paid["bet_id"])
        deployment.stop("notifier")
        skipped = acknowledge_without_paying()
        unread = win()

        deployment.stop("commit")
        deployment.cashout(TODAY, "migrate")
        to_pay = deployment.query("SELECT bet_id FROM awaiting_transfer_view ORDER BY posted_at")
        assert to_pay == [{"bet_id": bet["bet_id"]} for bet in (skipped, unread)]
        deployment.start(TODAY, "commit")
        deployment.start(TODAY, "notifier")
        after_upgrade = win()

        owed = {bet["account_id"]: 40 for bet in (paid, skipped, unread, after_upgrade)}
        eventually(lambda: wallet.balances == owed, f"balances of {owed}")
        assert len(deployment.query("SELECT FROM transfers")) == 4
        assert [calls.count("PUT") for calls in wallet.calls.values()] == [1] * 4
