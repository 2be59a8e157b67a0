"""The notifier: its FastStream application, and all of its wiring."""

from functools import partial

from faststream import FastStream

from cashout_contracts.topics import Topic
from cashout_kafka.broker import Broker
from cashout_kafka.publisher import Publisher
from cashout_notifier.common.jobs import Worker
from cashout_notifier.common.retention import OLD_DELIVERIES, OLD_OFFERS, delete_old
from cashout_notifier.common.settings import Settings
from cashout_notifier.subscribers import EventHandler, OfferHandler
from cashout_notifier.survey import Survey
from cashout_notifier.wallet import ledger, outcomes, transfers
from cashout_notifier.wallet.client import WalletClient
from cashout_notifier.wallet.payer import MAX_CALLS_PER_TRY, pay
from cashout_notifier.wallet.reconciler import reconcile
from cashout_notifier.wallet.start import WalletStart
from cashout_notifier.webhooks import deliveries
from cashout_notifier.webhooks.sender import WebhookSender
from cashout_recovery.offsets import StoredOffsets
from cashout_recovery.store_check import CheckedDatabase
from cashout_runtime.loops import Loop
from cashout_runtime.service import create_app
from cashout_store.queue_head import QueueHead
from cashout_store.schema.offsets import notifier_offsets


def build() -> FastStream:
    settings = Settings.load()
    database = CheckedDatabase(settings)
    publisher = Publisher(settings)

    delete_deliveries = partial(
        delete_old, database, OLD_DELIVERIES, settings.delivery_retention_days, QueueHead()
    )
    delete_offers = partial(
        delete_old, database, OLD_OFFERS, settings.offer_retention_days, QueueHead()
    )
    publish_outcomes = partial(outcomes.publish_outcomes, database, publisher, QueueHead())
    announce = Loop("announce", publish_outcomes, idle_seconds=1)
    loops = [
        announce,
        Loop("queue survey", Survey(database).update_metrics, idle_seconds=2),
        Loop("retention", delete_deliveries, idle_seconds=60),
        Loop("offer retention", delete_offers, idle_seconds=60),
    ]
    closers = [publisher.close]
    # Webhooks and the wallet each have a worker, so that if one hangs it does not delay the other.
    wake_webhooks = wake_wallet = _do_nothing
    if settings.webhook_url:
        webhooks = WebhookSender(settings)
        webhook_worker = Worker(
            "webhooks",
            database,
            deliveries.queue_for(str(settings.webhook_url)),
            webhooks.send,
            max_try_seconds=settings.webhook_timeout_seconds,
        )
        wake_webhooks = webhook_worker.wake
        loops.append(webhook_worker)
        closers.append(webhooks.close)
    if settings.wallet_url:
        wallet = WalletClient(settings)
        wallet_worker = Worker(
            "wallet",
            database,
            transfers.QUEUE,
            partial(pay, wallet),
            max_try_seconds=MAX_CALLS_PER_TRY * settings.wallet_timeout_seconds,
            on_recorded=announce.wake,
        )
        wake_wallet = wallet_worker.wake
        start = WalletStart(database, settings.wallet_pay_from)

        async def check() -> None:
            if not wallet_worker.is_paused:
                await reconcile(database, wallet, settings.wallet_recheck_seconds)

        loops += [
            wallet_worker,
            Loop("wallet start", start.store, idle_seconds=1),
            Loop("wallet check", check, idle_seconds=1),
        ]
        closers.append(wallet.close)
    # Every replica makes transfers, even one that has no wallet to send them to.
    make_transfers = partial(ledger.make_transfers, database, ledger.new_head(), wake_wallet)
    ledger_loop = Loop("ledger", make_transfers, idle_seconds=0.2, quiet_seconds=2)
    loops.append(ledger_loop)

    def on_events() -> None:
        wake_webhooks()
        ledger_loop.expect_work()

    events = EventHandler(database, publisher, settings, on_handled=on_events)

    broker = Broker("notifier", settings)
    stored = partial(StoredOffsets, database, notifier_offsets)
    broker.subscribe(Topic.EVENTS, events.handle, group="notifier", stored=stored(Topic.EVENTS))
    if settings.offer_retention_days:
        log_offers = OfferHandler(database, publisher).handle
        broker.subscribe(
            Topic.QUOTES, log_offers, group="notifier-offers", stored=stored(Topic.QUOTES)
        )
    return create_app(broker, database, loops=loops, closers=closers)


def _do_nothing() -> None:
    pass
