"""The feed's search for the markets that have open bets."""

from cashout_feed.common.store import FeedStore
from cashout_local.scratch import run_async
from cashout_store.database import Database
from tests.support import messages


def test_a_market_has_an_open_bet_only_while_stake_is_left_to_cash_out(engine, client):
    names = ("win", "place", "part cashed", "cashed", "settled", "not eligible", "no bet")
    ids = {name: client.open_market() for name in names}
    leg = messages.leg(ids["win"], place=messages.leg(ids["place"]))
    client.place(ids["win"], legs=[leg], each_way=True)
    client.cash_out(client.place(ids["part cashed"]), cashout_stake="4.00")
    client.cash_out(client.place(ids["cashed"]))
    client.ask(messages.settlement(client.place(ids["settled"]), "lost"))
    client.place(ids["not eligible"], eligible=False)

    async def search():
        async with Database(engine.settings["CASHOUT_DATABASE_URL"]) as database:
            return await FeedStore(database, "uof").with_open_bets(ids.values())

    assert run_async(search()) == [ids[name] for name in names[:3]]
