"""The commit service: its FastStream application, and all of its wiring."""

from datetime import timedelta
from functools import partial

from faststream import FastStream

from cashout_commit.batch.priority import LEGS_TO_FILL
from cashout_commit.batch.transaction import Committer
from cashout_commit.orders.search import OrderSearch
from cashout_commit.outbox.relay import Relay
from cashout_commit.outbox.survey import OutboxSurvey
from cashout_commit.rules.state import Decisions
from cashout_commit.settings import Settings
from cashout_commit.subscribers import CommandHandler
from cashout_commit.timer_loops import DueFinder, TimerRunner, decide_due, fill_ready
from cashout_commit.unsettled import UnsettledSweep
from cashout_commit.upkeep import delete_old_attempts, measure, retry_set_aside
from cashout_contracts.topics import Topic
from cashout_kafka.broker import Broker
from cashout_kafka.cluster import Cluster
from cashout_kafka.publisher import Publisher
from cashout_recovery.caught_up import CaughtUpOffsets
from cashout_recovery.checkpoints import update_checkpoints
from cashout_recovery.offsets import StoredOffsets
from cashout_recovery.store_check import CheckedDatabase
from cashout_runtime.loops import Loop
from cashout_runtime.service import create_app
from cashout_store.schema.offsets import commit_offsets


def build() -> FastStream:
    settings = Settings.load()
    database = CheckedDatabase(settings, reads_journal=True)
    publisher, cluster = Publisher(settings), Cluster(settings)

    relay = Relay(database, publisher)
    relay_loop = Loop("relay", relay.publish, idle_seconds=0.5, quiet_seconds=1)
    survey = OutboxSurvey(database)
    outbox_survey = Loop("outbox survey", survey.measure, idle_seconds=0.25, quiet_seconds=2)
    checkpoint = partial(update_checkpoints, database, cluster)
    checkpoint_loop = Loop("checkpoints", checkpoint, idle_seconds=1, quiet_seconds=3)

    def on_commit(decisions: Decisions) -> None:
        relay.expect_rows()
        relay_loop.wake()
        for loop in (relay_loop, outbox_survey, checkpoint_loop, due_loop):
            loop.expect_work()
        if decisions.ready_timers:
            ready_orders.loop.wake()

    committer = Committer(database, settings, on_commit, relay_loop.is_busy)
    commands = CommandHandler(committer, publisher, Topic.COMMANDS).handle
    bulk = CommandHandler(committer, publisher, Topic.BULK).handle_bulk
    broker = Broker("commit", settings)
    offsets = CaughtUpOffsets(database, commit_offsets, Topic.COMMANDS)
    consumer = broker.subscribe(Topic.COMMANDS, commands, group="commit", stored=offsets)
    bulk_offsets = StoredOffsets(database, commit_offsets, Topic.BULK)
    broker.subscribe(Topic.BULK, bulk, group="commit-bulk", stored=bulk_offsets)

    terms, sample = settings.terms(), consumer.watcher.wake
    fill, limit = partial(fill_ready, committer), partial(committer.background_limit, LEGS_TO_FILL)
    ready_orders = TimerRunner(database, fill, sample, limit, for_orders=True)
    orders = OrderSearch(database, committer, terms, ready_orders.is_behind)
    decide, batch_size = partial(decide_due, committer, terms), settings.batch_size
    ready_cashouts = TimerRunner(database, decide, sample, lambda: batch_size, for_orders=False)
    due = DueFinder(database, terms, on_found=ready_cashouts.loop.wake).find
    due_loop = Loop("due cashouts", due, idle_seconds=0.1, quiet_seconds=5)
    retry = Loop("set-aside bets", partial(retry_set_aside, database, committer), idle_seconds=60)

    def on_pending() -> None:
        due_loop.expect_work()
        consumer.watcher.expect_work()  # Any replica's timer may wait for our next sample.

    survey_bets = partial(measure, database, retry.wake, on_pending)
    retention = timedelta(days=settings.attempt_retention_days)

    return create_app(
        broker,
        database,
        loops=[
            relay_loop,
            outbox_survey,
            checkpoint_loop,
            due_loop,
            ready_cashouts.loop,
            ready_orders.loop,
            *orders.loops,
            retry,
            Loop("bet survey", survey_bets, idle_seconds=2),
            Loop("unsettled bets", UnsettledSweep(database).step, idle_seconds=120),
            Loop("retention", partial(delete_old_attempts, database, retention), idle_seconds=60),
        ],
        checks={"outbox": survey.problem},
        closers=[publisher.close, cluster.close],
    )
