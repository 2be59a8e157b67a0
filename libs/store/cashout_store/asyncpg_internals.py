"""Every use of asyncpg's private parts. pyproject.toml limits its version because of them.

asyncpg has no public way to parse a URL without connecting, or to reach a connection's socket.
"""

import socket
from typing import NamedTuple

import asyncpg
from asyncpg.connect_utils import _parse_connect_dsn_and_args, _parse_hostlist

_LEFT_TO_THE_URL = (
    *("user", "password", "passfile", "database", "service", "servicefile", "server_settings"),
    *("ssl", "direct_tls", "krbsrvname", "gsslib"),
)


class Host(NamedTuple):
    name: str
    """A host name, an address, or the directory of a Unix socket."""
    port: int


def split_hosts(hosts: str) -> tuple[list[str], list[int]]:
    """Split a URL's `first:5432,second` into names and ports."""
    names, ports = _parse_hostlist(hosts, None, unquote=True)
    return names, ports


def resolve_hosts(url: str, names: list[str], ports: list[str]) -> list[Host]:
    """List the hosts that `asyncpg.connect` would try, or raise as it would before connecting."""
    addresses, _ = _parse_connect_dsn_and_args(
        dsn=url,
        host=names,
        port=ports,
        target_session_attrs="any",
        **dict.fromkeys(_LEFT_TO_THE_URL),
    )
    pairs = (each.split("/.s.PGSQL.") if isinstance(each, str) else each for each in addresses)
    return [Host(name, int(port)) for name, port in pairs]


def socket_of(connection: asyncpg.Connection) -> socket.socket:
    found: socket.socket = connection._transport.get_extra_info("socket")
    return found
