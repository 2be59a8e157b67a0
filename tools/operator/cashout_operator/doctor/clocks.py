"""Checks that this machine's clock and Kafka's agree with PostgreSQL's, which the engine uses."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import text

from cashout_connection.settings import KafkaSettings
from cashout_contracts.quotes import RequestQuote
from cashout_contracts.topics import Topic
from cashout_kafka.inspection import broker_clocks
from cashout_operator.doctor.findings import Finding, fault, note, ok
from cashout_store.database import Database

_MAX_SKEW_SECONDS = 1
_NOW = text("SELECT extract(epoch FROM clock_timestamp())")
# A broker tells its time only by stamping a record. This one is refused, and changes nothing.
_PROBE = RequestQuote(bet_id="cashout-doctor", account_id="cashout-doctor")


class _Skew(NamedTuple):
    """How many seconds a clock is ahead of ours. It is a range, as reading a clock takes time."""

    at_least: float
    at_most: float


async def check_own_clock(database: Database) -> AsyncIterator[Finding]:
    yield _compare("this machine", _Skew(0, 0), await _skew_of_postgresql(database))


async def check_broker_clocks(
    settings: KafkaSettings, database: Database
) -> AsyncIterator[Finding]:
    postgresql = await _skew_of_postgresql(database)
    probe = _PROBE.model_dump_json().encode()
    async with broker_clocks(settings, Topic.QUOTE_REQUESTS, probe) as clocks:
        for broker, read in clocks.items():
            yield _compare(f"broker {broker}", await _measure(read), postgresql)
    if not clocks:
        yield note(
            "clocks",
            f"Kafka's were not read: that needs Write on {settings.topic(Topic.QUOTE_REQUESTS)}, "
            "and message.timestamp.type=LogAppendTime there",
        )


async def _skew_of_postgresql(database: Database) -> _Skew:
    async with database.transaction() as connection:
        return await _measure(partial(connection.scalar, _NOW))


async def _measure(read_clock: Callable[[], Awaitable[Any]]) -> _Skew:
    asked_at = time.time()
    theirs = float(await read_clock())
    return _Skew(theirs - time.time(), theirs - asked_at)


def _compare(whose: str, skew: _Skew, postgresql: _Skew) -> Finding:
    ahead, behind = skew.at_least - postgresql.at_most, postgresql.at_least - skew.at_most
    if (seconds := max(ahead, behind)) > _MAX_SKEW_SECONDS:
        direction = "ahead of" if ahead > behind else "behind"
        found = f"{whose} is {seconds:.1f} s {direction} PostgreSQL"
        return fault("clocks", found, "Keep every machine's clock in step with NTP.")
    return ok("clocks", f"{whose} is in step with PostgreSQL")
