"""Which faults come when, and the proof that the system got over each."""

import asyncio
import random
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from functools import partial

from cashout_local.stack import StackError
from tests.long.faults.checker import Breach
from tests.long.faults.rig import ANSWERED
from tests.long.faults.waiting import BreachError, must, until

RECOVERY_SECONDS = 120
_TRIES = 3


def plan(seed, count, kinds):
    """Each kind once, as far as `count` allows, then those with a minimum, the rest by weight."""
    chance = random.Random(f"{seed}/plan")
    chosen = chance.sample(kinds, min(count, len(kinds)))
    for kind in (kind for kind in kinds if kind.at_least_one_in):
        missing = count // kind.at_least_one_in - chosen.count(kind)
        chosen += [kind] * min(missing, count - len(chosen))
    while len(chosen) < count:
        chosen.append(min(kinds, key=lambda kind: (chosen.count(kind) + 0.5) / kind.weight))
    chance.shuffle(chosen)
    # Each takes a place at random in the part of the plan that is open to it.
    faults = [None] * count
    for fault in sorted(chosen, key=lambda fault: fault.early or 1):
        free = [place for place, taken in enumerate(faults) if not taken]
        allowed = [place for place in free if place < count * (fault.early or 1)]
        faults[chance.choice(allowed or free[:1])] = fault
    return faults


class Schedule:
    """Spreads faults evenly over the commands. Those that hold nothing in common overlap."""

    def __init__(self, rig, traffic, report, seed):
        self._rig, self._traffic, self._report, self._seed = rig, traffic, report, seed
        self._locks = defaultdict(asyncio.Lock)
        self._early_left = 0

    async def run(self, faults, commands):
        self._early_left = sum(bool(fault.early) for fault in faults)
        async with asyncio.TaskGroup() as running:
            for number, fault in enumerate(faults):
                await self._reach(commands * (number + 1) // (len(faults) + 1))
                running.create_task(self._land(fault, random.Random(f"{self._seed}/f{number}")))
            await self._reach(commands)

    async def _reach(self, commands):
        while (before := self._traffic.commands) < commands:
            if not await until(lambda: self._traffic.commands > before, 2 * RECOVERY_SECONDS):
                raise BreachError(f"the load stands still at {before} commands")

    async def _land(self, fault, chance):
        # Held until it has recovered, or the next kill could cure what this one broke.
        async with AsyncExitStack() as held:
            for name in sorted(fault.holds or fault.affects):
                await held.enter_async_context(self._locks[name])
            for _ in range(_TRIES):
                began = time.monotonic()
                try:
                    landed = await fault.inject(self._rig, self._traffic, chance)
                    healed = time.monotonic()
                    await asyncio.gather(*map(self._recovered, fault.affects))
                except (StackError, TimeoutError) as error:
                    raise BreachError(f"{fault.name}: {error}") from error
                self._report.fault(fault.name, landed, healed - began, time.monotonic() - healed)
                if landed:
                    break
            else:
                detail = f"{fault.name} did not land in {_TRIES} tries"
                self._report.breaches.append(Breach("every_fault_lands", "the run", detail))
                self._report.warn(self._report.breaches)
            self._early_left -= bool(fault.early)
            if fault.early and not self._early_left:
                # No failover is left, and a standby would slow the rest of the run.
                await self._rig.store.drop_standby()

    async def _recovered(self, service):
        """Each replica is ready, and work that is new since the fault gets done."""
        deadline = time.monotonic() + RECOVERY_SECONDS
        replicas = self._rig.members(service)
        if not replicas:
            return
        works = self._traffic.probe(*ANSWERED[service]) if service in ANSWERED else self._delivers()
        signs = {f"{r.name} is not ready": partial(asyncio.to_thread, r.is_ready) for r in replicas}
        for complaint, sign in {f"{service} does no work": works, **signs}.items():
            await must(sign, complaint, deadline - time.monotonic())

    def _delivers(self):
        before = {each: each.calls["well"] for each in (self._rig.receiver, self._rig.wallet)}
        return lambda: all(each.calls["well"] > calls for each, calls in before.items())
