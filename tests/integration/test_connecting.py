"""A URL's options on a real server, and the messages when it does not let the engine in."""

import asyncio
import ctypes
import socket
import threading
from contextlib import suppress
from itertools import takewhile
from urllib.parse import parse_qs, urlsplit

import pytest
from sqlalchemy import text

from cashout_local.stack.ports import HOST, free_port
from cashout_local.stack.postgres import program
from cashout_store.asyncpg_internals import socket_of
from cashout_store.connections import check_pooling
from cashout_store.database import Database
from cashout_store.errors import StoreDownError
from cashout_store.url import _READ_BY_ASYNCPG, DatabaseUrlError, parse_url
from tests.support.database import query, read_one, with_login


class LibpqOption(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char_p) for name in ("keyword", "variable", "default")),
        *((name, ctypes.c_char_p) for name in ("value", "label", "display")),
        ("size", ctypes.c_int),
    )


def libpq_defaults():
    """Every connection parameter of the libpq that comes with PostgreSQL, and its default."""
    libraries = program("psql").parents[1] / "lib"
    libpq = ctypes.CDLL(str(min([*libraries.glob("libpq.so*"), *libraries.glob("libpq.dylib")])))
    libpq.PQconndefaults.restype = ctypes.POINTER(LibpqOption)
    options = takewhile(lambda option: option.keyword, libpq.PQconndefaults())
    return {option.keyword.decode(): (option.default or b"").decode() for option in options}


def sent_to_server(name):
    """Whether asyncpg would pass this option on as a setting."""
    try:
        url = parse_url(f"postgresql://db.example?{name}=1")
    except DatabaseUrlError:
        return False
    return name in parse_qs(urlsplit(url.driver_url).query).keys() - _READ_BY_ASYNCPG


def test_no_parameter_of_libpq_is_mistaken_for_a_setting_of_the_server():
    assert set(filter(sent_to_server, libpq_defaults())) == {"application_name", "options"}


async def test_a_url_that_spells_out_the_defaults_of_libpq_connects(servers):
    defaults = {name: value for name, value in libpq_defaults().items() if name != "port"}
    options = "&".join(f"{name}={value}" for name, value in defaults.items())
    assert await read_one(f"{servers.database_url}?{options}", "SELECT 1") == 1


def test_any_setting_that_a_session_may_have_is_passed_to_the_server(servers):
    settable = "SELECT name FROM pg_settings WHERE context ~ 'user|backend'"
    names = {row["name"] for row in query(servers.database_url, settable)}
    kept_back = {name for name in names if not sent_to_server(name)}
    assert kept_back == {"client_encoding", "tcp_user_timeout"}  # Both are libpq's options too.


@pytest.mark.parametrize(
    ("options", "setting", "value"),
    [
        ("application_name=a&fallback_application_name=b", "application_name", "a"),
        ("fallback_application_name=b&connect_timeout=10", "application_name", "b"),
        ("connect_timeout=0", "client_encoding", "UTF8"),
        ("options=-c%20work_mem%3D7MB", "work_mem", "7MB"),
        ("search_path=bets&channel_binding=prefer", "search_path", "bets"),
        ("client_encoding=latin1", "client_encoding", "UTF8"),
        ("schema=public&connection_limit=1&supa=base-pooler.x", "client_encoding", "UTF8"),
        ("target_session_attrs=prefer-standby&load_balance_hosts=random", "in_hot_standby", "off"),
    ],
)
async def test_an_option_takes_effect(servers, options, setting, value):
    assert await read_one(f"{servers.database_url}?{options}", f"SHOW {setting}") == value


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="only Linux has all four")
async def test_keepalives_are_set_on_the_socket(servers):
    options = "keepalives_idle=31&keepalives_interval=7&keepalives_count=4&tcp_user_timeout=9000"
    names = ("TCP_KEEPIDLE", "TCP_KEEPINTVL", "TCP_KEEPCNT", "TCP_USER_TIMEOUT")
    async with Database(f"{servers.database_url}?{options}") as db, db.transaction() as connection:
        driver = (await connection.get_raw_connection()).driver_connection
        tcp = socket_of(driver)
        assert tcp.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        values = [tcp.getsockopt(socket.IPPROTO_TCP, getattr(socket, name)) for name in names]
    assert values == [31, 7, 4, 9000]


async def test_a_direct_connection_prepares_a_statement_once(servers):
    runs = text("""
        SELECT max(generic_plans + custom_plans) FROM pg_prepared_statements
        WHERE statement LIKE '%generic_plans%'
    """)
    async with Database(servers.database_url) as database:
        for count in (1, 2, 3):
            async with database.transaction() as connection:
                assert await connection.scalar(runs) == count
    assert await check_pooling(servers.database_url) == (False, None)


@pytest.mark.parametrize("fails", [False, True])
async def test_a_connection_in_use_when_the_pool_closes_is_closed_after_its_transaction(
    servers, fails
):
    async with Database(servers.database_url) as database:
        with suppress(ZeroDivisionError):
            async with database.transaction() as connection:
                driver = (await connection.get_raw_connection()).driver_connection
                await database.close()
                assert await connection.scalar(text("SELECT 1")) == 1
                if fails:
                    raise ZeroDivisionError
        assert driver.is_closed()


async def test_a_host_that_hangs_is_left_for_the_next(servers):
    url = urlsplit(servers.database_url)
    login, _, address = url.netloc.rpartition("@")
    with socket.create_server((HOST, 0)) as silent:
        hung = f"postgresql://{login}@{HOST}:{silent.getsockname()[1]}"
        assert await read_one(f"{hung},{address}{url.path}?connect_timeout=2", "SELECT 1") == 1
        with pytest.raises(StoreDownError, match="did not answer within connect_timeout"):
            await read_one(f"{hung}?connect_timeout=1", "SELECT 1")


async def test_a_busy_process_does_not_blame_the_server_for_its_own_delay(servers):
    reading = asyncio.create_task(read_one(f"{servers.database_url}?connect_timeout=1", "SELECT 1"))
    # This blocks the event loop for longer than the timeout, while the connection is opened.
    asyncio.get_running_loop().call_later(0.001, threading.Event().wait, 1.2)
    assert await reading == 1


async def test_each_refusal_names_its_cause(servers):
    url, parts = servers.database_url, urlsplit(servers.database_url)
    mistakes = {
        "refused the user or password": with_login(url, parts.username, "hunter2"),
        "the database does not exist": parts._replace(path="/absent").geturl(),
        "the connection was refused": f"postgresql://app:hunter2@{HOST}:{free_port()}/bets",
        "does not offer TLS": f"{url}?sslmode=require",
        'parameter "pool_size"': f"{url}?pool_size=5",
        "target_session_attrs=standby": f"{url}?target_session_attrs=standby",
        "refuses the URL's keepalives_count": f"{url}?keepalives_count=999999",
    }
    for cause, mistake in mistakes.items():
        with pytest.raises(StoreDownError, match=cause) as refusal:
            await read_one(mistake, "SELECT 1")
        assert "hunter2" not in str(refusal.value)
        assert parts.password not in str(refusal.value)
