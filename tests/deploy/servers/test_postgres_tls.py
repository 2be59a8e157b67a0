"""A PostgreSQL whose certificate comes from a private authority."""

import os
import shutil
import subprocess

import pytest

from cashout_local.scratch import Servers
from cashout_local.stack import Postgres
from cashout_local.stack.ports import HOST
from cashout_store.errors import StoreDownError
from tests.support.database import query, read_one, with_login
from tests.support.engine import running_engine
from tests.support.operator import operate
from tests.support.waiting import eventually

TLS_VERSION = "SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
RULES = f"""
hostssl all by_certificate {HOST}/32 cert
hostssl all all {HOST}/32 scram-sha-256
"""


def issue(directory, name, *, by=None, names=None):
    """Make NAME.crt and NAME.key: an authority's, or else a certificate that one has signed."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    request += f" -subj /CN={name} -keyout {name}.key -out {name}.crt"
    if by:
        request += f" -CA {by}.crt -CAkey {by}.key -addext basicConstraints=CA:FALSE"
    if names:
        request += f" -addext subjectAltName={names}"
    subprocess.run(["openssl", *request.split()], cwd=directory, check=True, capture_output=True)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    issue(directory, "authority")
    issue(directory, "stranger")
    issue(directory, "server", by="authority", names=f"IP:{HOST}")
    issue(directory, "by_certificate", by="authority")
    return directory


@pytest.fixture(scope="module")
def url(files, tmp_path_factory):
    """Of a server that takes only TLS connections."""
    with Postgres(tmp_path_factory.mktemp("tls")) as server:
        data = server.directory / "postgres"
        for name in ("server.crt", "server.key", "authority.crt"):
            os.chown(shutil.copy(files / name, data), data.stat().st_uid, data.stat().st_gid)
        query(server.url, "CREATE ROLE by_certificate LOGIN")
        query(server.url, "ALTER SYSTEM SET ssl = on")
        query(server.url, "ALTER SYSTEM SET ssl_ca_file = 'authority.crt'")
        (data / "pg_hba.conf").write_text(RULES)
        query(server.url, "SELECT pg_reload_conf()")
        eventually(lambda: 'parameter "ssl" changed' in server.output(), "the reload")
        yield server.url


@pytest.fixture
def verified(url, files):
    return f"{url}?sslmode=verify-full&sslrootcert={files}/authority.crt"


def test_a_whole_cashout_runs_over_verified_tls(servers, verified, tmp_path):
    with running_engine(Servers(servers.kafka_bootstrap, verified), tmp_path) as engine:
        bet = engine.client.place()
        assert engine.client.cash_out(bet)["cashout"]["amount"] == "19.00"


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ("ssl_max_protocol_version=TLSv1.2", "TLSv1.2"),
        ("sslnegotiation=direct&keepalives_idle=30", "TLSv1.3"),
    ],
)
async def test_the_options_of_tls_take_effect(verified, options, version):
    assert await read_one(f"{verified}&{options}", TLS_VERSION) == version


async def test_a_client_certificate_logs_in(verified, files):
    url = with_login(verified, "by_certificate", "")
    with pytest.raises(StoreDownError, match="requires a valid client certificate"):
        await read_one(url, "SELECT current_user")
    url += f"&sslcert={files}/by_certificate.crt&sslkey={files}/by_certificate.key"
    assert await read_one(url, "SELECT current_user") == "by_certificate"


async def test_the_authorities_of_the_system_are_used_when_asked_for(url, files, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", f"{files}/authority.crt")
    assert await read_one(f"{url}?sslrootcert=system", TLS_VERSION) == "TLSv1.3"
    monkeypatch.setenv("SSL_CERT_FILE", f"{files}/stranger.crt")
    with pytest.raises(StoreDownError, match="certificate is not trusted"):
        await read_one(f"{url}?sslrootcert=system", TLS_VERSION)


def test_a_command_names_why_it_was_not_let_in(url, verified):
    mistakes = {
        "certificate is not trusted": verified.replace("authority.crt", "stranger.crt"),
        "not valid for 'localhost'": verified.replace(HOST, "localhost"),
        "refused the user or password": with_login(verified, "cashout", "hunter2"),
        "the database does not exist": verified.replace("/cashout?", "/absent?"),
        "no encryption": f"{url}?sslmode=disable",
        "channel_binding cannot be honoured": f"{verified}&channel_binding=require",
    }
    for cause, mistake in mistakes.items():
        done = operate({"CASHOUT_DATABASE_URL": mistake}, "audit")
        assert done.exit_code == 2
        [line] = done.stderr.splitlines()
        assert cause in line
        assert "hunter2" not in line
