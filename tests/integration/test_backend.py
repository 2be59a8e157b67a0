"""The backend client, `cashout_client.backend.Engine`."""

import asyncio
from contextlib import aclosing
from decimal import Decimal

import pytest

from cashout_client.backend import CannotConnectError, UnknownOutcomeError
from cashout_contracts.errors import InvalidMessageError
from cashout_local.stack.ports import HOST, free_port
from tests.support import messages
from tests.support.backend import backend, new_offer, typed
from tests.support.inbox import Inbox
from tests.support.waiting import eventually_async


@pytest.fixture
async def connection(engine):
    async with backend(engine) as opened:
        yield opened


async def test_twenty_taps_at_once_are_paid_once_and_all_told_so(connection, client):
    offer = await new_offer(connection, client.open_market())
    results = await asyncio.gather(*(connection.cash_out(offer, key="k1") for _ in range(20)))
    assert {(result.status, result.cashout.amount) for result in results} == {
        ("committed", Decimal("19.00"))
    }
    assert [result.replayed for result in results] == [False] + [True] * 19
    assert client.wallet({"bet_id": offer.bet_id}, 2) == Decimal("19.00")


async def test_every_tap_waits_out_the_in_play_delay(connection, client):
    market_id = client.open_market(delay_seconds=0.2)
    offer = await new_offer(connection, market_id)
    taps = asyncio.gather(*(connection.cash_out(offer, key="k1") for _ in range(3)))
    await eventually_async(
        lambda: len(client.records("results", bet_id=offer.bet_id, status="pending")) >= 3
    )
    assert not taps.done()

    async def paid_once_the_feed_is_past_the_delay():
        await connection.publish(typed(messages.market(market_id, delay_seconds=0.2)))
        return taps.done()

    await eventually_async(paid_once_the_feed_is_past_the_delay)
    assert [result.status for result in await taps] == ["committed"] * 3


async def test_a_settlement_before_its_bet_is_answered_pending(connection):
    parked = await connection.ask(typed(messages.settlement(messages.bet(), "lost")))
    assert (parked.type, parked.status) == ("bet.result", "pending")


async def test_a_refusal_is_an_answer(connection, client):
    unknown = await connection.quote("no-such-bet", "a1")
    assert (unknown.type, unknown.reason) == ("quote.unavailable", "bet_not_found")
    with pytest.raises(TypeError, match="no offer to take: bet_not_found"):
        await connection.cash_out(unknown, key="k1")
    invalid = await connection.ask(typed(messages.bet(stake="10.005")))
    assert (invalid.status, invalid.field) == ("invalid", "stake")
    offer = await new_offer(connection, client.open_market())
    too_low = await connection.cash_out(offer, "k1", accept="any", min_amount="19.01")
    assert (too_low.status, too_low.reason) == ("rejected", "price_changed")


async def test_requests_that_share_a_correlation_id_each_get_their_own_answer(connection, client):
    def ask_all(*requests):
        shared = (typed(request | {"correlation_id": "one"}) for request in requests)
        return asyncio.gather(*map(connection.ask, shared))

    market_id = client.open_market()
    bet, other = messages.bet(market_id), messages.bet(market_id, stake="10.005")
    order = messages.order(bet, ("1.00", "3.00"))
    answers = await ask_all(bet, other, order, messages.cancellation(order))
    assert [(a.correlation_id, a.command, a.status) for a in answers] == [
        ("one", "bet.register", "applied"),
        ("one", "bet.register", "invalid"),
        ("one", "order.place", "applied"),
        ("one", "order.cancel", "applied"),
    ]

    offers = await ask_all(*(messages.quote_request(bet, cashout_stake=n) for n in (1, 2)))
    assert [offer.amount for offer in offers] == [Decimal("1.90"), Decimal("3.80")]
    taps = [messages.cashout(dict(offer)) for offer in offers]
    settlements = [messages.settlement(bet, "won", f"{n}0", revision=n) for n in (1, 2)]
    paid, late, first, second = await ask_all(*taps, *settlements)
    assert (paid.status, late.status) == ("committed", "rejected")
    assert (first.payout, second.payout) == (Decimal("9.00"), Decimal("18.00"))

    owner = bet["account_id"]
    stop, lift = (messages.control("account", owner, enabled) for enabled in (False, True))
    reversal = messages.reversal(bet, dict(paid.cashout))
    answers = await ask_all(stop, lift, messages.policy("account", owner, margin="0.1"), reversal)
    assert [(a.type, a.status) for a in answers] == [
        (f"{kind}.result", "applied") for kind in ("control", "control", "policy", "bet")
    ]
    assert [answer.sequence for answer in answers[:2]] == [stop["sequence"], lift["sequence"]]


async def test_like_requests_that_share_a_correlation_id_are_not_confused(connection, client):
    def ask_all(*requests):
        shared = (typed(request | {"correlation_id": "one"}) for request in requests)
        return asyncio.gather(*map(connection.ask, shared))

    bet = messages.bet(client.open_market())
    first, second = await ask_all(bet, bet | {"stake": "11.00"})
    assert (first.reason, second.reason) == (None, "bet_conflict")
    assert first.correlation_id == second.correlation_id == "one"
    assert client.events(bet, 1)[0]["correlation_id"] == "one"
    part, whole = await ask_all(
        messages.quote_request(bet, cashout_stake="2.00"), messages.quote_request(bet)
    )
    assert (part.cashout_stake, whole.cashout_stake) == (2, 10)


async def test_a_stop_does_not_overtake_the_lift_that_was_asked_for_first(connection, client):
    bet = client.place()
    stop, lift = (messages.control("bet", bet["bet_id"], enabled) for enabled in (False, True))
    await asyncio.gather(connection.ask(typed(lift)), connection.publish(typed(stop)))
    client.wait_for("results", id=bet["bet_id"], sequence=stop["sequence"])
    assert client.quote(bet).get("cause") == "disabled"


async def test_messages_get_the_documented_keys_and_the_partitions_of_other_clients(new_engine):
    engine = new_engine()
    bets = [messages.bet() for _ in range(12)]
    sent = {
        "markets": [messages.market("m1"), {"type": "market.reset", "market_id": "m2"}],
        "controls": [messages.control("all", None, False), messages.policy("group", "g")],
        "quote-requests": [messages.quote_request(bets[0])],
        "commands": bets,
    }
    inbox = Inbox(engine.settings["CASHOUT_KAFKA_BOOTSTRAP"], dict.fromkeys(names(engine, sent), 2))
    async with backend(engine) as connection:
        for message in [*(m for each in sent.values() for m in each), messages.heartbeat("s")]:
            await connection.publish(typed(message))

    def keys():
        return [sorted(r.key.decode() for r in inbox.records(name)) for name in names(engine, sent)]

    try:
        await eventually_async(lambda: sum(map(len, keys())) == 19)
        assert keys()[:3] == [
            ["m1", "m2", "source:s", "source:s"],
            ["all:all", "policy:group:g"],
            [bets[0]["bet_id"]],
        ]
        ours = {r.key.decode(): r.partition for r in inbox.records(engine.client.named("commands"))}
        assert ours == {bet["bet_id"]: engine.client.send(bet).partition for bet in bets}
    finally:
        inbox.close()


def names(engine, topics):
    return [engine.client.named(topic) for topic in topics]


async def test_a_message_that_cannot_be_sent_is_refused_at_once(connection):
    with pytest.raises(InvalidMessageError, match="larger than 65536 bytes"):
        await connection.ask(typed(messages.bet(groups=[f"{n}{'€' * 250}" for n in range(100)])))
    with pytest.raises(TypeError, match=r"market\.updated gets no answer"):
        await connection.ask(typed(messages.market()))
    with pytest.raises(TypeError, match=r"quote\.request gets no answer on bulk"):
        await connection.ask(typed(messages.quote_request(messages.bet())), bulk=True)
    with pytest.raises(TypeError, match="a dict is not a message"):
        await connection.publish(messages.market())


async def test_a_wrong_address_or_prefix_is_named(engine):
    with pytest.raises(CannotConnectError, match="no broker answers"):
        async with backend(engine, kafka_bootstrap=f"{HOST}:{free_port()}"):
            pass
    async with backend(engine, topic_prefix="mistyped") as connection:
        with pytest.raises(CannotConnectError, match=r"mistyped\.markets does not exist"):
            await connection.publish(typed(messages.market()))
    with pytest.raises(CannotConnectError, match="async with"):
        await connection.quote("b1", "a1")


async def test_no_answer_is_an_unknown_outcome_and_the_same_call_finds_it_out(new_engine):
    engine, bet = new_engine(), typed(messages.bet())
    async with backend(engine, timeout_seconds=1) as connection:
        with pytest.raises(
            UnknownOutcomeError, match=r"bet\.register is unknown: no answer in 1 s"
        ):
            await connection.ask(bet)
    async with backend(engine) as connection:
        waiting = asyncio.create_task(connection.ask(bet))
        await connection.publish(bet)
    with pytest.raises(UnknownOutcomeError, match="the engine was closed"):
        await waiting

    engine.start("commit")
    async with backend(engine) as connection:
        result = await connection.ask(bet)
    assert (result.status, result.replayed) == ("applied", True)


async def test_an_event_is_acknowledged_only_when_the_next_is_asked_for(new_engine):
    engine = new_engine("commit")
    bet = engine.client.place("m1")
    for revision in (1, 2):
        engine.client.ask(messages.settlement(bet, "won", f"{revision}0", revision=revision))

    async def take(count, group="wallet"):
        async with backend(engine) as connection, aclosing(connection.events(group)) as events:
            return [(await anext(events)).bet_version for _ in range(count)]

    assert await take(1) == [1]
    assert await take(2) == [1, 2]
    assert await take(2) == [2, 3]
    assert await take(1, group="another") == [1]


async def test_a_record_that_is_no_event_is_named_and_never_skipped(new_engine):
    engine = new_engine()
    engine.client.send(b"not an event", topic="events", partition=1)
    for _ in range(2):
        async with backend(engine) as connection:
            with pytest.raises(InvalidMessageError, match=r"\.events partition 1 offset 0"):
                await anext(connection.events(group="wallet"))


async def test_closing_the_engine_ends_a_loop_over_its_events(new_engine):
    engine, seen = new_engine("commit"), []

    async def consume():
        async for event in connection.events(group="wallet"):
            seen.append(event.type)

    async with backend(engine) as connection:
        consuming = asyncio.create_task(consume())
        await connection.ask(typed(messages.bet()))
        await eventually_async(lambda: seen)
    await consuming
    assert seen == ["bet.registered"]
