"""Faults that keep records from being read: quote is away or behind, or a topic has changed."""

import asyncio
import json
import time
from functools import partial

from confluent_kafka import Producer

from tests.long.faults.history import INTAKE_LIMIT_SECONDS
from tests.long.faults.rig import GROUP_OF, STATE_TOPICS
from tests.long.faults.waiting import TIMEOUT_SECONDS, must, until
from tests.long.faults.workload import orders_at_any_price
from tests.support.messages import control, market

_BACKLOG_UPDATES = 40_000
_BACKLOG_MARKETS = 2000


async def _halt_and_order(traffic, topics, partition=-1, meanwhile=None):
    """Halt some markets and, once the intake limit has passed, place orders that any price meets.

    Returns whether the orders were placed during the halts, and `meanwhile` came true.
    """
    with traffic.feed.halted(topics, partition) as halts:
        await must(lambda: all(halt.acknowledged_at for halt in halts), "Kafka took no halt")
        limit = asyncio.create_task(asyncio.sleep(INTAKE_LIMIT_SECONDS))
        seen = meanwhile is None or await until(meanwhile, 5)
        await limit
        placed = []
        for halt in halts:
            traffic.play(partial(orders_at_any_price, market=halt.market_id, placed=placed))
        return await until(lambda: len(placed) == len(halts)) and seen


async def hold_quote_down(rig, traffic, _chance):
    async with rig.killed(*rig.replicas["quote"]):
        return await _halt_and_order(traffic, STATE_TOPICS)


async def pile_up_markets(rig, traffic, _chance):
    """The suspensions come after a flood of updates for markets that no bet is on."""
    update = market("filler-%d", sequence="%d")
    template = json.dumps(update).replace('"%d"', "%d")
    first = time.time_ns() // 1000
    for number in range(_BACKLOG_UPDATES):
        filler = number % _BACKLOG_MARKETS
        traffic.publish_state("markets", f"filler-{filler}", template % (filler, first + number))

    async def is_behind():
        return await rig.unread("markets") > _BACKLOG_UPDATES / 10

    return await _halt_and_order(traffic, ["markets"], meanwhile=is_behind)


async def hang_a_transaction(topic, rig, traffic, chance):
    """The halts go to the same partition, where the open transaction hides them."""
    partition = chance.randrange(rig.partition_counts[topic])
    key, value = _harmless(topic)
    producer = Producer(rig.client_options | {"transactional.id": f"{rig.name}.hung"})

    def hang():
        producer.init_transactions(TIMEOUT_SECONDS)
        producer.begin_transaction()
        producer.produce(f"{rig.name}.{topic}", value, key, partition)
        producer.flush(TIMEOUT_SECONDS)

    async def hides_records():
        visible = await rig.ends(topic, committed=True)
        return (await rig.ends(topic))[partition] > visible[partition] + 1

    await asyncio.to_thread(hang)
    landed = await _halt_and_order(traffic, [topic], partition, hides_records)
    await asyncio.to_thread(producer.abort_transaction, TIMEOUT_SECONDS)
    # No consumer acknowledges the abort's marker, so it must not be the partition's last offset.
    before = (await rig.ends(topic))[partition]
    await must(partial(_is_stable, rig, topic, partition, before), "the transaction is still open")
    traffic.publish_state(topic, key, value, partition)
    return landed


async def _is_stable(rig, topic, partition, offset):
    return (await rig.ends(topic, committed=True))[partition] >= offset


async def add_a_partition(topic, rig, traffic, _chance):
    """Lands once a record on the new partition has been read."""
    async with traffic.held(topic):
        await rig.add_partition(topic)
    return await _is_read(rig, traffic, topic, rig.partition_counts[topic] - 1)


async def recreate(topic, rig, traffic, chance):
    """The topic is read to its end first. Kafka then loses nothing, so no loss is excused."""

    async def is_drained():
        return await rig.unread(topic) == 0

    async with traffic.held(topic):
        await must(is_drained, f"{topic} is not read to its end")
        await rig.recreate(topic, gap_seconds=chance.choice((0, 1)))
        is_empty = not any(await rig.ends(topic))
    return await _is_read(rig, traffic, topic, 0) and is_empty


async def _is_read(rig, traffic, topic, partition):
    if topic in STATE_TOPICS:
        used = await _halt_and_order(traffic, [topic], partition)
    else:
        used = True
        await must(traffic.probe(topic), f"{topic} is not answered")
    group = GROUP_OF[topic]
    await must(lambda: rig.acknowledged(group, topic, partition), f"{topic} is not read")
    return used


def _harmless(topic):
    """The key and the value of a record that concerns no bet."""
    if topic == "markets":
        return "unused", json.dumps(market("unused"))
    return "market:unused", json.dumps(control("market", "unused", True))
