"""Running a service: its loops, its health routes, and a shutdown that always ends."""

import asyncio
import gc
import os
import signal
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest

from cashout_contracts.errors import CashoutError
from cashout_runtime import logs, tracing
from cashout_runtime.kafka.subscriber import Subscriber
from cashout_runtime.loops import Loop
from cashout_runtime.settings import Settings
from cashout_store.database import Database
from cashout_store.migrate import check_schema

_GRACE_SECONDS = 3
_EXIT_SECONDS = 15

_CHECK_OK = Gauge("cashout_check_ok", "Whether a check of /readyz passes", ["check"])


@dataclass(frozen=True)
class Service:
    name: str
    settings: Settings
    database: Database
    subscribers: Sequence[Subscriber] = ()
    loops: Sequence[Loop] = ()
    checks: Mapping[str, Callable[[], str | None]] = field(default_factory=dict)
    """Problems that fail readiness although every loop is turning."""
    closers: Sequence[Callable[[], Awaitable[None]]] = ()
    app: FastAPI = field(default_factory=lambda: FastAPI(openapi_url=None))


async def run(service: Service, host: str, port: int) -> None:
    """Serve until SIGTERM or SIGINT. A dependency that is down is waited for, not fatal."""
    logs.configure(service.name, service.settings.log_level)
    tracing.configure(service.name)
    # A batch makes tens of thousands of short-lived objects. By default the collector would walk
    # them, and all that was imported, many times for each batch.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
    listener = _listen(host, port)
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)

    store = Loop("database", partial(check_schema, service.database), idle_seconds=1)
    loops = [store, *service.loops, *(loop for s in service.subscribers for loop in s.loops)]
    _add_health_routes(service, loops, stopping)
    config = uvicorn.Config(
        service.app,
        log_config=None,
        access_log=False,
        ws="websockets-sansio",
        ws_max_size=16 * 1024,
        ws_per_message_deflate=False,  # Its buffers would cost more than all else in a socket.
    )
    server = _Server(config)
    tasks = [asyncio.create_task(loop.run()) for loop in loops]
    tasks.append(asyncio.create_task(server.serve([listener])))
    logs.log.info("started", port=port)

    await stopping.wait()
    # Kafka's client can hang without limit while its broker is away. Leaving loses nothing:
    # whatever is not acknowledged, or is still in the outbox, is taken up again.
    deadline = threading.Timer(_EXIT_SECONDS, os._exit, [1])
    deadline.daemon = True
    deadline.start()
    server.should_exit = True
    for loop in loops:
        loop.stop()
    await _finish(tasks)
    closers = [*(s.close for s in service.subscribers), *service.closers, service.database.close]
    await _finish([asyncio.ensure_future(close()) for close in closers])
    logs.log.info("stopped")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `run` handles them.


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise CashoutError(f"cannot listen on {host}:{port}: {error.strerror}") from None


async def _finish(tasks: Sequence[asyncio.Future[None]]) -> None:
    _, late = await asyncio.wait(tasks, timeout=_GRACE_SECONDS)
    for task in late:
        task.cancel()
    await asyncio.wait(tasks, timeout=1)


def _add_health_routes(service: Service, loops: Sequence[Loop], stopping: asyncio.Event) -> None:
    checks = {loop.name: loop.problem for loop in loops} | dict(service.checks)
    checks |= {f"{s.topic} partitions": s.problem for s in service.subscribers}

    @service.app.get("/healthz", include_in_schema=False)
    async def healthz() -> Response:
        stuck = [loop.name for loop in loops if loop.stuck]
        return JSONResponse({"alive": not stuck, "stuck": stuck}, 503 if stuck else 200)

    @service.app.get("/readyz", include_in_schema=False)
    async def readyz() -> Response:
        problems = {name: check() for name, check in checks.items()}
        ready = not any(problems.values()) and not stopping.is_set()
        shown = {name: problem or "ok" for name, problem in problems.items()}
        return JSONResponse({"ready": ready, "checks": shown}, 200 if ready else 503)

    @service.app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        for name, check in checks.items():
            _CHECK_OK.labels(name).set(not check())
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
