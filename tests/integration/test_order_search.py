"""Each kind of change that makes an order fillable is noticed, and nothing else starts a search."""

from datetime import timedelta
from decimal import Decimal
from importlib import import_module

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


@pytest.mark.parametrize("last", [0, 1, 2])
def test_a_treble_fills_whichever_leg_moves_last(client, state, last):
    markets = [client.open_market("2.50") for _ in range(3)]
    placed = order(client.place(*markets), ("10.00", "68.00"))  # 68.59 once every leg is at 2.00.
    client.ask(placed)
    for market_id in markets[last + 1 :] + markets[: last + 1]:
        assert state(placed) == "working"
        single = order(client.place(market_id), ("10.00", "19.00"))
        client.ask(single)
        client.publish(market(market_id))
        eventually(lambda single=single: state(single) == "filled")
    assert eventually(lambda: state(placed) == "filled")


def test_a_price_that_changed_while_no_order_watched_it_is_read_again(client, waiting, state):
    quiet, moving = client.open_market("2.50"), client.open_market("2.50")
    first = order(client.place(quiet), ("10.00", "19.00"))
    client.ask(first)
    waiting(client.place(new_id("unknown")))
    client.ask(messages.cancellation(first))
    client.publish(market(quiet))
    waiting(client.place(new_id("unknown")))
    placed = order(client.place(quiet, moving), ("10.00", "36.00"))
    client.ask(placed)
    waiting(client.place(new_id("unknown")))
    client.publish(market(moving))
    assert eventually(lambda: state(placed) == "filled")


def test_a_lost_leg_ends_an_order_that_no_price_was_near(client, state):
    markets = [client.open_market() for _ in range(3)]
    client.ask(placed := order(client.place(*markets), ("10.00", "600.00")))
    client.publish(market(markets[1], result={"won": False}))
    assert eventually(lambda: state(placed) == "canceled")


def test_the_migration_names_the_same_other_legs_as_a_new_trigger(engine, client):
    legs = [messages.leg(client.open_market()) for _ in range(3)]
    decided = [legs[0] | {"result": {"won": True}}, *legs[1:]]
    bets = [client.place(legs=each) for each in (legs[:1], legs, decided)]
    bets.append(client.place(legs=legs, system=[2]))
    for bet in bets:
        client.ask(order(bet, ("10.00", "150.00" if len(bet["legs"]) > 1 else "39.00")))
    ours, bet_ids = "WHERE bet_id = ANY($1)", [bet["bet_id"] for bet in bets]
    added = "CAST(other_legs AS jsonb), account_id, leg_count"
    read = f"SELECT {added} FROM order_triggers {ours} ORDER BY id"
    written = engine.query(read, bet_ids)
    assert len(written) == 10

    columns = "(other_legs, account_id, leg_count)"
    engine.query(f"UPDATE order_triggers SET {columns} = ('{{}}', '', 0) {ours}", bet_ids)
    engine.query(import_module("cashout_store.migrations.versions.0018_order_search").FILL_IN)
    assert engine.query(read, bet_ids) == written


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
        assert [each.bet_id for each in (await look()).new_triggers] == ["quick"]
    assert [each.bet_id for each in (await look()).new_triggers] == ["slow"]
    assert (await look()).new_triggers == []


def _builder_on(client, part_id):
    return client.open_market(depends_on=[{"market_id": part_id, "selection_id": "home"}])


@pytest.mark.parametrize("by_control", [False, True])
def test_a_builders_part_comes_back(client, waiting, by_control):
    def switch(is_on):
        if by_control:
            client.switch("market", part_id, enabled=is_on)
        else:
            client.publish(market(part_id, status="open" if is_on else "suspended"))

    bet = client.place(_builder_on(client, part_id := client.open_market()))
    switch(False)
    fills = waiting(bet)
    switch(True)
    assert fills()


def test_a_builders_part_loses(client, state):
    """That ends a single's order, and takes a system bet's value down to its stop-loss."""
    builder = _builder_on(client, part_id := client.open_market())
    single, system = client.place(builder), client.place(builder, client.open_market(), system=[1])
    ended, stop_loss = order(single, ("10.00", "30.00")), order(system, ("10.00", None, "10.00"))
    client.ask(ended), client.ask(stop_loss)
    client.publish(market(builder, status="suspended"), market(part_id, result={"won": False}))
    eventually(lambda: (state(ended), state(stop_loss)) == ("canceled", "filled"))


def test_a_grace_period_ends_or_applies_again(client, state):
    steady, drifted, group = client.open_market(), client.open_market("2.10"), new_id("group")
    client.set_policies(policy("group", group, grace_seconds=600))
    slip = {"odds": "2.00", "groups": [group]}
    stake_back = order(client.place(drifted, **slip), ("10.00", "10.00"))
    ending = client.place(steady, placed_at=timestamp(-597), **slip)
    stop_loss = order(ending, ("10.00", None, "9.50"))
    assert {client.ask(each)["order"]["state"] for each in (stop_loss, stake_back)} == {"working"}
    client.publish(market(drifted))
    eventually(lambda: state(stake_back) == state(stop_loss) == "filled")
    assert client.wallet(ending, 3) == Decimal("9.50")


def test_a_grace_period_is_shortened(client, state):
    client.set_policies(policy("group", group := new_id("group"), grace_seconds=600))
    bet = client.place(odds="2.00", groups=[group])
    client.ask(stop_loss := order(bet, ("10.00", None, "9.50")))
    client.set_policies(policy("group", group, grace_seconds=2))
    eventually(lambda: state(stop_loss) == "filled")
