"""Pass a sportsbook's prices, bets and taps to Cashout. The sportsbook.* topics are your own."""

import asyncio
import logging
from contextlib import asynccontextmanager

from faststream import AckPolicy, ExceptionMiddleware, FastStream
from faststream.kafka import KafkaBroker
from pydantic import ValidationError

from cashout_client.backend import Engine, UnknownOutcomeError
from cashout_contracts.bets import RegisterBet
from cashout_contracts.markets import MarketUpdated
from cashout_contracts.quotes import QuoteOffered

engine, logger = Engine.from_env(), logging.getLogger("upstream")
skip_invalid = ExceptionMiddleware({ValidationError: lambda error: logger.error("%s", error)})
broker = KafkaBroker(engine.settings.kafka_bootstrap, middlewares=[skip_invalid], logger=logger)
screens = broker.publisher("sportsbook.screens")


def on(topic, **options):
    return broker.subscriber(topic, group_id=topic, auto_offset_reset="earliest", **options)


# After an error, such as an unknown outcome, the record is read again. A repeat changes nothing.
@on("sportsbook.prices", ack_policy=AckPolicy.NACK_ON_ERROR)
async def price(market: MarketUpdated):
    await engine.publish(market)


@on("sportsbook.bets", ack_policy=AckPolicy.NACK_ON_ERROR)
async def register(bet: RegisterBet):
    if reason := (await engine.ask(bet)).reason:
        logger.error("bet %s was refused: %s", bet.bet_id, reason)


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
