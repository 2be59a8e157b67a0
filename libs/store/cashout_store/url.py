"""Reads a `postgresql://` URL, and refuses one that asks for what the driver cannot do.

asyncpg parses the hosts and reads the login and TLS options. It would send any other option to the
server as a setting, so this module sorts those out first. docs/postgresql.md lists them all.
"""

import configparser
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlencode

import asyncpg

from cashout_contracts.errors import CashoutError
from cashout_store.asyncpg_internals import Host, resolve_hosts, split_hosts

# Not `urlsplit`, which misreads a # or a [ in a password, and an IPv6 address in a list of hosts.
_URL = re.compile(
    r"postgres(?:ql)?://(?:(?P<login>[^/?]*)@)?(?P<hosts>[^/?]*)"
    r"(?:/(?P<dbname>[^?]*))?(?:\?(?P<query>(?:[\w.-]+=[^&]*+|&)*))?",
    re.IGNORECASE,
)
_HOST = re.compile(r"(\[[^]]+\]|[^:[]*)(:[0-9]*)?")
_MALFORMED = (
    "must be like postgresql://user:password@host:5432/name?option=value, "
    "with any of @ / ? & % in a password percent-encoded"
)
_ALWAYS_TLS = ("require", "verify-ca", "verify-full")
_TLS_FILES = ("sslrootcert", "sslcrl", "sslcert", "sslkey", "sslpassword")

_READ_BY_ASYNCPG = {
    *("user", "password", "passfile", "dbname", "gsslib", "krbsrvname", *_TLS_FILES),
    *("sslmode", "sslnegotiation", "ssl_min_protocol_version", "ssl_max_protocol_version"),
}

# The other options that are accepted, each with a pattern of its values.
_ANY, _NUMBER = ".*", "-?[0-9]{1,9}"
_ACCEPTED = {
    # The engine honours these itself.
    **dict.fromkeys(("host", "hostaddr", "port", "service", "fallback_application_name"), _ANY),
    **dict.fromkeys(("connect_timeout", "tcp_user_timeout", "keepalives"), _NUMBER),
    **dict.fromkeys(("keepalives_count", "keepalives_idle", "keepalives_interval"), _NUMBER),
    **dict.fromkeys(("pgbouncer", "prepared_statements"), "true|false"),
    "load_balance_hosts": "disable|random",
    "target_session_attrs": "any|read-write|read-only|primary|standby|prefer-standby",
    "requiressl": "0|1",
    "ssl": "true",
    # These are ignored, because with these values they ask for nothing that asyncpg lacks.
    **dict.fromkeys(("client_encoding", "max_protocol_version", "sslcompression"), _ANY),
    **dict.fromkeys(("channel_binding", "gssencmode"), "disable|prefer"),
    "gssdelegation": "0",
    "min_protocol_version": "3.0",
    "replication": "false|off|no|0",
    "sslcertmode": "allow",
    "sslsni": "1",
    # So are these options of other drivers, which hosting providers put in their URLs.
    **dict.fromkeys(("connection_limit", "pool_max_conns", "pool_min_conns", "supa"), _ANY),
    **dict.fromkeys(("pool_timeout", "socket_timeout", "statement_cache_size"), _ANY),
    **dict.fromkeys(("prepareThreshold", "uselibpqcompat"), _ANY),
    **dict.fromkeys(("schema", "currentSchema"), "public"),
}

# Any other option is sent to the server, if it looks like a setting and is not about security.
_SERVER_SETTING = re.compile(
    r"(?!ssl|gss|channel_|oauth_|require|scram_(?!iterations))\w+[._][\w.]+"
    r"|datestyle|geqo|intervalstyle|jit|options|role|timezone|xmlbinary|xmloption",
    re.IGNORECASE,
)

# What to use in place of a refused option, by a pattern of its name.
_ADVICE = {
    "channel_binding|gssencmode|require_auth|sslaccept|sslfactory": (
        "verify the server with sslmode=verify-full and sslrootcert=system or sslrootcert=FILE"
    ),
    "gssdelegation|oauth_.*|scram_.*": "log in with a password or a client certificate",
    "requirepeer": "keep the socket in a directory that only the server can write",
    "schema|currentSchema": "set search_path",
    "ssl|ssl[-_]mode": "set sslmode",
    "sslcertmode|sslidentity": "name PEM files in sslcert and sslkey",
    "sslcrldir": "put the revocation lists in one file, and name it in sslcrl",
    "sslkeylogfile": "set the variable SSLKEYLOGFILE",
    "sslsni": "connect by address, and no name is sent",
}

VARIABLES = {
    "PGCHANNELBINDING": "channel_binding",
    "PGGSSENCMODE": "gssencmode",
    "PGREQUIREAUTH": "require_auth",
    "PGREQUIREPEER": "requirepeer",
    "PGSSLCERTMODE": "sslcertmode",
    "PGSSLCRLDIR": "sslcrldir",
    "PGSSLMODE": "sslmode",
    "PGSSLROOTCERT": "sslrootcert",
    "PGTARGETSESSIONATTRS": "target_session_attrs",
}
"""Defaults that are checked like the URL. asyncpg reads others by itself, such as PGPASSWORD."""


class DatabaseUrlError(CashoutError, ValueError):
    """The URL cannot be used. The text names the option, and never shows a secret."""


@dataclass(frozen=True)
class DatabaseUrl:
    hosts: list[Host]
    options: Mapping[str, str] = field(repr=False)
    """Every option by libpq's name, whether from the URL, a service file or a variable."""
    driver_url: str = field(repr=False)
    """The URL to give asyncpg. It has the login, TLS and the server's settings, but no host."""


def parse_url(url: str) -> DatabaseUrl:
    """Raise `DatabaseUrlError` if the URL is malformed, or asks for what cannot be done."""
    options = _read_url(url)
    if service := options.get("service"):
        options = _read_service(service) | options
    if "ssl" in options or options.get("requiressl") == "1":
        options.setdefault("sslmode", "require")
        if options["sslmode"] not in _ALWAYS_TLS:
            raise DatabaseUrlError("ssl or requiressl asks for TLS and sslmode does not: keep one")
    for variable, name in VARIABLES.items():
        if name not in options and (value := os.environ.get(variable)):
            options |= _checked({name: value}, f" (from {variable})")
    if options.get("sslrootcert") == "system":
        _trust_system(options)
    if "hostaddr" in options and options.get("sslmode") == "verify-full":
        raise DatabaseUrlError("hostaddr cannot be honoured with sslmode=verify-full: use host")
    if fallback := options.get("fallback_application_name"):
        options.setdefault("application_name", fallback)
    for_driver = {name: value for name, value in options.items() if name not in _ACCEPTED}
    driver_url = f"postgresql://?{urlencode(for_driver)}"
    return DatabaseUrl(_hosts(driver_url, options), options, driver_url)


def _read_url(url: str) -> dict[str, str]:
    if not (parts := _URL.fullmatch(url.strip())):
        raise DatabaseUrlError(_MALFORMED)
    query = dict(parse_qsl(parts["query"] or ""))
    if "database" in query:
        query["dbname"] = query.pop("database")
    # A bare / or ? in a password makes the rest of it look like a database or an option.
    if parts["login"] is None:
        is_cut = ":" in parts["hosts"] and "@" in url and "user" not in query
    else:
        is_cut = parts["dbname"] is None and "@" in (parts["query"] or "")
    if is_cut or not all(map(_HOST.fullmatch, parts["hosts"].split(","))):
        raise DatabaseUrlError(_MALFORMED)
    user, _, password = (parts["login"] or "").partition(":")
    found = {"user": user, "password": password, "dbname": parts["dbname"]}
    options = {name: unquote(value) for name, value in found.items() if value}
    if parts["hosts"]:
        try:
            names, ports = split_hosts(parts["hosts"])
        except (ValueError, IndexError):  # Its text may quote a part of the password.
            raise DatabaseUrlError(_MALFORMED) from None
        if any(names):
            options["host"] = ",".join(names)
        if re.search(":[0-9]+(,|$)", parts["hosts"]):  # Otherwise an option may give the port.
            options["port"] = ",".join(map(str, ports))
    for name in options.keys() & query.keys():
        if options[name] != query[name]:
            raise DatabaseUrlError(f"{name} is given both before and after the ?: keep one")
    return options | _checked(query)


def _read_service(service: str) -> dict[str, str]:
    """Read the service file here, since asyncpg would silently drop an option that it lacks."""
    path = os.environ.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf")
    services = configparser.ConfigParser(interpolation=None)
    try:
        services.read(path)
        options = {name: value for name, value in services.items(service) if value}
    except (configparser.Error, UnicodeError):  # Its text may quote a line with a password.
        raise DatabaseUrlError(f"service cannot be read from {path}") from None
    return _checked(options, f" (from {path})")


def _checked(options: dict[str, str], source: str = "") -> dict[str, str]:
    """Raise unless each option is honoured or harmless. `source` says where they were found."""
    for name, value in options.items():
        if values := _ACCEPTED.get(name):
            if re.fullmatch(values, value, re.DOTALL):
                continue
            allowed = "a whole number" if values == _NUMBER else values.replace("|", " or ")
            problem = f"cannot be honoured unless it is {allowed}"
        elif name in _READ_BY_ASYNCPG or _SERVER_SETTING.fullmatch(name):
            continue
        else:
            problem = "cannot be honoured"
        advice = (text for names, text in _ADVICE.items() if re.fullmatch(names, name))
        raise DatabaseUrlError(f"{name}{source} {problem}: {next(advice, 'correct or remove it')}")
    if "sslmode" in options:  # asyncpg also takes verify_full.
        options["sslmode"] = options["sslmode"].replace("_", "-")
    return options


def _trust_system(options: dict[str, str]) -> None:
    # Anyone can get a certificate from a public authority, so the name must be checked too.
    if options.setdefault("sslmode", "verify-full") != "verify-full":
        raise DatabaseUrlError("sslrootcert=system needs sslmode=verify-full")
    if not (authorities := ssl.get_default_verify_paths().cafile):
        raise DatabaseUrlError("sslrootcert=system finds no file of authorities: set SSL_CERT_FILE")
    options["sslrootcert"] = authorities


def _hosts(driver_url: str, options: Mapping[str, str]) -> list[Host]:
    """Let asyncpg list the hosts. It also checks its own options, and loads the TLS files."""
    names = options.get("hostaddr") or options.get("host")
    ports = options["port"].split(",") if "port" in options else []
    if not all(re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16 for port in ports):
        raise DatabaseUrlError("port must be a number from 1 to 65535")
    try:
        return resolve_hosts(driver_url, names.split(",") if names else [], ports)
    except asyncpg.ClientConfigurationError as error:
        problem = str(error).partition("\n")[0]
        if problem.startswith("root certificate"):
            problem = f"sslmode={options['sslmode']} needs sslrootcert=FILE or sslrootcert=system"
        raise DatabaseUrlError(problem) from None
    except OSError as error:
        files = " or ".join(name for name in _TLS_FILES if name in options) or "a TLS file"
        why = "not the PEM that it should be" if isinstance(error, ssl.SSLError) else error.strerror
        raise DatabaseUrlError(f"{files} cannot be loaded: {why}") from None
