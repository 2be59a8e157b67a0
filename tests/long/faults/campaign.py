"""One campaign: load and faults together, then quiet, then judgement."""

import asyncio
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from decimal import Decimal

import uvloop
from confluent_kafka import KafkaException

from tests.long.faults.checker import EARLY_RULES, Breach, judge
from tests.long.faults.history import Entry, Recording
from tests.long.faults.receiver import Receiver
from tests.long.faults.report import Report
from tests.long.faults.rig import GROUPS, STATE_TOPICS, Rig
from tests.long.faults.schedule import RECOVERY_SECONDS, Schedule
from tests.long.faults.traffic import OUTPUTS, Traffic
from tests.long.faults.waiting import BreachError, until
from tests.long.faults.wallet import Wallet
from tests.long.faults.wallet_rules import Owed
from tests.long.faults.workload import STORIES, stories
from tests.model.payments import Model

_JUDGED_EARLY = 0.1
"""The share of bets that are judged as soon as their story ends, as well as after the run."""

_LAST_CONTROLS_SECONDS = 10
_UNFINISHED = {
    "ready timers": "SELECT count(*) FROM ready_timers",
    "cashouts in their delay": "SELECT count(*) FROM bets WHERE due_at IS NOT NULL",
    "outbox rows": "SELECT count(*) FROM outbox",
    "webhooks": "SELECT count(*) FROM deliveries WHERE next_try_at IS NOT NULL",
    "ledger entries": "SELECT count(*) FROM ledger_queue",
    "transfers": "SELECT count(*) FROM transfers WHERE ended_at IS NULL OR unannounced",
}
_LEDGER = """
    SELECT bet_id, event_id, account_id, currency, exponent,
        amount_minor * (CAST(credit = 'customer' AS int) - CAST(debit = 'customer' AS int))
    FROM ledger
"""


@dataclass(frozen=True)
class Campaign:
    seed: int
    commands: int
    """At least this many: the load goes on until the last fault is over."""
    faults: list
    replicas: dict = field(default_factory=lambda: {"commit": 2, "quote": 2, "notifier": 2})
    bets_at_once: int = 2500
    bug: str | None = None
    """A name from planted.py."""
    stories: dict = field(default_factory=STORIES.copy)
    """With their weights."""

    def run(self, servers, directory, say=print):
        report = Report(say)
        uvloop.run(self._run(servers, directory, report))
        report.finish()
        return report

    async def _run(self, servers, directory, report):
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
        recording = Recording(with_notifier="notifier" in self.replicas)
        with closing(Wallet(self.seed, recording.applied)) as wallet:
            with closing(Rig(servers, directory, Receiver(recording.webhook), wallet)) as rig:
                await rig.start(self.replicas, self.bug)
                if not await self._load(rig, recording, report):
                    # Most rules would take the work in hand for lost work.
                    for history in recording.histories({}):
                        report.breaches += judge(history, EARLY_RULES)
                    return
                ledger = await _ledger(rig)
            # The audit asks the wallet, which the checker would starve if they ran together.
            if not self.bug:  # A planted bug is for the checker to find alone.
                report.say("Auditing")
                wallet.mood = "well"
                status, said = await rig.run_command("audit")
                report.breaches += [Breach("the_audit_passes", "the store", said)] if status else []
        report.say("Checking")
        _check(recording, ledger, wallet.balances, report)
        if "quote" in self.replicas:
            _check_controls(recording, report)

    async def _load(self, rig, recording, report):
        """Returns whether the run reached its end."""
        told, chance = stories(self.seed, self.stories), random.Random(self.seed)

        def judge_early(bet_id):
            if chance.random() < _JUDGED_EARLY:
                report.warn(judge(recording.so_far(bet_id), EARLY_RULES))

        traffic = Traffic(rig, recording, self.seed, told, self.bets_at_once, judge_early)
        fatal = []
        with closing(traffic):
            report.commands, report.routes = traffic.kinds, traffic.routes
            try:
                await self._play(rig, traffic, report)
            except* BreachError as errors:
                fatal = [Breach(e.rule, "the run", str(e)) for e in _leaves(errors)]
        report.warn(fatal)
        report.breaches += fatal
        report.totals.update(rig.notes)
        report.totals["records that Kafka did not acknowledge"] = traffic.unacknowledged
        return not fatal

    async def _play(self, rig, traffic, report):
        async with asyncio.TaskGroup() as tasks:
            feed = tasks.create_task(traffic.feed.run())
            load = tasks.create_task(traffic.run())
            await Schedule(rig, traffic, report, self.seed).run(self.faults, self.commands)
            report.say(f"{traffic.commands:>9,} commands  Waiting for the last answers")
            traffic.bets_at_once = 0
            await _come_to_rest(rig, traffic)
            feed.cancel()
            load.cancel()


async def _come_to_rest(rig, traffic):
    """Wait until nothing is under way. An answer that has not come by then never will."""
    work = seen = None

    async def has_changed():
        nonlocal work
        try:
            work = await _work_in_hand(rig, traffic)
        except KafkaException as error:
            work = {"Kafka cannot be asked": str(error)}
        return work != seen

    while work != {}:
        if not await until(has_changed, RECOVERY_SECONDS):
            raise BreachError(f"work stands still: {work}")
        seen = work
        await asyncio.sleep(0.5 if work else 0)
    for replica in rig.members(*rig.replicas):
        if not await until(lambda r=replica: asyncio.to_thread(r.is_ready), RECOVERY_SECONDS):
            raise BreachError(f"{replica.name} is not ready at the end")


async def _work_in_hand(rig, traffic):
    """Looks in the order in which work flows, so that none can slip past behind the look."""
    produced, work = traffic.produced, {"unsent": traffic.in_flight + len(traffic.paused)}

    async def unread(service):
        for topic in GROUPS[service].values() if service in rig.replicas else ():
            if topic not in STATE_TOPICS:  # The feed never rests.
                work[topic] = await rig.unread(topic)

    async def stored(*names):
        work.update({name: await rig.value(_UNFINISHED[name]) for name in names})

    await unread("quote")
    await unread("commit")
    await stored("cashouts in their delay", "ready timers", "outbox rows")
    await unread("notifier")
    if "notifier" in rig.replicas:
        await stored("webhooks", "ledger entries", "transfers")
    for topic in OUTPUTS:
        ends = enumerate(await rig.ends(topic))
        work[f"unread {topic}"] = sum(end != traffic.read_to.get((topic, p), 0) for p, end in ends)
    work["new"] = traffic.produced - produced + len(traffic.paused)
    return {name: count for name, count in work.items() if count}


async def _ledger(rig):
    entries = defaultdict(list)
    for bet_id, event_id, account_id, currency, exponent, minor in await rig.query(_LEDGER):
        amount = Decimal(minor).scaleb(-exponent)
        entries[bet_id].append(Entry(event_id, account_id, amount, currency))
    return entries


def _check(recording, ledger, balances, report):
    owed, model = Owed(), Model(recording.state_records)
    for history in recording.histories(ledger):
        report.count(history)
        report.breaches += judge(history)
        wrong = model.judge(recording.command_records.pop(history.bet_id, ()), history.events)
        rule = "the_model_allows_every_payment"
        report.breaches += [Breach(rule, history.bet_id, line) for line in wrong]
        if history.applied is not None:
            owed.add(history)
    rule = "balances_equal_the_sum_of_wallet_delta"
    report.breaches += [Breach(rule, "the wallet", line) for line in owed.differences(balances)]
    if strays := recording.webhooks:
        detail = f"{len(strays)} bodies are not on the events topic"
        report.breaches.append(Breach("every_webhook_is_an_event", "the run", detail))
    report.duplicates = recording.duplicates
    report.totals["halts that outlasted the intake limit"] = sum(map(len, recording.halts.values()))
    report.totals["changes of policy"] = len(recording.policies)


def _check_controls(recording, report):
    """The feed never rests, so its last few may still be on their way."""
    until = recording.state_records[-1].acknowledged_at - _LAST_CONTROLS_SECONDS
    sent = (r for r in recording.state_records if r.topic == "controls" and r.at < until)
    asked = {record.read().get("correlation_id") for record in sent} - {None}
    rule, unanswered = "every_control_is_answered", asked - recording.answered_controls
    report.breaches += [Breach(rule, asker, "got no answer") for asker in unanswered]
    report.totals["controls and policies answered"] = len(recording.answered_controls)


def _leaves(error):
    if isinstance(error, ExceptionGroup):
        return [leaf for each in error.exceptions for leaf in _leaves(each)]
    return [error]
