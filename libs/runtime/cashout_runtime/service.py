"""A service is a FastStream application whose lifespan runs its loops and its HTTP server."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Protocol, cast

from fastapi import FastAPI
from faststream import FastStream

from cashout_runtime import logs, tracing
from cashout_runtime.garbage import tune_garbage_collector
from cashout_runtime.health import Check, health_routes
from cashout_runtime.http_server import HttpServer, listen
from cashout_runtime.loops import Loop, Progress
from cashout_runtime.settings import Settings
from cashout_store.database import Database
from cashout_store.migrate import check_schema

GRACE_SECONDS = 3
"""How long work that is under way may take to finish at shutdown."""
_EXIT_SECONDS = 15


class Broker(Protocol):
    """A FastStream broker that also reports its health. `cashout_kafka.broker` has the real one."""

    service: str
    settings: Settings
    loops: list[Loop]

    def progress(self) -> list[Progress]: ...
    def checks(self) -> dict[str, Check]: ...
    async def disconnect(self) -> None: ...


def create_app(
    broker: Broker,
    database: Database,
    *,
    loops: Sequence[Loop] = (),
    checks: Mapping[str, Check] | None = None,
    warnings: Mapping[str, Check] | None = None,
    closers: Sequence[Callable[[], Awaitable[None]]] = (),
    http: FastAPI | None = None,
) -> FastStream:
    """Return an application that starts at once and waits for any dependency that is down.

    `checks` are added to `/readyz`, beside one for each loop and subscriber. `warnings` are shown
    there without failing it. `closers` are called last at shutdown. `http` holds the service's own
    routes. Pass the application to `run_app`.
    """
    loops = [
        Loop("database", partial(check_schema, database), idle_seconds=2),
        *broker.loops,
        *loops,
    ]
    http = http or FastAPI(openapi_url=None)
    server = HttpServer(http)
    http.include_router(
        health_routes(
            [*(loop.progress for loop in loops), *broker.progress()],
            {**(checks or {}), **broker.checks()},
            warnings or {},
            is_stopping=lambda: server.should_exit,
        )
    )

    @asynccontextmanager
    async def lifespan(host: str, port: int) -> AsyncIterator[None]:
        logs.configure(broker.service, broker.settings.log_level)
        tracing.configure(broker.service)
        tune_garbage_collector()
        tasks = [asyncio.create_task(server.serve([listen(host, port)]))]
        tasks += [asyncio.create_task(loop.run()) for loop in loops]
        logs.log.info("started", port=port)
        yield  # FastStream runs the subscribers until SIGTERM or SIGINT, then stops them.
        await _finish(tasks)
        await _finish([asyncio.ensure_future(close()) for close in (*closers, broker.disconnect)])
        await _finish([asyncio.ensure_future(database.close())])
        logs.log.info("stopped")

    async def begin_shutdown() -> None:
        _force_exit_after(_EXIT_SECONDS)
        server.stop()
        for loop in loops:
            loop.stop()

    return FastStream(
        cast(Any, broker),
        lifespan=lifespan,
        on_shutdown=[begin_shutdown],
        logger=None,
        serializer=None,
    )


async def run_app(app: FastStream, host: str, port: int) -> None:
    """Run until SIGTERM or SIGINT. `app.run` does too, but wakes ten times a second to check."""
    signalled = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    async with app.lifespan_context(host=host, port=port):
        await app.start()
        await signalled.wait()
        await app.stop()


def _force_exit_after(seconds: float) -> None:
    # Kafka's client can hang for ever while its broker is down. Exiting loses nothing: records
    # that are not acknowledged, and rows still in the outbox, are picked up after a restart.
    timer = threading.Timer(seconds, os._exit, [1])
    timer.daemon = True
    timer.start()


async def _finish(tasks: Sequence[asyncio.Future[None]]) -> None:
    """Wait for the tasks, and cancel those that outlast the grace period."""
    _, late = await asyncio.wait(tasks, timeout=GRACE_SECONDS)
    for task in late:
        task.cancel()
    await asyncio.wait(tasks, timeout=1)
