"""The sweep that finds decided bets with no settlement."""

import pytest
from prometheus_client import REGISTRY

from cashout_commit import unsettled
from tests.support import messages
from tests.support.messages import leg
from tests.support.plans import MeteredDatabase
from tests.support.waiting import eventually

WON, LOST = {"won": True}, {"won": False}


@pytest.fixture
async def own(new_engine, monkeypatch):
    monkeypatch.setattr(unsettled, "_PAUSE_PER_SECOND_OF_WORK", 0)
    engine = new_engine("quote", "commit")
    async with MeteredDatabase(engine.database_url) as database:
        yield engine, database, unsettled.UnsettledSweep(database)


async def measured(sweep):
    while await sweep.step():
        pass
    return [REGISTRY.get_sample_value(f"cashout_unsettled_{n}") for n in ("bets", "age_seconds")]


async def test_it_counts_each_live_bet_that_could_be_settled(own):
    engine, _, sweep = own
    client = engine.client
    won, lost, undecided, voided = (client.open_market() for _ in range(4))
    client.cash_out(client.place(won))
    client.ask(messages.settlement(client.place(won), "won", "40.00"))
    client.place(won, undecided)
    client.place(lost, undecided, system=[1])
    client.place(legs=[leg(lost, place=leg(undecided))], each_way=True)
    client.place(lost, undecided, each_way=True)
    client.place(undecided)
    client.place("no such market")
    assert await measured(sweep) == [0, 0]

    decided = [client.place(*each) for each in ([won], [lost, undecided], [voided], [won])]
    decided.append(client.place(legs=[leg("no such market", result=WON)]))
    client.cash_out(decided[3], cashout_stake="4.00")
    client.publish(messages.market(won, result=WON), messages.market(lost, result=LOST))
    client.publish(messages.market(voided, voids=[{"to": messages.timestamp()}]))
    assert (await measured(sweep))[0] == len(decided)
    [replica] = engine.start("commit")
    eventually(lambda: f"cashout_unsettled_bets {len(decided)}.0" in replica.get("/metrics")[1])

    for bet in decided:
        client.ask(messages.settlement(bet, "lost"))
    assert await measured(sweep) == [0, 0]


async def test_the_wait_runs_from_the_result_even_if_the_feed_repeats_it(own):
    engine, _, sweep = own
    market_id = engine.client.open_market()
    engine.client.place(market_id)
    engine.client.publish(messages.market(market_id, result=WON))
    engine.query("ALTER TABLE bet_events DISABLE TRIGGER USER")
    engine.query("UPDATE bet_events SET occurred_at = now() - interval '9 hours'")
    engine.query("UPDATE markets SET as_of = now() - interval '2 hours'")
    assert await measured(sweep) == [1, pytest.approx(7200, abs=600)]

    engine.client.publish(messages.market(market_id, result=WON))
    assert await measured(sweep) == [1, pytest.approx(7200, abs=600)]


async def test_a_pass_reads_only_its_own_pages_and_the_sweep_misses_no_bet(own, monkeypatch):
    engine, database, sweep = own
    monkeypatch.setattr(unsettled, "_PAGES_PER_PASS", 5)
    engine.client.place(engine.client.open_market(result=WON))
    engine.stop()
    copies = """
        INSERT INTO {0} SELECT copy.* FROM {0} AS model, generate_series(1, 2999) AS n,
            jsonb_populate_record(model, jsonb_build_object('{1}', md5(n::text))) AS copy
    """
    for table, key in (("bets", "bet_id"), ("markets", "market_id")):
        engine.query(copies.format(table, key))
    engine.query("ANALYZE")

    most_rows, goes_on = 0, True
    while goes_on:
        database.reads.clear()
        goes_on = await sweep.step()
        most_rows = max(most_rows, database.reads.total())
    assert REGISTRY.get_sample_value("cashout_unsettled_bets") == 3000
    assert most_rows < 500
