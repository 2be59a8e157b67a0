"""Prices that drift and now and then jump, on markets that are suspended or switched off at times.

In play a halt is brief. Before the match it outlasts the intake limit, and is sent only once.
A stop may have a mistake, a low sequence or a shorter stop after it. The markets' source is down
now and then. One group's margin and limit keep changing.
"""

import asyncio
import itertools
import json
import random
import time
from contextlib import contextmanager

from tests.long.faults.history import INTAKE_LIMIT_SECONDS, Halt, Policy
from tests.long.faults.price_rules import BRAND, DEDUCTION, PROBABILITIES
from tests.support.messages import control, heartbeat, market, new_id, policy, timestamp

PRE_MATCH = [f"pre-match-{number}" for number in range(12)]
IN_PLAY = [f"in-play-{number}" for number in range(6)]
BUILDERS = {"builder-pre-match": PRE_MATCH[:2], "builder-in-play": IN_PLAY[:2]}
"""With their parts. A builder is never halted or in play by itself."""
NEW_CUSTOMERS = "segment:new"
EXCLUDED_ACCOUNTS = [f"excluded-{number}" for number in range(3)]

_NEW_CUSTOMERS_TERMS = {"grace_seconds": 4, "extra_delay_seconds": 1}
_SAME_EVENT = {PRE_MATCH[-1]: PRE_MATCH[-2]}
_TICK_SECONDS = 0.5
_SOURCE = "campaign"
_LIMITS = {"EUR": "200", "JPY": "20000", "KWD": "20"}


class Feed:
    def __init__(self, seed, publish, recording, partition_counts):
        """The recording gets each policy, and the halts that outlast the intake limit."""
        self._chance = random.Random(f"{seed}/feed")
        self._publish, self._halts, self._policies = publish, recording.halts, recording.policies
        self._partition_counts = partition_counts
        self._down_until = 0
        self._in_force = {}
        self._low_sequences = itertools.count()

    async def run(self):
        terms = policy("group", NEW_CUSTOMERS, **_NEW_CUSTOMERS_TERMS, correlation_id=new_id("c"))
        self._publish("controls", f"policy:group:{NEW_CUSTOMERS}", json.dumps(terms), -1)
        await asyncio.gather(
            self._tick(), self._halt_now_and_then(), self._change_the_margin(), self._exclude()
        )

    @contextmanager
    def halted(self, topics, partition=-1, each=2):
        """Halt `each` pre-match markets through each topic, until the block ends."""
        free = [name for name in PRE_MATCH if not self._is_halted(name)]
        names = self._chance.sample(free, each * len(topics))
        chosen = list(zip(itertools.cycle(topics), names, strict=False))
        for topic, name in chosen:
            self._send(topic, name, False, partition)
        yield [self._in_force[pair] for pair in chosen]
        for topic, name in chosen:
            self._send(topic, name, True)

    async def _tick(self):
        for tick in itertools.count():
            self._send("controls", IN_PLAY[0], self._chance.random() > 0.05)
            for name in IN_PLAY:
                self._send("markets", name, self._chance.random() > 0.02)
            for name in PRE_MATCH if tick % 10 == 0 else ():
                if ("markets", name) not in self._in_force:
                    self._send("markets", name, True)
            for name in BUILDERS if tick % 10 == 0 else ():
                self._send_builder(name)
            self._send_heartbeats()
            await asyncio.sleep(_TICK_SECONDS)

    def _send_builder(self, name):
        parts = [{"market_id": part, "selection_id": "home"} for part in BUILDERS[name]]
        message = market(name, self._odds(), source=_SOURCE, depends_on=parts)
        self._publish("markets", name, json.dumps(message), -1)

    def _send_heartbeats(self):
        partitions, status = range(self._partition_counts["markets"]), "up"
        if time.monotonic() < self._down_until:
            return
        if self._chance.random() < 0.005:
            partitions, status = [self._chance.choice(partitions)], "down"
            self._down_until = time.monotonic() + self._chance.choice((0, INTAKE_LIMIT_SECONDS + 1))
        for partition in partitions:
            beat = json.dumps(heartbeat(_SOURCE, status))
            self._publish("markets", f"source:{_SOURCE}", beat, partition)

    async def _halt_now_and_then(self):
        for topic in itertools.cycle(("markets", "controls")):
            await asyncio.sleep(self._chance.uniform(2, 6))
            with self.halted([topic], each=1):
                await asyncio.sleep(INTAKE_LIMIT_SECONDS + self._chance.uniform(2, 15))

    async def _change_the_margin(self):
        for margin in itertools.cycle(("0.02", "0.08", None, "0", "0.11")):
            self._policies.append(sent := Policy(margin, time.time()))

            def on_acknowledged(sent=sent):
                sent.acknowledged_at = time.time()

            limit = {"max_amount": _LIMITS} if margin in ("0.02", "0.08", "0") else {}
            message = policy("group", BRAND, margin=margin, **limit, correlation_id=new_id("c"))
            key = f"policy:group:{BRAND}"
            self._publish("controls", key, json.dumps(message), -1, on_acknowledged)
            await asyncio.sleep(self._chance.uniform(2, 12))

    async def _exclude(self):
        """Each account is stopped in turn with `cancel_orders`, until an expiry or a lift."""
        for account_id in itertools.cycle(EXCLUDED_ACCOUNTS):
            expires = self._chance.random() < 0.5
            expiry = {"expires_at": timestamp(self._chance.uniform(0.5, 3))} if expires else {}
            self._control_account(account_id, False, cancel_orders=True, **expiry)
            await asyncio.sleep(self._chance.uniform(0, 3))
            if not expires:
                self._control_account(account_id, True)
            await asyncio.sleep(1)

    def _control_account(self, account_id, enabled, **fields):
        message = control("account", account_id, enabled, correlation_id=new_id("c"), **fields)
        self._publish("controls", f"account:{account_id}", json.dumps(message))

    def _is_halted(self, name):
        return any(name == halted for _, halted in self._in_force)

    def _send(self, topic, name, is_open, partition=-1):
        on_acknowledged = None
        if is_open and (halt := self._in_force.pop((topic, name), None)):
            halt.lifted_at = time.time()
            if not halt.forbids(halt.lifted_at):
                self._halts[name].remove(halt)
        elif not is_open and (topic, name) not in self._in_force:
            halt = self._in_force[topic, name] = Halt(topic, name)
            self._halts[name].append(halt)

            def on_acknowledged():
                halt.acknowledged_at = time.time()

        if topic == "controls":
            for message in self._controls(name, is_open):
                value = json.dumps(message | {"correlation_id": new_id("c")})
                self._publish(topic, f"market:{name}", value, partition, on_acknowledged)
                on_acknowledged = None
        else:
            status, delay = "open" if is_open else "suspended", int(name in IN_PLAY)
            message = market(name, self._odds(), status=status, delay_seconds=delay, source=_SOURCE)
            message["selections"].append(
                {"selection_id": "handicap", "probabilities": PROBABILITIES}
            )
            message |= {"event_id": _SAME_EVENT.get(name, name), "deductions": [DEDUCTION]}
            self._publish(topic, name, json.dumps(message), partition, on_acknowledged)

    def _controls(self, name, is_open):
        first = control("market", name, is_open)
        if is_open:
            return [first]
        return self._chance.choice(
            (
                [first],
                [first | {"sequence": next(self._low_sequences)}],
                [first | {"expires_at": "2020-01-01T00:00:00"}],
                [first, control("market", name, False, expires_at=timestamp(1))],
            )
        )

    def _odds(self):
        if self._chance.random() < 0.03:
            return "2.20"
        return self._chance.choice(("1.99", "2.00", "2.01"))
