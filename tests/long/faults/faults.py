"""The faults, all injected from outside. Each undoes itself, and returns whether it landed."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

import psutil

from tests.long.faults import reversals, store_faults, topic_faults
from tests.long.faults.rig import (
    ANSWERED,
    CALL_TIMEOUT_SECONDS,
    GROUPS,
    REQUEST_TIMEOUT_SECONDS,
    SESSION_SECONDS,
    STATE_TOPICS,
)
from tests.long.faults.waiting import TIMEOUT_SECONDS, must, until

SERVICES = tuple(GROUPS)

# Longer than the consumers' session, and than PostgreSQL lets a transaction idle.
_LONG_FREEZE_SECONDS = 7
_EMPTY_ARRAYS_BYTES = 2 * 20


class Fault(NamedTuple):
    name: str
    inject: Callable[..., Awaitable[bool]]
    """Takes the rig, the traffic and a seeded `Random`."""
    weight: float
    affects: tuple[str, ...]
    """The services that must recover afterwards."""
    holds: tuple[str, ...] = ()
    """What no other fault may touch meanwhile. By default, what it affects."""
    early: float = 0
    """If it gets slower as the run goes on: the first part of the plan, which it must be in."""
    at_least_one_in: int | None = None
    """This many faults of a plan hold one of this kind, whatever its weight."""
    brokers: int = 1


async def _kill(service, rig, _traffic, chance):
    async with rig.killed(chance.choice(rig.replicas[service])):
        return True


async def _freeze(service, rig, _traffic, chance):
    seconds = chance.choice((1, SESSION_SECONDS + 1, _LONG_FREEZE_SECONDS))
    return await _frozen(chance.choice(rig.replicas[service]), seconds)


async def _frozen(replica, seconds, meanwhile=lambda: None):
    replica.check()
    replica.send_signal(signal.SIGSTOP)
    meanwhile()
    await asyncio.sleep(seconds)
    stopped = psutil.Process(replica.pid).status() == psutil.STATUS_STOPPED
    replica.send_signal(signal.SIGCONT)
    return stopped


async def _rebalance(service, rig, _traffic, _chance):
    """One more replica joins, which it must have done to be ready, and then leaves."""
    spare = rig.spares[service]
    await asyncio.to_thread(spare.start)
    await asyncio.sleep(1)
    if await asyncio.to_thread(spare.stop) == -signal.SIGKILL:
        raise TimeoutError(f"{spare.name} did not exit on SIGTERM")
    return True


def _commits_money(link):
    """Only a batch of commands makes new operations, so there are offsets at stake too."""
    written = ("INSERT INTO ledger", "INSERT INTO operations")
    return link.statement.startswith("COMMIT") and all(map(link.ran, written))


def _deletes_published_rows(link):
    deletes = link.statement.startswith("DELETE FROM outbox") and link.ran("cashout lanes")
    return deletes and link.argument_bytes > _EMPTY_ARRAYS_BYTES


def _commits_a_delete(link, *, of_journal=False):
    """The journal's rows are deleted in a second transaction, which holds no lane."""
    commits = link.statement.startswith("COMMIT") and link.ran("DELETE FROM outbox")
    return commits and link.ran("cashout lanes") != of_journal


async def _catch(rig, when):
    """The link of a replica that has just reached the statement, or None if none does."""
    try:
        return await asyncio.wait_for(rig.proxy.catch(when), TIMEOUT_SECONDS)
    except TimeoutError:
        return None


async def _at_boundary(when, rig, _traffic, _chance, *, reaches_server, kill=True):
    """Lands only if PostgreSQL then says that the transaction ended the way it was meant to."""
    if not (link := await _catch(rig, when)):
        return False
    session = "FROM pg_stat_activity WHERE client_port = $1 AND state = 'idle in transaction'"
    held = await rig.query(f"SELECT CAST(backend_xid AS text) {session}", link.port)
    if not held:
        link.release()
        return False

    async def ended_as(status):
        if held[0][0] is None:  # It has written nothing yet, so there is nothing to commit.
            return status == "aborted"
        ask = "SELECT pg_xact_status(CAST(CAST($1 AS text) AS xid8))"
        return await rig.value(ask, held[0][0]) == status

    if reaches_server:
        link.send_unheard()
    landed = not reaches_server or await until(partial(ended_as, "committed"), 5)
    async with rig.killed(*([link.owner] if kill else [])):
        link.cut()
    return landed and (reaches_server or await until(partial(ended_as, "aborted"), 5))


async def _freeze_holding_locks(rig, _traffic, _chance):
    link = await _catch(rig, lambda link: link.statement.startswith("INSERT INTO ledger"))
    return bool(link) and await _frozen(link.owner, _LONG_FREEZE_SECONDS, link.release)


async def _crash_postgres(rig, _traffic, chance):
    async with rig.killed(rig.store.primary):
        await asyncio.sleep(chance.uniform(1, 3))
    await asyncio.to_thread(rig.store.primary.wait_ready)
    return "automatic recovery in progress" in rig.store.primary.output()


async def _stop_kafka(rig, _traffic, _chance):
    async with rig.killed(*rig.kafka.nodes):
        await asyncio.sleep(REQUEST_TIMEOUT_SECONDS + 1)
    await _whole_again(rig)
    return True


async def _lose_a_broker(rig, traffic, chance):
    """It stays away until the other two have carried commands and quotes by themselves."""
    leaders = {partition.leader for partition in await rig.partitions()}
    node = chance.choice([node for node in rig.kafka.nodes if node.node_id in leaders])
    async with rig.killed(node):
        for answered in [traffic.probe(*topics) for topics in ANSWERED.values()]:
            await must(answered, f"nothing was answered without {node.name}")
    await _whole_again(rig)
    return True


async def _whole_again(rig):
    async def in_sync():
        return all(len(p.isrs) == len(p.replicas) for p in await rig.partitions())

    for node in rig.kafka.nodes:
        await asyncio.to_thread(node.wait_ready)
    await must(in_sync, "Kafka's replicas have not caught up")


async def _rewind(rig, _traffic, _chance):
    """Every group reads its whole topic again."""
    groups = [pair for service in rig.replicas for pair in GROUPS[service].items()]

    async def all_have_moved():
        return all([await rig.acknowledged(*pair) for pair in groups])

    if not await until(all_have_moved, TIMEOUT_SECONDS):
        return False
    async with rig.killed(*rig.members(*SERVICES)):
        return all([await until(partial(rig.rewind, *pair), TIMEOUT_SECONDS) for pair in groups])


async def _upset(name, mood, rig, _traffic, _chance):
    endpoint = getattr(rig, name)
    before, endpoint.mood = endpoint.calls[mood], mood
    landed = await until(lambda: endpoint.calls[mood] > before, TIMEOUT_SECONDS)
    await asyncio.sleep(CALL_TIMEOUT_SECONDS + 0.5 if mood == "hangs" else 1)
    endpoint.mood = "well"
    return landed


async def _restart_wallet(rig, _traffic, chance):
    """It goes down in the middle of transfers, of which it has applied some."""
    wallet = rig.wallet
    wallet.mood = "times out"
    landed = await until(lambda: wallet.kept_waiting, TIMEOUT_SECONDS)
    async with wallet.down():
        wallet.mood = "well"
        await asyncio.sleep(chance.uniform(1, 3))
    return landed


def _boundary(name, weight, when, **how):
    return Fault(name, partial(_at_boundary, when, **how), weight, ("commit",))


def _on_topics(name, inject, weight, topics):
    for topic in topics:
        reader = _READER_OF[topic]
        yield Fault(
            name.format(topic), partial(inject, topic), weight, (reader,), (reader, "kafka")
        )


_EVERYTHING = (*SERVICES, "kafka")
_READER_OF = {topic: service for service in ANSWERED for topic in GROUPS[service].values()}

FAULTS = [
    *(Fault(f"SIGKILL {name}", partial(_kill, name), 5, (name,)) for name in SERVICES),
    *(Fault(f"SIGSTOP {name}", partial(_freeze, name), 5, (name,)) for name in SERVICES),
    *(Fault(f"rebalance {name}", partial(_rebalance, name), 3, (name,)) for name in SERVICES),
    _boundary("kill before COMMIT", 6, _commits_money, reaches_server=False),
    _boundary("kill between COMMIT and offset", 6, _commits_money, reaches_server=True),
    _boundary("kill between publish and delete", 6, _deletes_published_rows, reaches_server=False),
    _boundary("kill after delete", 2, _commits_a_delete, reaches_server=True),
    _boundary(
        "kill between journal and events",
        3,
        partial(_commits_a_delete, of_journal=True),
        reaches_server=True,
    ),
    _boundary("connection cut after COMMIT", 12, _commits_money, reaches_server=True, kill=False),
    Fault("SIGSTOP holding locks", _freeze_holding_locks, 2, ("commit",)),
    Fault("reversal by market", reversals.reverse_a_market, 1, ("commit",)),
    Fault("PostgreSQL crash", _crash_postgres, 2, SERVICES),
    Fault("Kafka down", _stop_kafka, 0.6, SERVICES, holds=_EVERYTHING),
    Fault("one broker lost", _lose_a_broker, 1, SERVICES, holds=("kafka",), brokers=3),
    Fault("offsets rewound to zero", _rewind, 0.6, SERVICES, holds=_EVERYTHING, early=0.04),
    Fault(
        "PostgreSQL failover", store_faults.fail_over, 2, SERVICES, early=0.2, at_least_one_in=15
    ),
    Fault("PostgreSQL restore", store_faults.restore, 1, SERVICES, early=0.2, at_least_one_in=30),
    Fault("quote held down", topic_faults.hold_quote_down, 1.5, ("quote",)),
    Fault("market backlog", topic_faults.pile_up_markets, 1, ("quote",)),
    *_on_topics("hung transaction on {}", topic_faults.hang_a_transaction, 0.8, STATE_TOPICS),
    *_on_topics("partition added to {}", topic_faults.add_a_partition, 0.6, _READER_OF),
    *_on_topics("{} recreated", topic_faults.recreate, 0.6, _READER_OF),
    *(
        Fault(f"webhook receiver {mood}", partial(_upset, "receiver", mood), 4, ("notifier",))
        for mood in ("fails", "hangs", "hangs up")
    ),
    *(
        Fault(f"wallet {mood}", partial(_upset, "wallet", mood), 4, ("notifier",))
        for mood in ("times out", "loses replies", "answers pending")
    ),
    Fault("wallet restarts", _restart_wallet, 4, ("notifier",)),
]


def named(*names):
    return [{fault.name: fault for fault in FAULTS}[name] for name in names]
