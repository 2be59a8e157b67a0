"""Finds free loopback ports."""

import errno
import random
import socket
from pathlib import Path

from cashout_local.stack import state

HOST = "127.0.0.1"

# Below the ephemeral port range, so that an outgoing connection cannot take a server's port
# before the server starts or while it is down.
_CANDIDATES = range(20_000, 32_000)


def port_for(directory: Path, name: str) -> int:
    """Return the port that `name` had last time in this directory if it is free, or a new one."""
    key = f"{name}-port"
    previous = state.read(directory).get(key)
    port = free_port(int(previous) if previous else None)
    state.save(directory, key, str(port))
    return port


def free_port(preferred: int | None = None) -> int:
    """Return `preferred` if nothing listens there, and otherwise another free port."""
    port = preferred
    while port is None or not _is_free(port):
        # Not `random.choice`: two processes with the same seed would pick the same ports.
        candidate = random.SystemRandom().choice(_CANDIDATES)
        port = candidate if _reserve(candidate) else None
    return port


def _reserve(port: int) -> bool:
    """Bind the UDP port of that number until we exit, so that no other stack picks it too."""
    with socket.socket(type=socket.SOCK_DGRAM) as reservation:
        try:
            reservation.bind((HOST, port))
        except OSError:
            return False
        reservation.detach()
    return True


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            return False
    return True
