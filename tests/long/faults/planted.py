"""`python planted.py BUG serve SERVICE`: the real service, with a bug put in before it starts.

Each bug reads what it replaces, so a target that has been renamed stops the service at once.
"""

import asyncio
import os
import sys
from dataclasses import replace
from types import SimpleNamespace

from aiokafka import TopicPartition

from cashout_commit.batch import transaction, write
from cashout_commit.outbox.relay import Relay
from cashout_commit.rules import cash_out, reverse
from cashout_contracts.consumer import parse_event
from cashout_kafka.consumer import GroupConsumer
from cashout_kafka.publisher import Receipt
from cashout_notifier.subscribers import EventHandler
from cashout_notifier.wallet import ledger, transfers
from cashout_pricing import price
from cashout_pricing.terms import Terms
from cashout_recovery.store_check import CheckedDatabase
from cashout_runtime.tracing import new_traceparent
from cashout_tools.cli import app


def no_replay_lookup():
    """A cashout that was paid is decided afresh when it comes again.

    The primary keys are overruled too: by themselves they would stop the service, not let it lie.
    """
    load, insert_rows = transaction.load, write.insert_rows

    async def forgetful_load(*arguments):
        loaded = await load(*arguments)
        kept = {id_: op for id_, op in loaded.operations.items() if op.status != "committed"}
        return loaded._replace(operations=kept)

    transaction.load = forgetful_load
    write.insert_rows = lambda *arguments: insert_rows(*arguments[:3], "ON CONFLICT DO NOTHING")


def offsets_before_commit():
    getmany, _ = GroupConsumer.getmany, GroupConsumer._send_offsets

    async def acknowledge_when_fetched(self, **options):
        fetched = await getmany(self, **options)
        for records in fetched.values():
            ends = {TopicPartition(r.topic, r.partition): r.offset + 1 for r in records}
            await self._client.commit(ends)
        return fetched

    GroupConsumer.getmany = acknowledge_when_fetched
    # Left in place, the proper acknowledgement could move an offset back and hide the bug.
    GroupConsumer._send_offsets = lambda _: asyncio.sleep(0)


def delete_before_acknowledgement():
    construct, publish, subscribe = Relay.__init__, Relay.publish, GroupConsumer.__init__
    unsent, subscribers = [], []

    def subscribe_in_sight(self, *arguments, **options):
        subscribe(self, *arguments, **options)
        subscribers.append(self)

    def has_unacknowledged(consumer):
        ours = consumer._assignment
        return consumer._batch or (ours and ours.handled != ours.acknowledged)

    async def promise(records, _pinned):
        # A command whose offset is still unacknowledged would be answered again, and hide the bug.
        while any(map(has_unacknowledged, subscribers)):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        unsent.extend(records)
        return Receipt(acknowledged=list(range(len(records))))

    def construct_trusting(self, *arguments, **options):
        construct(self, *arguments, **options)
        real = self._publisher
        self.deliver = real.deliver
        self._publisher = SimpleNamespace(deliver=promise, count_partitions=real.count_partitions)

    async def publish_afterwards(self):
        unsent.clear()
        more = await publish(self)
        await self.deliver(unsent)
        return more

    Relay.__init__, Relay.publish = construct_trusting, publish_afterwards
    GroupConsumer.__init__ = subscribe_in_sight


def no_intake_limit():
    _ = Terms.max_intake_lag
    os.environ["CASHOUT_MAX_INTAKE_LAG_SECONDS"] = "3600"


def no_limit_on_the_sum():
    """`max_amount` limits each cashout, and not all that the bet has paid."""
    is_above_maximum, _ = price.is_above_maximum, cash_out.is_above_maximum

    def is_alone_above(bet, *rest):
        return is_above_maximum(replace(bet, cashout_paid_minor=0), *rest)

    price.is_above_maximum = cash_out.is_above_maximum = is_alone_above


def no_second_operator():
    find = reverse.effect_of_reversal
    reverse.effect_of_reversal = lambda *given: find(*given)._replace(customer_gains=False)


def no_standby_wait():
    _ = Relay._wait_for_standby
    Relay._wait_for_standby = lambda *_: asyncio.sleep(0)


def no_history_check():
    _ = CheckedDatabase._check
    CheckedDatabase._check = lambda *_: asyncio.sleep(0)


def transfers_from_events():
    """A replica makes transfers from the events that it reads, and only if it has a wallet URL."""
    handle, _ = EventHandler.handle, ledger.transfers

    def transfer(event):
        owner = (event.event_id, event.bet_id, event.bet_version, event.account_id)
        money = (event.wallet_delta, event.currency)
        return transfers.Transfer(*owner, *money, event.correlation_id, new_traceparent())

    async def handle_and_pay(self, records):
        await handle(self, records)
        if self._settings.wallet_url:
            events = [parse_event(record.value) for record in records]
            async with self._database.transaction() as connection:
                owed = [transfer(event) for event in events if event.wallet_delta]
                await transfers.QUEUE.enqueue(connection, owed)

    EventHandler.handle = handle_and_pay
    ledger.transfers = SimpleNamespace(QUEUE=SimpleNamespace(enqueue=lambda *_: asyncio.sleep(0)))
    # Otherwise a bet's later transfers would wait for the missing one, and the run would not end.
    transfers.QUEUE = replace(transfers.QUEUE, is_ready="true")


BUGS = {
    bug.__name__: (bug, services)
    for bug, *services in (
        (no_replay_lookup, "commit"),
        (offsets_before_commit, "commit"),
        (delete_before_acknowledgement, "commit"),
        (no_intake_limit, "commit", "quote"),
        (no_limit_on_the_sum, "commit", "quote"),
        (no_second_operator, "commit"),
        (no_standby_wait, "commit"),
        (no_history_check, "commit", "quote", "notifier"),
        (transfers_from_events, "notifier"),
    )
}
"""By name: what plants it, and in which services."""

if __name__ == "__main__":
    plant, services = BUGS[sys.argv.pop(1)]
    if sys.argv[2] in services:
        plant()
    app(prog_name="cashout")
