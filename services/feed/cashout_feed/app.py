"""The feed service: its FastStream application, and all of its wiring."""

from faststream import FastStream

from cashout_feed.betfair.live import BetfairProvider
from cashout_feed.common.provider import POLL_SECONDS, Provider
from cashout_feed.common.settings import Settings
from cashout_feed.common.store import FeedStore
from cashout_feed.lease import Lease
from cashout_feed.runner import Runner
from cashout_feed.uof.live import UofProvider
from cashout_kafka.broker import Broker
from cashout_kafka.publisher import Publisher
from cashout_runtime.loops import Loop
from cashout_runtime.service import create_app
from cashout_store.database import Database


def build() -> FastStream:
    settings = Settings.load()
    url = settings.database_url.get_secret_value()
    database, publisher = Database(url, primary_only=True), Publisher(settings)
    lease = Lease(database, settings.feed, settings.feed_lease_seconds)
    store = FeedStore(database, settings.feed)

    def new_provider() -> Provider:
        if settings.feed == "uof":
            return UofProvider(settings, store)
        return BetfairProvider(settings)

    runner = Runner(new_provider, lease, store, publisher)

    async def close() -> None:
        await runner.close()
        await publisher.close()

    return create_app(
        Broker("feed", settings),
        database,
        loops=[
            Loop("lease", lease.take_or_renew, idle_seconds=settings.feed_lease_seconds / 5),
            Loop("provider", runner.run_pass, idle_seconds=POLL_SECONDS),
        ],
        checks={"sources": runner.problem},
        closers=[close],
    )
