"""Quote restarts behind a backlog of large market updates, and shares markets with a replica."""

import json

from confluent_kafka import Producer

from cashout_store.database import LockSpace
from tests.support.checks import expect
from tests.support.locks import holding
from tests.support.messages import cashout, leg, market, new_id, order, timestamp
from tests.support.waiting import eventually


def test_quote_drains_800_compressed_updates_of_1000_selections(new_engine):
    engine = new_engine("quote", "commit")
    client, quote, market_id = engine.client, engine.replica("quote"), new_id("market")
    bet = client.place(market_id)
    quote.stop(10)
    bootstrap = engine.settings["CASHOUT_KAFKA_BOOTSTRAP"]
    producer = Producer({"bootstrap.servers": bootstrap, "compression.type": "gzip"})
    for number in range(800):
        update = market(market_id, "4.00" if number == 799 else "2.00")
        odds = f"{50 + number % 7}.5"
        update["selections"] += [{"selection_id": f"s{n}", "odds": odds} for n in range(998)]
        producer.produce(client.named("markets"), json.dumps(update), market_id)
    assert producer.flush(30) == 0

    quote.launch()
    stored = "SELECT sequence FROM market_view WHERE sequence = $1"
    eventually(lambda: engine.query(stored, update["sequence"]), "the backlog", timeout=120)
    eventually(lambda: client.quote(bet).get("amount") == "9.50", "an offer at the last price")


def test_two_replicas_that_write_one_market_lose_no_update(new_engine):
    engine = new_engine("quote", "quote", "commit")
    client = engine.client
    eventually(lambda: client.shares("markets") == [1, 1], "a partition for each replica")
    for _ in range(5):
        names = [new_id("market") for _ in range(50)]
        grouped = [(market(name, groups=["g"]), {"partition": 0}) for name in names]
        repriced = [(market(name, "4.00"), {"partition": 1}) for name in names]
        sent = client.send_each(grouped + repriced)
        client.wait_acknowledged(sent[49])
        client.wait_acknowledged(sent[-1])
        rows = engine.query(
            "SELECT groups ->> 0 AS name, selections -> 'home' ->> 'odds' AS odds"
            " FROM market_view WHERE market_id = ANY($1)",
            names,
        )
        assert len(rows) == len(names)
        for row in rows:
            expect(row, name="g", odds="4.00")


def test_a_snapshot_stops_only_the_markets_whose_updates_are_not_applied_yet(new_engine):
    engine = new_engine("quote", "commit", quote_ttl_seconds=120, max_queue_seconds=120)
    client, quote = engine.client, engine.replica("quote")
    # Deferred updates are applied in the order of their ids, so a lock on "a" delays all of these.
    suspended, repriced, ticking, invalid, repeated, halted = names = tuple("abcdef")
    client.publish(*map(market, names))
    bets = {name: client.place(name) for name in names}
    outside, double = client.place(), client.place(repeated, moving := client.open_market())
    waiting_order = order(double, ("10.00", "60.00"))
    expect(client.ask(waiting_order), status="applied")
    offer = client.offer(bets[suspended])
    quote.stop(10)

    snapshot = [market(f"other-{number}") for number in range(30_000)]
    snapshot[18_000:18_000] = [
        market(suspended, status="suspended"),
        market(repriced, "4.00"),
        market(ticking, "4.00", groups=["kept"]),
        market(invalid, "0.5"),
        market(repeated),
        market(halted),
    ]
    client.send_all(snapshot)
    with holding(engine, f"pg_advisory_lock(hashtextextended('a', {LockSpace.MARKETS:d}))"):
        quote.launch()
        # After a quick restart, intake still counts as fresh before it has read these.
        deferred = "SELECT FROM deferred_updates WHERE market_id = ANY($1)"
        eventually(lambda: len(engine.query(deferred, names)) == len(names), "the deferral")
        eventually(lambda: "offer_token" in client.quote(outside), "an offer beside the snapshot")
        assert {client.quote(bet).get("cause") for bet in bets.values()} == {"price_stale"}
        expect(client.final_answer(client.send(cashout(offer))), cause="price_stale")

        client.publish(market(ticking, "1.60"), market(moving, "1.20"))
        # The tick may have waited behind the page that our lock holds up, and put intake behind.
        eventually(lambda: client.quote(bets[ticking]).get("amount") == "23.75", "the new price")
        [row] = engine.query("SELECT groups ->> 0 AS name FROM markets WHERE market_id = 'c'")
        expect(row, name="kept")
        assert not client.records("events", type="cashout.committed")
        # The older, deferred update must not end the doubt that this invalid one causes.
        client.publish({"type": "market.updated", "market_id": halted}, key="another-key")

    eventually(lambda: not engine.query("SELECT FROM deferred_updates"), "the rest", timeout=120)
    expect(client.quote(bets[suspended]), cause="market_suspended")
    expect(client.quote(bets[repriced]), amount="9.50")
    expect(client.quote(bets[invalid]), cause="market_suspended")
    expect(client.quote(bets[halted]), cause="market_suspended")
    client.wait_for("dead-letters", market_id=invalid)
    client.wait_for("events", type="cashout.committed", bet_id=double["bet_id"])
    assert len(engine.query("SELECT FROM markets WHERE market_id LIKE 'other-%'")) == 30_000


def test_a_deferred_update_also_stops_a_bet_whose_leg_on_that_market_is_decided(new_engine):
    engine = new_engine("quote", "commit", quote_ttl_seconds=120, max_queue_seconds=120)
    client, quote = engine.client, engine.replica("quote")
    voided = {"status": "closed", "voids": [{"from": timestamp(-7200), "to": timestamp(-60)}]}
    client.publish(market("a"), market("cut"), market("won"), market("voided", **voided))
    placed_at, moving = timestamp(-3600), client.open_market()

    def with_a_win_on(market_id, other):
        legs = [leg(market_id, "6.00", result={"won": True}), leg(other)]
        return client.place(legs=legs, placed_at=placed_at)

    cut, never_sent = (with_a_win_on(name, client.open_market()) for name in ("cut", "new"))
    orders = [
        order(client.place("voided", moving, placed_at=placed_at), ("10.00", "25.00")),
        order(with_a_win_on("won", moving), ("10.00", "150.00")),
    ]
    for each in orders:
        expect(client.ask(each), status="applied")
    outside, offer = client.place(), client.offer(cut)
    quote.stop(10)

    deductions = [{"at": timestamp(-60), "fraction": "0.45"}]
    snapshot = [market(f"other-{number}") for number in range(30_000)]
    snapshot[18_000:18_000] = [
        *(market(name) for name in ("a", "won")),
        *(market(name, deductions=deductions) for name in ("cut", "new")),
        market("voided", **voided),
    ]
    client.send_all(snapshot)
    with holding(engine, f"pg_advisory_lock(hashtextextended('a', {LockSpace.MARKETS:d}))"):
        quote.launch()
        eventually(lambda: "offer_token" in client.quote(outside), "an offer beside the snapshot")
        expect(client.final_answer(client.send(cashout(offer))), cause="price_stale")
        expect(client.quote(never_sent), cause="price_stale")
        # This order fills at the tick that meets the others, so commit has then looked at them.
        witness = order(client.place(moving), ("10.00", "25.00"))
        expect(client.ask(witness), status="applied")
        client.publish(market(moving, "1.20"))
        client.wait_for("events", type="cashout.committed", bet_id=witness["bet_id"])
        assert len(client.records("events", type="cashout.committed")) == 1

    eventually(lambda: not engine.query("SELECT FROM deferred_updates"), "the rest", timeout=120)
    expect(client.quote(cut), amount="71.25")
    for each in orders:
        client.wait_for("events", type="cashout.committed", bet_id=each["bet_id"])
