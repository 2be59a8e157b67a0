"""The job queue in PostgreSQL that webhooks and wallet transfers both use.

A worker claims the due jobs with a lease, tries each one, and records the results. The lease only
postpones the job's `next_try_at`, so a job whose worker dies becomes due again by itself.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from prometheus_client import Counter
from sqlalchemy import Table, text

from cashout_runtime.loops import Loop
from cashout_store.bulk import columns_of, insert_rows
from cashout_store.database import Connection, Database, retry_races

Job = TypeVar("Job", bound=NamedTuple)

_MAX_RUNNING_JOBS = 64
_SHUTDOWN_SECONDS = 2
_LEASE_MARGIN_SECONDS = 5


class JobResult(NamedTuple):
    """The result of one try of a job."""

    event_id: str
    state: str
    error: str | None = None
    retry_seconds: float | None = None
    """The wait before the next try, or None if the job is finished."""
    pause_seconds: float = 0
    """How long the destination has asked us to send it nothing. This may be infinite."""


@dataclass(frozen=True)
class JobQueue(Generic[Job]):
    """A table with one job for each event. In the pieces of SQL, `job` is the table's row."""

    table: Table
    job_type: type[Job]
    tries_counter: Counter
    is_unfinished: str
    """A condition that keeps a late result from overwriting a finished job."""
    is_ready: str = "true"
    """A condition that a due job must also meet to be claimed."""
    set_on_claim: Sequence[str] = ()
    set_on_result: Sequence[str] = ()
    """More assignments, which may read the `JobResult` as `result`."""
    after_results: str = "SELECT"
    """A statement that may read the updated jobs as `recorded`, each with its `pause_seconds`."""

    async def enqueue(self, connection: Connection, jobs: Sequence[Job]) -> None:
        """Store the jobs. A job for an event that already has one is ignored."""
        await insert_rows(connection, self.table, jobs, "ON CONFLICT DO NOTHING")

    async def claim(self, connection: Connection, limit: int, lease_seconds: float) -> list[Job]:
        """Lease the longest-due jobs, and return them as they were before the claim."""
        lease = "next_try_at = now() + make_interval(secs => :lease_seconds)"
        statement = text(f"""
            WITH due AS MATERIALIZED (
                SELECT {", ".join(self.job_type._fields)} FROM {self.table.name} AS job
                WHERE next_try_at <= now() AND {self.is_ready}
                ORDER BY next_try_at LIMIT :limit FOR UPDATE SKIP LOCKED
            )
            UPDATE {self.table.name} AS job SET {", ".join([lease, *self.set_on_claim])}
            FROM due WHERE job.event_id = due.event_id
            RETURNING due.*
        """)
        rows = await connection.execute(statement, {"limit": limit, "lease_seconds": lease_seconds})
        return [self.job_type._make(row) for row in rows]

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
                WHERE job.event_id = result.event_id AND {self.is_unfinished}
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
        super().__init__(name, self._record_and_claim, idle_seconds=0.25)
        self._database = database
        self._queue = queue
        self._try_job = try_job
        self._lease_seconds = max_try_seconds + _LEASE_MARGIN_SECONDS
        self._on_recorded = on_recorded
        self._tries: set[asyncio.Future[JobResult]] = set()

    async def run(self) -> None:
        """Run until stopped. The tries that are still running then get a moment to end."""
        try:
            await super().run()
            if self._tries:
                await asyncio.wait(self._tries, timeout=_SHUTDOWN_SECONDS)
                await self._record_ended()
        except Exception as error:
            self.progress.record_failure(error)
        finally:
            for running in self._tries:
                running.cancel()

    async def _record_and_claim(self) -> None:
        await self._record_ended()
        if free := _MAX_RUNNING_JOBS - len(self._tries):
            # A claim is a write, so its COMMIT waits until the standby has the jobs.
            async with self._database.transaction() as connection:
                jobs = await self._queue.claim(connection, free, self._lease_seconds)
            for job in jobs:
                started = asyncio.ensure_future(self._try_job(job))
                started.add_done_callback(lambda _: self.wake())
                self._tries.add(started)

    async def _record_ended(self) -> None:
        """Record the tries that have ended. A job with no recorded result is tried again."""
        ended = {each for each in self._tries if each.done()}
        self._tries -= ended
        failed = {each for each in ended if each.cancelled() or each.exception()}
        if results := [each.result() for each in ended - failed]:
            await self._record(results)
            self._on_recorded()
        for each in failed:
            each.result()  # Raises, so that the pass fails with the try's error.

    @retry_races
    async def _record(self, results: Sequence[JobResult]) -> None:
        async with self._database.transaction() as connection:
            await self._queue.record(connection, results)
        for result in results:
            self._queue.tries_counter.labels(result.state).inc()
