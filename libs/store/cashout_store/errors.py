"""Defines the store's errors, and translates the driver's errors into them."""

import socket
import ssl

import asyncpg
from sqlalchemy import exc

from cashout_contracts.errors import CashoutError

DRIVER_ERRORS = (
    exc.DBAPIError,
    exc.TimeoutError,
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    OSError,
)
CONNECT_ERRORS = (
    asyncpg.PostgresError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    OSError,
    UnicodeError,  # A host name that cannot be looked up.
)
READ_ONLY = "25006"


class RaceLostError(CashoutError):
    """The transaction conflicted with another, or timed out. It is safe to run it again."""


class StoreDownError(CashoutError):
    """The database cannot be reached. If this came at COMMIT, the outcome is unknown."""


class TooSlowError(RaceLostError):
    """The transaction outlasted a time limit. With less work in it, it may succeed."""


class StoreFaultError(CashoutError):
    """The schema or our own SQL is wrong. Retrying will not help."""


class RowRefusedError(StoreFaultError):
    """A row broke a constraint, or did not fit its column. Other rows may be fine."""


_RACES = {
    "40001": "serialization failure",
    "40P01": "deadlock",
    "55P03": "lock timeout",
}
_TIMEOUTS = {
    "25P03": "idle for too long",
    "25P04": "open for too long",
    "57014": "statement timeout",
}
# Data exceptions, constraint violations and limits. Every writer takes a lock or uses ON CONFLICT,
# so a unique violation is never a race.
_REFUSED_ROWS = ("22", "23", "54")
_OUTAGES = {
    "08": "the connection failed",
    READ_ONLY: "it is read-only",
    "28": "it refused the user or password",
    "3D": "the database does not exist",
    "53": "it is out of resources",
    "57": "it is starting or stopping",
    "58": "it has a system error",
}
_LOGIN_REFUSALS = {
    "28P01": _OUTAGES["28"],
    "3D000": _OUTAGES["3D"],
    "55000": "the database takes no connections",
}
_CONNECTION_CLOSED = "08003"
_PROTOCOL_VIOLATION = "08P01"  # PgBouncer gives this to every error of its own.
_UNDEFINED_TABLE = "42P01"
_NO_PRIVILEGE = "42501"
_NO_SUCH_STATEMENT = "26000"

# Advice to add when a message from PgBouncer or asyncpg contains these words.
_ADVICE = {
    "statement pooling mode": "set the pooler's pool_mode to transaction",
    "unsupported startup parameter": "take it out of the URL, and set it with ALTER ROLE",
    "rejected SSL upgrade": "it does not offer TLS, which sslmode requires",
}


def translate(error: BaseException) -> CashoutError:
    """Choose our error by SQLSTATE. A message that may quote a row is left out."""
    if isinstance(error, exc.TimeoutError):
        return StoreDownError("all of this replica's connections to PostgreSQL are in use")
    cause = getattr(error, "orig", None) or error
    state: str | None = getattr(cause, "sqlstate", None)
    if state is None:
        return StoreDownError(f"PostgreSQL is unavailable: {type(cause).__name__}")
    if state == _PROTOCOL_VIOLATION:
        return StoreDownError(f"PostgreSQL is unavailable: {_with_advice(cause)}")
    if state in _RACES:
        return RaceLostError(f"a transaction lost a race: {_RACES[state]}")
    if state in _TIMEOUTS:
        return TooSlowError(f"a transaction was too slow: {_TIMEOUTS[state]}")
    if outage := _OUTAGES.get(state) or _OUTAGES.get(state[:2]):
        return StoreDownError(f"PostgreSQL is unavailable: {outage} (SQLSTATE {state})")
    if state == _UNDEFINED_TABLE:
        return StoreFaultError("a table is missing: run `cashout migrate`")
    if state == _NO_PRIVILEGE:  # The message names the table.
        return StoreFaultError(
            f"{cause.args[0]}: use this program's role, and apply `cashout print grants.sql`"
        )
    if state == _NO_SUCH_STATEMENT:
        return StoreFaultError(
            "a pooler has lost a prepared statement: set prepared_statements=false in the URL"
        )
    constraint = getattr(cause.__cause__, "constraint_name", None)
    named = f", constraint {constraint}" if constraint else ""
    fault = RowRefusedError if state.startswith(_REFUSED_ROWS) else StoreFaultError
    return fault(f"PostgreSQL refused a statement (SQLSTATE {state}{named})")


def why_not_connected(error: BaseException) -> str:
    """Describe one of `CONNECT_ERRORS`. No row has been read, so its message is safe to show."""
    match error:
        case ssl.SSLCertVerificationError():
            why = error.verify_message.rstrip(".")
            return f"its certificate is not trusted ({why}): check sslrootcert and the host's name"
        case ssl.SSLError():
            return f"TLS failed ({error.reason})"
        case TimeoutError():
            return "it did not answer within connect_timeout"
        case socket.gaierror() | UnicodeError():
            return "its host name is not found"
        case ConnectionRefusedError():
            return "the connection was refused"
        case asyncpg.PostgresError(sqlstate=state) if state in _LOGIN_REFUSALS:
            return _LOGIN_REFUSALS[state]
    return _with_advice(error)


def _with_advice(error: BaseException) -> str:
    message = str(error).partition("\n")[0] or type(error).__name__
    return ": ".join([message, *(advice for words, advice in _ADVICE.items() if words in message)])


def was_cut_off(error: BaseException) -> bool:
    """Whether the server closed a connection that was in use."""
    state = getattr(getattr(error, "orig", None), "sqlstate", None)
    return isinstance(error, exc.DBAPIError) and state in (None, _CONNECTION_CLOSED)
