"""The quote service: its FastStream application, and all of its wiring."""

from datetime import timedelta
from functools import partial

from faststream import FastStream

from cashout_contracts.topics import Topic
from cashout_kafka.broker import Broker
from cashout_kafka.cluster import Cluster
from cashout_kafka.publisher import Publisher
from cashout_quote.intake.changes import delete_old_changes
from cashout_quote.intake.upkeep import MarketCleaner, measure_markets
from cashout_quote.intake_lag import IntakeOffsets
from cashout_quote.market_handler import MarketHandler
from cashout_quote.settings import Settings
from cashout_quote.subscribers import ControlHandler, QuoteHandler
from cashout_recovery.store_check import CheckedDatabase
from cashout_runtime.loops import Loop
from cashout_runtime.service import create_app


def build() -> FastStream:
    settings = Settings.load()
    database = CheckedDatabase(settings)
    publisher = Publisher(settings)
    controls = ControlHandler(database, publisher, settings.terms())
    quotes = QuoteHandler(database, publisher, settings.terms(), settings.keyring())
    cleaner = MarketCleaner(database, timedelta(days=settings.market_retention_days))

    cluster, max_lag = Cluster(settings), settings.terms().max_intake_lag
    market_offsets = IntakeOffsets(database, cluster, Topic.MARKETS, max_lag)
    control_offsets = IntakeOffsets(database, cluster, Topic.CONTROLS, max_lag)
    markets = MarketHandler(database, publisher, market_offsets, settings)

    broker = Broker("quote", settings)
    broker.subscribe(Topic.MARKETS, markets.handle, group="quote-markets", stored=market_offsets)
    broker.subscribe(
        Topic.CONTROLS, controls.handle, group="quote-controls", stored=control_offsets
    )
    broker.subscribe(Topic.QUOTE_REQUESTS, quotes.handle, group="quote")
    return create_app(
        broker,
        database,
        loops=[
            markets.deferred_loop,
            Loop("price survey", partial(measure_markets, database), idle_seconds=5),
            Loop("retention", cleaner.step, idle_seconds=60),
            Loop("change retention", partial(delete_old_changes, database), idle_seconds=10),
        ],
        checks={
            "markets intake": market_offsets.problem,
            "controls intake": control_offsets.problem,
        },
        closers=[publisher.close, cluster.close],
    )
