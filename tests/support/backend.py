"""The backend client, on a test's engine."""

from cashout_client.backend import Engine, KafkaSettings
from cashout_contracts.catalog import MESSAGES
from cashout_contracts.topics import Topic
from tests.support import messages

_MODELS = {kind: model for topic in Topic for kind, model in MESSAGES.get(topic, {}).items()}


def backend(engine, timeout_seconds=60, **settings):
    own = {
        "kafka_bootstrap": engine.settings["CASHOUT_KAFKA_BOOTSTRAP"],
        "topic_prefix": engine.settings["CASHOUT_TOPIC_PREFIX"],
    }
    return Engine(KafkaSettings(**own | settings), timeout_seconds=timeout_seconds)


def typed(message):
    """The model of a message that tests/support/messages.py has built."""
    return _MODELS[message["type"]](**message)


async def new_offer(connection, market_id, **quote_fields):
    """Register a new bet on the market, and return an offer for it."""
    bet = typed(messages.bet(market_id))
    assert (await connection.ask(bet)).status == "applied"
    offer = await connection.quote(bet.bet_id, bet.account_id, **quote_fields)
    assert offer.type == "quote.offered", offer
    return offer
