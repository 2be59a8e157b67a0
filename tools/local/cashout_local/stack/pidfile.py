"""Finds and ends a process that an earlier command started."""

import json
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

POLL_SECONDS = 0.05


def record(path: Path, pid: int, stop_signal: signal.Signals = signal.SIGTERM) -> None:
    """Write a pid file. It has the start time too, because the system reuses pids."""
    entry = {"pid": pid, "started": _started(psutil.Process(pid)), "stop_signal": stop_signal}
    path.write_text(json.dumps(entry))


def find(path: Path) -> tuple[psutil.Process, signal.Signals] | None:
    """Return the recorded process and its stop signal, if that same process still runs."""
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError, psutil.NoSuchProcess):
        entry = json.loads(path.read_text())
        process = psutil.Process(entry["pid"])
        if _started(process) == entry["started"] and _is_alive(process):
            return process, signal.Signals(entry["stop_signal"])
    return None


def stop(path: Path, grace_seconds: float) -> bool:
    """End the recorded process, and return whether it was running."""
    found = find(path)
    if found:
        end(*found, grace_seconds)
        path.unlink(missing_ok=True)
    return found is not None


def end(process: psutil.Process, first_signal: signal.Signals, grace_seconds: float) -> None:
    """Signal a process. Once it exits or the grace period ends, kill it and all its children."""
    processes = [process]
    with suppress(psutil.NoSuchProcess):
        processes += process.children(recursive=True)
        process.send_signal(first_signal)
        # A frozen process acts on a signal only once it runs again.
        process.resume()
    wait_until(lambda: not _is_alive(process), grace_seconds)
    for member in processes:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    wait_until(lambda: not any(map(_is_alive, processes)), 10)


def wait_until(condition: Callable[[], bool], timeout_seconds: float) -> bool:
    """Poll a condition, and return whether it came true in time."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _started(process: psutil.Process) -> float:
    # On Linux, use the time since boot: the absolute start time shifts when the clock is set.
    return round(process.create_time() - (psutil.boot_time() if psutil.LINUX else 0), 2)


def _is_alive(process: psutil.Process) -> bool:
    try:
        if not process.is_running():
            return False
        # A process shows as a zombie while its other threads still hold its ports and files.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False
