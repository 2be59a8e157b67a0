"""Each kind of change that makes an order fillable is noticed, and nothing else starts a search."""

from datetime import timedelta

import pytest
from sqlalchemy import text

from cashout_commit.orders.changes import ChangeReader
from cashout_commit.rules.timers import MAX_EXTRA_STEPS
from cashout_pricing.terms import Terms
from cashout_store.database import Database
from tests.support import messages
from tests.support.engine import running_engine
from tests.support.messages import heartbeat, market, new_id, order, policy, timestamp
from tests.support.waiting import eventually

HOLD_SECONDS = 3
_TRIGGER = text("INSERT INTO order_triggers VALUES (:bet_id, 'market', 'home', 0)")


@pytest.fixture(scope="module")
def engine(servers, tmp_path_factory):
    directory = tmp_path_factory.mktemp("search")
    with running_engine(servers, directory, jump_hold_seconds=HOLD_SECONDS) as own:
        yield own


@pytest.fixture
def state(engine):
    statement = "SELECT state FROM orders WHERE order_id = $1"
    return lambda placed: engine.query(statement, placed["order_id"])[0]["state"]


@pytest.fixture
def waiting(client, state):
    """Places an order that the price of 2.00 meets, and returns once the search has passed it."""

    def place(bet):
        placed, market_id = order(bet, ("10.00", "19.00")), client.open_market("3.00")
        other = order(client.place(market_id), ("10.00", "19.00"))
        client.ask(placed), client.ask(other)
        client.publish(market(market_id))
        eventually(lambda: state(other) == "filled")
        assert state(placed) == "working"
        return lambda: eventually(lambda: state(placed) == "filled", "the order to fill")

    return place


@pytest.mark.parametrize("scope", ["bet", "account", "market", "group"])
def test_a_control_is_lifted(client, waiting, scope):
    market_id, group = client.open_market(), new_id("group")
    bet = client.place(market_id, groups=[group])
    id_ = (bet | {"market_id": market_id, "group_id": group})[f"{scope}_id"]
    client.switch(scope, id_, enabled=False)
    fills = waiting(bet)
    client.switch(scope, id_, enabled=True)
    assert fills()


def test_a_control_is_lifted_from_the_market_of_a_decided_leg(client, waiting):
    decided = new_id("market")
    won = messages.leg(decided, "1.00", result={"won": True})
    bet = client.place(legs=[won, messages.leg(client.open_market())])
    client.switch("market", decided, enabled=False)
    fills = waiting(bet)
    client.switch("market", decided, enabled=True)
    assert fills()


def test_a_control_expires(client, waiting):
    bet = client.place()
    client.switch("bet", bet["bet_id"], enabled=False, sequence=1)
    fills = waiting(bet)
    client.switch("bet", bet["bet_id"], enabled=False, sequence=3, expires_at=timestamp(2))
    client.switch("bet", bet["bet_id"], enabled=True, sequence=2)
    assert fills()


def test_a_policy_is_removed(client, waiting):
    bet = client.place()
    client.set_policies(policy("account", bet["account_id"], margin="0.5"))
    fills = waiting(bet)
    client.set_policies(policy("account", bet["account_id"]))
    assert fills()


def test_a_stale_price_is_sent_again(client, waiting):
    market_id = client.open_market(as_of=timestamp(-700))
    fills = waiting(client.place(market_id))
    client.publish(market(market_id))
    assert fills()


def test_a_price_stays_at_its_level_for_the_whole_hold(client, waiting):
    market_id = client.open_market("90.00")
    fills = waiting(client.place(market_id))
    client.publish(market(market_id))
    assert fills()


@pytest.mark.parametrize("fields", [{"status": "down"}, {"as_of": timestamp(-60)}])
def test_a_source_comes_back(client, waiting, fields):
    source = new_id("source")

    def send(beat):
        for partition in (0, 1):
            client.publish(beat, key=f"source:{source}", partition=partition)

    market_id = client.open_market(source=source, as_of=timestamp(-60))
    send(heartbeat(source, **fields))
    fills = waiting(client.place(market_id))
    send(heartbeat(source))
    assert fills()


def test_steps_that_do_not_fit_one_batch_fill_with_no_further_change(engine, client):
    market_id, steps = client.open_market("3.00"), [("1.00", "1.90")] * 10
    bets = [messages.bet(market_id) for _ in range(MAX_EXTRA_STEPS // 9 + 5)]
    for sent in client.send_all([*bets, *(order(bet, *steps) for bet in bets)]):
        client.answer(sent)
    # A replica that has had no commands lately takes all the bets in one batch.
    engine.replica("commit").stop()
    engine.replica("commit").start()
    client.publish(market(market_id))
    filled = "SELECT FROM orders WHERE bet_id = ANY($1) AND state = 'filled'"
    assert eventually(lambda: len(engine.query(filled, [b["bet_id"] for b in bets])) == len(bets))


@pytest.fixture
async def database(engine):
    async with Database(engine.database_url) as opened:
        yield opened


@pytest.fixture
async def look(database):
    reader = ChangeReader(Terms(max_intake_lag=timedelta(days=1), max_source_silence=timedelta(0)))

    async def read():
        async with database.transaction() as connection:
            return await reader.read(connection)

    assert (await read()).must_sweep
    return read


async def test_a_repeated_price_is_no_change(client, waiting, look):
    market_id = client.open_market("3.00")
    waiting(client.place(market_id))
    await look()
    client.publish(market(market_id, "3.00"))
    changes = await look()
    assert (changes.must_sweep, market_id in changes.market_ids) == (False, False)
    client.publish(market(market_id, "2.90"))
    assert market_id in (await look()).market_ids
    assert market_id not in (await look()).market_ids


async def test_an_order_that_commits_after_a_later_one_is_seen_once(database, look):
    async with database.transaction() as slow:
        await slow.execute(_TRIGGER, {"bet_id": "slow"})
        async with database.transaction() as quick:
            await quick.execute(_TRIGGER, {"bet_id": "quick"})
        assert (await look()).bet_ids == {"quick"}
    assert (await look()).bet_ids == {"slow"}
    assert (await look()).bet_ids == set()
