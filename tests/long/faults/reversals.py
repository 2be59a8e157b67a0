"""A wrong price is put right with `cashout reverse`, while the command and commit are killed."""

import asyncio
import json
from contextlib import closing
from functools import partial

from confluent_kafka import Consumer, TopicPartition

from tests.long.faults.reversal_rules import WRONG_PRICE
from tests.long.faults.waiting import TIMEOUT_SECONDS, BreachError, must, until
from tests.model.records import Record
from tests.support.messages import market, new_id

_BETS = 120
_RUNS = 5
_CANNOT_RUN = 2
_DECIDED = "SELECT count(*) FROM operations WHERE kind = 'reverse' AND bet_id = ANY($1)"


def _takes_the_price(market_id, punter):
    yield [punter.register([market_id], topic="commands")]
    for percent in (30, punter.random.choice((20, None))):
        (quote,) = yield [punter.ask(percent)]
        yield [punter.cashout("cashout at a wrong price", quote)]
    if punter.random.random() < 0.7:
        yield [punter.settle()]


async def reverse_a_market(rig, traffic, chance):
    """The first operator is killed, runs it again, and then tries another spelling of the name."""
    market_id, stored = new_id(WRONG_PRICE), "SELECT count(*) FROM markets WHERE market_id = $1"
    traffic.publish_state("markets", market_id, json.dumps(market(market_id)))
    if not await until(lambda: rig.value(stored, market_id), TIMEOUT_SECONDS):
        return False
    plays = [traffic.play(partial(_takes_the_price, market_id)) for _ in range(_BETS)]
    await must(lambda: all(play.ended for play in plays), "the wrong price is not taken", 120)
    decided = partial(rig.value, _DECIDED, [play.bet_id for play in plays])
    command = ("reverse", "--market", market_id, "--note", "wrong price", "--yes", "--actor")
    starts = await rig.ends("commands")

    process = await rig.start_command(*command, "ann")
    running = asyncio.create_task(process.communicate())
    while not (running.done() or await decided()):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    async with rig.killed(chance.choice(rig.replicas["commit"])):
        if process.returncode is None:
            process.kill()
        await running
    for actor in ("ann", "Ann", "bob"):
        await _run_to_its_end(rig, *command, actor)

    ends = await rig.ends("commands")
    for record in await asyncio.to_thread(_read_commands, rig, starts, ends):
        if (body := record.read()).get("needs_approval"):
            place = record.topic, record.partition, record.offset
            traffic.recording.sent(
                body["bet_id"], record.value, place, addressed=True, broken=False
            )
            traffic.recording.command_records[body["bet_id"]].append(record)
            rig.notes["reversals sent by `cashout reverse`"] += 1
    return bool(await decided())


async def _run_to_its_end(rig, *arguments):
    for _ in range(_RUNS):
        status, said = await rig.run_command(*arguments)
        if status != _CANNOT_RUN:
            return
    raise BreachError(f"cashout reverse cannot run: {said}")


def _read_commands(rig, starts, ends):
    """The checker judges by what was sent, and only Kafka knows what a killed command sent."""
    records = []
    with closing(Consumer(rig.client_options | {"group.id": "checker"})) as consumer:
        for partition, (start, end) in enumerate(zip(starts, ends, strict=True)):
            consumer.assign([TopicPartition(f"{rig.name}.commands", partition, start)])
            offset = start - 1
            while offset < end - 1:
                if (message := consumer.poll(TIMEOUT_SECONDS)) is None:
                    raise TimeoutError("Kafka does not give the commands back")
                if not message.error():
                    at, offset = message.timestamp()[1] / 1000, message.offset()
                    records.append(
                        Record(at, offset, partition, "commands", at, "", message.value())
                    )
    return records
