"""One account's many orders that are met keep no other account's order waiting."""

from tests.support import messages
from tests.support.messages import market, order
from tests.support.waiting import eventually

CROWD, BATCH_SIZE = 1500, 10


def test_a_late_order_overtakes_a_crowd_that_is_being_filled(new_engine):
    engine = new_engine("quote", "commit", batch_size=BATCH_SIZE)
    client = engine.client
    hot, other = client.open_market("3.00"), client.open_market("3.00")
    late = messages.bet(other)
    bets = [*(messages.bet(hot, account_id="whale") for _ in range(CROWD)), late]
    for sent in client.send_all([*bets, *(order(bet, ("10.00", "19.00")) for bet in bets)]):
        client.answer(sent)

    def count(rows, *arguments):
        return engine.query(f"SELECT count(*) FROM {rows}", *arguments)[0]["count"]

    client.publish(market(hot))
    eventually(lambda: count("ledger") > CROWD / 3, timeout=120)
    client.publish(market(other))
    assert count("ready_timers") < CROWD / 6  # The late order's timer goes behind these.
    eventually(lambda: count("ledger") == CROWD + 1, timeout=120)
    paid_later = "ledger WHERE posted_at > (SELECT posted_at FROM ledger WHERE bet_id = $1)"
    assert count(paid_later, late["bet_id"]) > 0
