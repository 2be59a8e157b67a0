"""Runs child processes, either to their end or as servers."""

import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import psutil

from cashout_local.stack import pidfile
from cashout_local.stack.reporting import StackError, last_lines

Command = Sequence[str | Path]

START_TIMEOUT_SECONDS = 120
STOP_GRACE_SECONDS = 30


def run(what: str, command: Command, *, stdin: str = "", **options: Any) -> None:
    """Run a program to its end. If it fails, the error quotes the end of its output."""
    with _spawn(what, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as child:
        try:
            output, _ = child.communicate(stdin.encode())
        finally:
            _end(child, signal.SIGKILL, 0)
    if child.returncode:
        raise StackError(f"{what} failed:\n{last_lines(output.decode(errors='replace'))}")


class Server(ABC):
    """A restartable process. Its log is in `directory`/logs and its pid file in `directory`/run.

    As a context manager it is started on entry and stopped on exit.
    """

    stop_signal = signal.SIGTERM

    def __init__(self, directory: Path, name: str) -> None:
        self.name = name
        self.directory = directory.absolute()
        self.log_file = self.directory / "logs" / f"{name}.log"
        self._pid_file = self.directory / "run" / f"{name}.pid"
        self._child: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @abstractmethod
    def launch(self) -> None:
        """Start the process without waiting for it to be ready."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether the server takes requests."""

    @property
    def pid(self) -> int:
        return self._launched().pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def start(self) -> None:
        """Launch the server and wait until it is ready. A failed start leaves no process."""
        if self.running:
            raise StackError(f"{self.name} is already running")
        try:
            self.launch()
            self.wait_ready()
        except BaseException:
            self.kill()
            raise

    def wait_ready(self, timeout_seconds: float = START_TIMEOUT_SECONDS) -> None:
        if not pidfile.wait_until(lambda: not self.running or self.is_ready(), timeout_seconds):
            raise self._failure(f"was not ready after {timeout_seconds:g} seconds")
        self.check()

    def check(self) -> None:
        """Raise, quoting the log, if the process has ended."""
        if not self.running:
            raise self._failure(f"exited with status {self._launched().returncode}")

    def send_signal(self, number: signal.Signals) -> None:
        self._launched().send_signal(number)

    def stop(self, grace_seconds: float = STOP_GRACE_SECONDS) -> int | None:
        """Stop the server, by force after `grace_seconds`. Return its exit status, if it ran."""
        return self._finish(self.stop_signal, grace_seconds)

    def kill(self) -> None:
        """Send SIGKILL to the process and all of its children, as in a crash."""
        self._finish(signal.SIGKILL, 0)

    def output(self) -> str:
        """Return what the server has logged since its latest launch."""
        with self.log_file.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _launch(self, command: Command, **options: Any) -> None:
        for path in (self.log_file, self._pid_file):
            path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            self._log_start = log.tell()
            self._child = _spawn(
                self.name, command, stdin=subprocess.DEVNULL, stdout=log, **options
            )
        pidfile.record(self._pid_file, self._child.pid, self.stop_signal)

    def _finish(self, first_signal: signal.Signals, grace_seconds: float) -> int | None:
        if self._child is None:
            return None
        _end(self._child, first_signal, grace_seconds)
        self._pid_file.unlink(missing_ok=True)
        return self._child.returncode

    def _launched(self) -> subprocess.Popen[bytes]:
        if self._child is None:
            raise StackError(f"{self.name} has not been started")
        return self._child

    def _failure(self, what: str) -> StackError:
        return StackError(f"{self.name} {what}. From {self.log_file}:\n{last_lines(self.output())}")


def start_together(parts: Sequence[Server]) -> None:
    for part in parts:
        part.launch()
    for part in parts:
        part.wait_ready()


def stop_together(parts: Iterable[Server]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(Server.stop, parts))


def _spawn(what: str, command: Command, **options: Any) -> subprocess.Popen[bytes]:
    try:
        # A new session keeps Ctrl-C from reaching the child, so that we can stop things in order.
        return subprocess.Popen(
            command, stderr=subprocess.STDOUT, start_new_session=True, **options
        )
    except OSError as error:
        raise StackError(f"{what} could not be run: {error}") from error


def _end(child: subprocess.Popen[bytes], first: signal.Signals, grace_seconds: float) -> None:
    if child.poll() is None:
        pidfile.end(psutil.Process(child.pid), first, grace_seconds)
    child.wait()
