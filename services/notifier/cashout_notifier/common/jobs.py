"""The job queue in PostgreSQL that webhooks and wallet transfers both use.

A worker claims the due jobs with a lease, tries each one, and records the results. The lease only
postpones the job's `next_try_at`, so a job whose worker dies becomes due again by itself.

A backlog can be a thousand times what PostgreSQL's statistics say. So each table is read by a
condition that only one index can serve, and that holds whichever way round a join is run.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from prometheus_client import Counter
from sqlalchemy import Table, text

from cashout_notifier.common.throttle import Allowance, Throttle
from cashout_runtime.logs import log
from cashout_runtime.loops import Loop
from cashout_store.bulk import columns_of, insert_rows
from cashout_store.database import Connection, Database, retry_races
from cashout_store.queue_head import QueueHead

_SHUTDOWN_SECONDS = 2
_LEASE_MARGIN_SECONDS = 5


class JobRow(Protocol):
    """A `NamedTuple` of a job's columns."""

    @property
    def event_id(self) -> str: ...
    @property
    def account_id(self) -> str: ...


Job = TypeVar("Job", bound=JobRow)


class JobResult(NamedTuple):
    """The result of one try of a job."""

    event_id: str
    state: str
    error: str | None = None
    """Why the call failed, or None if the receiver answered as it should."""
    retry_seconds: float | None = None
    """The wait before the next try, or None if the job is finished."""
    pause_seconds: float = 0
    """How long the destination has asked us to send it nothing. This may be infinite."""


@dataclass(frozen=True)
class JobQueue(Generic[Job]):
    """A table with one job for each event. In the pieces of SQL, `job` is the table's row."""

    table: Table
    job_type: type[Any]
    tries_counter: Counter
    is_unfinished: str
    """A condition that keeps a late result from overwriting a finished job."""
    is_open: str = "true"
    """A condition on the whole queue. While it is false, no job is claimed."""
    is_ready: str = "true"
    """A condition that a due job must also meet to be claimed."""
    set_on_claim: Sequence[str] = ()
    set_on_result: Sequence[str] = ()
    """More assignments, which may read the `JobResult` as `result`."""
    after_results: str = "SELECT"
    """A statement that may read the updated jobs as `recorded`, each with its `pause_seconds`."""

    async def enqueue(self, connection: Connection, jobs: Sequence[NamedTuple]) -> None:
        """Store the jobs. A job for an event that already has one is ignored."""
        await insert_rows(connection, self.table, jobs, "ON CONFLICT DO NOTHING")

    async def lock_due(
        self, connection: Connection, head: QueueHead, allowed: Allowance
    ) -> list[Job]:
        """Lock and return the jobs that are due and ready."""
        ready = f"""
            {self.table.name} AS job WHERE next_try_at BETWEEN :head AND now() AND {self.is_ready}
        """
        # `min` makes a closed queue give a row of nulls. The head then stays where it is, and so
        # does not pass the jobs that are waiting.
        search = text(f"""
            SELECT min((SELECT next_try_at FROM {ready} ORDER BY 1 LIMIT 1)), min(now())
            WHERE {self.is_open}
        """)
        oldest, _ = await head.find(connection, search)
        if oldest is None:
            return []
        statement = text(f"""
            SELECT {", ".join(self.job_type._fields)} FROM {ready} AND account_id <> ALL(:skipped)
            ORDER BY next_try_at {"DESC" if allowed.newest_first else ""}
            LIMIT :limit FOR UPDATE SKIP LOCKED
        """)
        values = {"head": oldest, "skipped": allowed.skipped_accounts, "limit": allowed.tries}
        return [self.job_type._make(row) for row in await connection.execute(statement, values)]

    async def claim(self, connection: Connection, jobs: list[Job], lease_seconds: float) -> None:
        """Lease jobs that this transaction has locked."""
        lease = "next_try_at = now() + make_interval(secs => :lease_seconds)"
        statement = text(f"""
            UPDATE {self.table.name} AS job SET {", ".join([lease, *self.set_on_claim])}
            WHERE event_id = ANY(:event_ids)
        """)
        values = {"event_ids": [job.event_id for job in jobs], "lease_seconds": lease_seconds}
        await connection.execute(statement, values)

    async def record(self, connection: Connection, results: Sequence[JobResult]) -> None:
        assignments = [
            "state = result.state",
            "tries = tries + 1",
            "last_error = result.error",
            "next_try_at = now() + make_interval(secs => result.retry_seconds)",
            *self.set_on_result,
        ]
        statement = text(f"""
            WITH recorded AS (
                UPDATE {self.table.name} AS job SET {", ".join(assignments)}
                FROM unnest(
                    CAST(:event_id AS text[]), CAST(:state AS text[]), CAST(:error AS text[]),
                    CAST(:retry_seconds AS float8[]), CAST(:pause_seconds AS float8[])
                ) AS result (event_id, state, error, retry_seconds, pause_seconds)
                WHERE job.event_id = ANY(CAST(:event_id AS text[]))
                    AND job.event_id = result.event_id AND {self.is_unfinished}
                RETURNING job.*, result.pause_seconds
            )
            {self.after_results}
        """)
        await connection.execute(statement, columns_of(JobResult, results))


class Worker(Loop, Generic[Job]):
    """Tries many jobs at once. A pass never waits for a try, so a slow job delays no other."""

    def __init__(
        self,
        name: str,
        database: Database,
        queue: JobQueue[Job],
        try_job: Callable[[Job], Awaitable[JobResult]],
        *,
        max_try_seconds: float,
        on_recorded: Callable[[], None] = lambda: None,
    ) -> None:
        """`max_try_seconds` is the longest that `try_job` can take."""
        super().__init__(name, self._record_and_claim, idle_seconds=0.25, quiet_seconds=1)
        self._database = database
        self._queue = queue
        self._try_job = try_job
        self._lease_seconds = max_try_seconds + _LEASE_MARGIN_SECONDS
        self._on_recorded = on_recorded
        self._tries: set[asyncio.Future[JobResult]] = set()
        self._head = QueueHead()
        self._throttle = Throttle()

    @property
    def is_paused(self) -> bool:
        """Whether the receiver seems to be down, and gets only probes."""
        return self._throttle.is_paused

    async def run(self) -> None:
        """Run until stopped. The tries that are still running then get a moment to end."""
        try:
            await super().run()
            if self._tries:
                await asyncio.wait(self._tries, timeout=_SHUTDOWN_SECONDS)
                await self._record_and_claim(may_claim=False)
        except Exception as error:
            self.progress.record_failure(error)
        finally:
            for running in self._tries:
                running.cancel()

    async def _record_and_claim(self, *, may_claim: bool = True) -> bool:
        """Record the tries that have ended, and start more. A job with no result is tried again."""
        ended = {each for each in self._tries if each.done()}
        self._tries -= ended
        failed = {each for each in ended if each.cancelled() or each.exception()}
        results = [each.result() for each in ended - failed]
        allowed = self._throttle.allowance(time.monotonic()) if may_claim else Allowance(0, [])
        if not (ended or allowed.tries):
            return False
        due, claimed = await self._store(results, allowed)
        for job in claimed:
            self._throttle.record_start(job.account_id, time.monotonic())
            started = asyncio.ensure_future(self._try_job(job))
            started.add_done_callback(partial(self._on_ended, job.account_id))
            self._tries.add(started)
        for result in results:
            self._queue.tries_counter.labels(result.state).inc()
        if results:
            self._on_recorded()
        for each in failed:
            each.result()  # Raises, so that the pass fails with the try's error.
        # Other accounts' jobs may be due behind those that did not fit their shares.
        return len(claimed) < len(due) == allowed.tries

    @retry_races
    async def _store(
        self, results: Sequence[JobResult], allowed: Allowance
    ) -> tuple[list[Job], list[Job]]:
        """Record the results and claim jobs. Return the jobs that were due, and those claimed."""
        # A claim is a write, so its COMMIT waits until the standby has the jobs.
        async with self._database.transaction() as connection:
            if results:
                await self._queue.record(connection, results)
            if not allowed.tries:
                return [], []
            due = await self._queue.lock_due(connection, self._head, allowed)
            admitted = self._throttle.admit([job.account_id for job in due])
            if claimed := list(compress(due, admitted)):
                await self._queue.claim(connection, claimed, self._lease_seconds)
        return due, claimed

    def _on_ended(self, account_id: str, ended: asyncio.Future[JobResult]) -> None:
        was_paused = self.is_paused
        if ended.cancelled() or ended.exception() or ended.result().error:
            self._throttle.record_failure(account_id, time.monotonic())
        else:
            self._throttle.record_success(account_id, time.monotonic())
        if self.is_paused != was_paused:
            log.warning("calls resumed" if was_paused else "calls paused", loop=self.progress.name)
        self.expect_work()
        self.wake()
