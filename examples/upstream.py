"""Pass a sportsbook's bets and taps to Cashout. The sportsbook.* topics are your own."""

import asyncio
from contextlib import asynccontextmanager

from faststream import AckPolicy, FastStream, Logger
from faststream.kafka import KafkaBroker, KafkaMessage

from cashout_client.backend import Engine, InvalidMessageError, UnknownOutcomeError
from cashout_contracts.parsing import parse
from cashout_contracts.quotes import QuoteOffered
from cashout_contracts.topics import Topic

engine = Engine.from_env()
broker = KafkaBroker(engine.settings.kafka_bootstrap)
screens = broker.publisher("sportsbook.screens")


def on(topic, **options):
    return broker.subscriber(topic, group_id=topic, auto_offset_reset="earliest", **options)


# After an unknown outcome, the record is read again. A repeat changes nothing.
@on("sportsbook.bets", ack_policy=AckPolicy.NACK_ON_ERROR)
async def register_or_settle(message: KafkaMessage, logger: Logger):
    try:
        # Unlike a typed argument, `parse` keeps numbers exact and refuses a misspelled amount.
        result = await engine.ask(parse(Topic.COMMANDS, message.body))
    except InvalidMessageError as error:
        logger.error("not sent: %s", error)
    else:
        logger.info("bet %s is %s: %s", result.bet_id, result.status, result.reason)


@screens
@on("sportsbook.views", max_workers=100)
async def show_offer(bet_id: str, account_id: str):
    return await engine.quote(bet_id, account_id)


# The customer's app makes the key once, and sends the tap until it sees a final answer.
@screens
@on("sportsbook.taps", max_workers=100)
async def cash_out(offer: QuoteOffered, key: str):
    try:
        return await engine.cash_out(offer, key)
    except UnknownOutcomeError:
        return {"bet_id": offer.bet_id, "idempotency_key": key, "status": "unknown"}


@asynccontextmanager
async def connected():
    async with engine:
        yield


asyncio.run(FastStream(broker, lifespan=connected).run())
