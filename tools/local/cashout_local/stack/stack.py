"""Runs the whole local stack in one directory: both servers, the migration and the services."""

import os
import secrets
import shlex
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cashout_local.stack import pidfile, signals, state
from cashout_local.stack.kafka import Kafka
from cashout_local.stack.kafka_jars import java_command
from cashout_local.stack.postgres import Postgres, program
from cashout_local.stack.process import STOP_GRACE_SECONDS, Server, start_together, stop_together
from cashout_local.stack.reporting import StackError, step
from cashout_local.stack.service import Service, migrate

_OWNER_PID_FILE = "run/owner"


class Stack:
    """The parts of a stack. `settings` holds every `CASHOUT_*` value that its services get."""

    def __init__(
        self, directory: Path, services: Sequence[str], extra_settings: Mapping[str, str]
    ) -> None:
        self.directory = directory
        self.env_file = directory / "stack.env"
        self.postgres = Postgres(directory)
        self.kafka = Kafka(directory)
        self.settings = {
            "CASHOUT_TOPIC_PARTITIONS": "4",
            **_inherited_settings(),
            "CASHOUT_KAFKA_BOOTSTRAP": self.kafka.bootstrap,
            "CASHOUT_DATABASE_URL": self.postgres.url,
            "CASHOUT_OFFER_KEYS": state.get_or_create(directory, "offer-key", secrets.token_hex),
            "CASHOUT_JWT_KEY": state.get_or_create(directory, "jwt-key", secrets.token_hex),
            "CASHOUT_TOPIC_REPLICATION": "1",
            **extra_settings,
        }
        self.services = {name: Service(directory, name, self.settings) for name in services}
        self.detached = False

    def start(self, *, migrated: bool = True) -> None:
        # Install first, so that each download shows as a step of its own.
        program("postgres")
        java_command()
        with step("Starting Kafka and PostgreSQL"):
            start_together(self._servers())
        if migrated:
            with step("Creating tables and topics"):
                migrate(self.settings)
        if self.services:
            with step(f"Starting {', '.join(self.services)}"):
                start_together(list(self.services.values()))
        exported = dict(self.settings)
        if gateway := self.services.get("gateway"):
            exported["CASHOUT_GATEWAY_URL"] = gateway.url
        lines = (f"{name}={shlex.quote(value)}\n" for name, value in sorted(exported.items()))
        state.write_private(self.env_file, "".join(lines))

    def check(self) -> None:
        """Raise if any part has exited."""
        for part in (*self._servers(), *self.services.values()):
            part.check()

    def detach(self) -> None:
        """Leave everything running when `running_stack` ends, until `stop_stack`."""
        self.detached = True

    def stop(self) -> None:
        # Services go first: they need both servers to finish their work in progress.
        stop_together(self.services.values())
        stop_together(self._servers())

    def _servers(self) -> list[Server]:
        return [*self.kafka.nodes, self.postgres]


@contextmanager
def running_stack(
    directory: Path,
    settings: Mapping[str, str] | None = None,
    *,
    services: Sequence[str],
    migrated: bool = True,
) -> Iterator[Stack]:
    """Run a stack for the length of the block, and leave no process however the block ends.

    `settings` are `CASHOUT_*` values that override the environment's and the stack's own.
    SIGTERM and SIGHUP arrive in the block as KeyboardInterrupt.
    """
    directory = directory.expanduser().absolute()
    with signals.on_stop_signal(signals.interrupt), _exclusive_use(directory):
        stack = Stack(directory, services, settings or {})
        try:
            stack.start(migrated=migrated)
            yield stack
        finally:
            if not stack.detached:
                with signals.on_stop_signal(signals.ignore):
                    stack.stop()


def stop_stack(directory: Path) -> bool:
    """Stop a stack that another process started, and return whether any of it was running."""
    directory = directory.expanduser().absolute()
    try:
        # Signal a foreground `cashout up` first: it stops its own stack and exits cleanly.
        stopped = [pidfile.stop(directory / _OWNER_PID_FILE, 3 * STOP_GRACE_SECONDS)]
        pid_files = _pid_files(directory)
        servers = [path for path in pid_files if path.stem.startswith(("kafka", "postgres"))]
        for group in (set(pid_files) - set(servers), servers):
            with ThreadPoolExecutor() as pool:
                stopped += pool.map(lambda path: pidfile.stop(path, STOP_GRACE_SECONDS), group)
    except OSError as error:
        raise _unusable(directory, error) from error
    return any(stopped)


@contextmanager
def _exclusive_use(directory: Path) -> Iterator[None]:
    already_running = StackError(
        f"a stack is already running in {directory}. "
        f"Stop it with: cashout down --dir {shlex.quote(str(directory))}"
    )
    lock = FileLock(directory / "run/lock")
    try:
        if not directory.is_dir():
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The directory will contain secrets, and is often inside somebody's repository.
            (directory / ".gitignore").write_text("*\n")
        lock.acquire(blocking=False)
    except Timeout:
        raise already_running from None
    except OSError as error:
        raise _unusable(directory, error) from error
    try:
        if any(map(pidfile.find, _pid_files(directory))):
            raise already_running
        pidfile.record(directory / _OWNER_PID_FILE, os.getpid())
        yield
    finally:
        (directory / _OWNER_PID_FILE).unlink(missing_ok=True)
        lock.release()


def _inherited_settings() -> dict[str, str]:
    # Credentials for another cluster would not work on this one. An empty setting counts as unset.
    blanked = (
        "CASHOUT_KAFKA_SECURITY_",
        "CASHOUT_KAFKA_SASL_",
        "CASHOUT_KAFKA_SSL_",
        "CASHOUT_JWKS_",
        "CASHOUT_STAFF_",
    )
    return {
        name: "" if name.startswith(blanked) else value
        for name, value in os.environ.items()
        if name.startswith("CASHOUT_")
    }


def _pid_files(directory: Path) -> list[Path]:
    return sorted(directory.glob("run/*.pid"))


def _unusable(directory: Path, error: OSError) -> StackError:
    return StackError(f"cannot use {directory} as a stack's directory: {error.strerror}")
