"""Opens a connection to the right one of a URL's hosts, directly or through a pooler."""

import asyncio
import random
import socket
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple
from uuid import uuid4

import asyncpg

from cashout_store.asyncpg_internals import Host, socket_of
from cashout_store.errors import CONNECT_ERRORS, StoreDownError, why_not_connected
from cashout_store.url import parse_url

_CONNECT_SECONDS = 3
_CHECK_SECONDS = 8
_STEPS_PER_SECOND = 20

# Ask the server what it is. asyncpg would trust what is announced at login, and a pooler keeps
# announcing a standby after it has been promoted.
_DESCRIBE = """
    SELECT pg_backend_pid(), pg_is_in_recovery(), current_setting('transaction_read_only') = 'on'
"""
_TCP_OPTIONS = {
    "keepalives_idle": "TCP_KEEPIDLE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}


class _Session(NamedTuple):
    pooled: bool
    standby: bool
    read_only: bool


_TARGETS: Mapping[str, Callable[[_Session], bool]] = {
    "any": lambda _: True,
    "read-write": lambda session: not session.read_only,
    "read-only": lambda session: session.read_only,
    "primary": lambda session: not session.standby,
    "standby": lambda session: session.standby,
}


class DriverConnection(asyncpg.Connection):  # type: ignore[misc]
    """An asyncpg connection that also works behind a pooler."""

    pooled = False
    keeps_statements = False

    async def prepare(self, query: str, *, name: str | None = None, **options: Any) -> Any:
        """Prepare a statement. SQLAlchemy calls this for every statement, and caches the result.

        Behind a pooler, the next transaction may run on another of the server's connections. There
        a statement gets no name, so asyncpg sends its text each time. Elsewhere its name is unique,
        so that a pooler that went unnoticed can never run another process's statement.
        """
        name = f"cashout_{uuid4().hex}" if self.keeps_statements else ""
        return await super().prepare(query, name=name, **options)

    async def describe_session(self) -> _Session:
        # Not `async with`: after a timeout, its rollback would wait for a server that has frozen.
        await self.execute("BEGIN")
        pid, standby, read_only = await self.fetchrow(_DESCRIBE)
        await self.execute("COMMIT")
        # A pooler announces a made-up process id, so it differs from the server's real one.
        return _Session(pid != self.get_server_pid(), standby, read_only)

    def set_tcp_options(self, options: Mapping[str, str]) -> None:
        """Set keepalives as libpq does: they are on by default, and 0 keeps the system's value."""
        tcp = socket_of(self)
        if tcp.family == socket.AF_UNIX:
            return
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, int(options.get("keepalives", 1)))
        for name, constant in _TCP_OPTIONS.items():
            if (value := int(options.get(name, 0))) > 0 and hasattr(socket, constant):
                try:
                    tcp.setsockopt(socket.IPPROTO_TCP, getattr(socket, constant), value)
                except OSError:
                    raise StoreDownError(f"the system refuses the URL's {name}") from None


class Connector:
    """Tries each of the URL's hosts, starting with the one that answered last.

    asyncpg can try several hosts too, but has one timeout for all, which a hung host uses up.
    """

    def __init__(self, url: str, timeout_seconds: float | None, *, primary_only: bool) -> None:
        self._url = parse_url(url)
        self._hosts = list(self._url.hosts)
        self._timeout_seconds = timeout_seconds
        seconds = int(self._url.options.get("connect_timeout", _CONNECT_SECONDS))
        self._connect_seconds = seconds if seconds > 0 else None
        if self._url.options.get("load_balance_hosts") == "random":
            random.shuffle(self._hosts)
        target = "read-write" if primary_only else self._url.options.get("target_session_attrs")
        self._targets = ["standby", "any"] if target == "prefer-standby" else [target or "any"]

    async def connect(self) -> DriverConnection:
        causes: list[str] = []
        for target in self._targets:
            for host in list(self._hosts):
                try:
                    async with _timeout_in_steps(self._connect_seconds):
                        if connection := await self._connect_to(host, target):
                            return connection
                    causes.append(_mismatch(target))
                except CONNECT_ERRORS as error:
                    causes.append(why_not_connected(error))
                self._hosts.sort(key=host.__eq__)  # Move it to the end.
        raise StoreDownError(f"PostgreSQL is unavailable: {'; '.join(dict.fromkeys(causes))}")

    async def _connect_to(self, host: Host, target: str) -> DriverConnection | None:
        """Return None if the host is not of the kind that `target` asks for."""
        connection: DriverConnection = await asyncpg.connect(
            self._url.driver_url,
            host=host.name,
            port=host.port,
            target_session_attrs="any",
            timeout=None,
            command_timeout=self._timeout_seconds,
            connection_class=DriverConnection,
            statement_cache_size=0,  # asyncpg's own cache, which would name its statements.
        )
        try:
            connection.set_tcp_options(self._url.options)
            session = await connection.describe_session()
        except BaseException:
            connection.terminate()
            raise
        if not _TARGETS[target](session):
            connection.terminate()
            return None
        connection.pooled = session.pooled
        if chosen := self._url.options.get("prepared_statements"):
            connection.keeps_statements = chosen == "true"
        elif self._url.options.get("pgbouncer") != "true":
            connection.keeps_statements = not session.pooled
        return connection


@asynccontextmanager
async def _timeout_in_steps(seconds: int | None) -> AsyncIterator[None]:
    """Time out later if this process is busy, so that its own delay is not blamed on the server.

    Connecting takes dozens of turns of the event loop, and each step lasts at least one turn.
    """

    async def count_down() -> None:
        if seconds:
            for _ in range(seconds * _STEPS_PER_SECOND):
                await asyncio.sleep(1 / _STEPS_PER_SECOND)
            timeout.reschedule(0)

    async with asyncio.timeout(None) as timeout:
        counter = asyncio.create_task(count_down())
        try:
            yield
        finally:
            counter.cancel()


class Pooling(NamedTuple):
    pooled: bool
    warning: str | None
    """What the pooler must do for this URL to work, if that cannot be seen from here."""


async def check_pooling(url: str) -> Pooling:
    """Connect as a service does, and report whether there is a pooler in between.

    If that fails, `StoreDownError` names what is needed: another pool mode, say.
    """
    connection = await Connector(url, _CHECK_SECONDS, primary_only=False).connect()
    connection.terminate()
    if connection.pooled and connection.keeps_statements:
        return Pooling(
            pooled=True,
            warning="prepared_statements=true needs session mode, or PgBouncer 1.21 or later "
            "with max_prepared_statements above 0: otherwise remove it from the URL",
        )
    return Pooling(connection.pooled, warning=None)


def _mismatch(target: str) -> str:
    if target == "read-write":
        return "it is read-only"
    return f"it does not match target_session_attrs={target}"
