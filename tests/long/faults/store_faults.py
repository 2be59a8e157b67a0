"""Faults in which the store loses history: a failover, and a restore from a backup."""

import asyncio
import json
import os
import signal
import time
from contextlib import suppress
from datetime import UTC, datetime

from tests.long.faults.history import Loss, time_of
from tests.long.faults.waiting import BreachError, must, until

# A row bears the time at which its transaction began, and may be committed this much later.
_TRANSACTION_SECONDS = 5

_CANCEL_COMMITS = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
_EVENTS_SINCE = "SELECT bet_id, version, occurred_at FROM bet_events WHERE occurred_at > $1"
_HAS_EVENT = "SELECT FROM bet_events WHERE bet_id = $1 AND version = $2 AND occurred_at = $3"
_DECIDED_SINCE = """
    SELECT (SELECT count(*) FROM bet_events WHERE occurred_at > $1)
        + (SELECT count(*) FROM operations WHERE created_at > $1 OR decided_at > $1)
"""
_IS_RECOVERING = "SELECT EXISTS (SELECT FROM recoveries WHERE finished_at IS NULL)"


async def fail_over(rig, traffic, chance):
    """Lands if the primary showed events that the promoted standby lacks."""
    store = rig.store
    if not store.copy:
        await store.add_standby()
    # Freezing the receiver would not do: it would find the log in its socket when it woke up.
    os.kill(await rig.value("SELECT pid FROM pg_stat_replication"), signal.SIGSTOP)
    stalled_at = datetime.now(UTC)
    # Waiting for the services' own timeout is slow, so most COMMITs are cancelled before that.
    cancels = chance.random() < 0.8

    async def shows_new_events():
        if cancels:
            await rig.query(_CANCEL_COMMITS)
        await asyncio.sleep(0.5)
        return await rig.query(f"{_EVENTS_SINCE} LIMIT 1", stalled_at)

    await until(shows_new_events)
    await asyncio.sleep(1.5)  # Time for a relay to publish them, if it would.
    unreplicated = await rig.query(_EVENTS_SINCE, stalled_at)
    await _lose_history(rig, traffic, stalled_at.timestamp(), restored=False)
    for bet_id, version, at in unreplicated:
        heard = traffic.recording.so_far(bet_id).events
        if any((e["bet_version"], time_of(e)) == (version, at.timestamp()) for e in heard):
            detail = f"version {version} of {bet_id} was published, and the standby lacks it"
            raise BreachError(detail, "nothing_leaves_before_the_standby_has_it")
    landed = bool(unreplicated) and not await rig.query(_HAS_EVENT, *unreplicated[0])
    await store.add_standby()
    return landed


async def restore(rig, traffic, chance):
    """Lands if the restored store lacks an event that was published. The services keep running."""
    began_at = time.time()
    await (rig.store.stop_standby() if rig.store.copy else rig.store.back_up())
    backed_up_at = time.time()
    await asyncio.sleep(chance.uniform(1, 3))
    await must(
        lambda: traffic.last_event and time_of(json.loads(traffic.last_event)) > backed_up_at,
        "nothing is published",
    )
    event = json.loads(traffic.last_event)
    published = (
        event["bet_id"],
        event["bet_version"],
        datetime.fromisoformat(event["occurred_at"]),
    )
    # The backup has nothing from after this, so the services have written whatever is newer.
    since = datetime.now(UTC)
    await _lose_history(rig, traffic, began_at, restored=True)
    landed = not await rig.query(_HAS_EVENT, *published)

    async def have_stopped():
        stopped = await _ask_for_recovery(rig)
        if count := await rig.value(_DECIDED_SINCE, since):
            detail = f"{count} events and operations were added to the restored store"
            raise BreachError(detail, "nothing_is_decided_before_recovery")
        return stopped

    await must(have_stopped, "a service does not ask for `cashout recover`")
    if chance.random() < 0.6 or await _interrupt_recovery(rig, chance):
        status, said = await rig.run_command("recover")
        if status:
            raise BreachError(said, "the_recovery_finishes")
    return landed


async def _lose_history(rig, traffic, since, *, restored):
    killed_at = await rig.store.switch_to_copy()
    traffic.recording.losses.append(Loss(since - _TRANSACTION_SECONDS, killed_at, restored))


async def _ask_for_recovery(rig):
    """Whether every replica's readiness names the command."""
    answers = [asyncio.to_thread(r.get, "/readyz") for r in rig.members(*rig.replicas)]
    return all("cashout recover" in text for _, text in await asyncio.gather(*answers))


async def _interrupt_recovery(rig, chance):
    """Kill `cashout recover` soon after it has begun. Returns whether it has to be run again."""
    process = await rig.start_command("recover")

    async def has_begun():
        return process.returncode is not None or await rig.value(_IS_RECOVERING)

    try:
        await until(has_begun)
        await asyncio.sleep(chance.uniform(0, 0.5))
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
    if not await rig.value(_IS_RECOVERING):
        return process.returncode > 0
    rig.notes["recoveries that were killed and run again"] += 1
    await asyncio.sleep(1)
    if not await until(lambda: _ask_for_recovery(rig), 10):
        detail = "a service went on after half a recovery"
        raise BreachError(detail, "nothing_is_decided_before_recovery")
    return True
