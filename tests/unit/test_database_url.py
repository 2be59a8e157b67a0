"""What a database URL means, and which are refused at start."""

import pytest

from cashout_connection.settings import SettingsError
from cashout_runtime.settings import StoreSettings
from cashout_store.url import VARIABLES, DatabaseUrlError, parse_url

URL = "postgresql://app:hunter2@db.example/bets"


@pytest.fixture(autouse=True)
def _no_defaults(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in (*VARIABLES, "PGSERVICEFILE", "PGHOST", "PGPORT"):
        monkeypatch.delenv(variable, raising=False)


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("postgres://a:1,b,[::1]:3/bets", [("a", 1), ("b", 5432), ("::1", 3)]),
        ("postgresql:///bets?host=a,b&port=7", [("a", 7), ("b", 7)]),
        ("postgresql://a/bets?port=6432", [("a", 6432)]),
        ("postgresql://[::1]/bets?port=6432", [("::1", 6432)]),
        ("postgresql://app@/bets?host=/run/sql/eu:one", [("/run/sql/eu:one", 5432)]),
        ("postgresql://%2Frun%2Fpostgresql/bets", [("/run/postgresql", 5432)]),
        ("postgresql://a/bets?hostaddr=192.0.2.1", [("192.0.2.1", 5432)]),
        ("postgresql://%2Frun%2Fpostgresql:7/bets", [("/run/postgresql", 7)]),
        ("postgresql://a/bets?hostaddr=::1", [("::1", 5432)]),
        ("postgresql://first:5432,second:5432/cashout", [("first", 5432), ("second", 5432)]),
    ],
)
def test_hosts_are_read_in_each_of_their_forms(url, hosts):
    """This also fails if an upgrade of asyncpg moves or changes its private parsers."""
    assert parse_url(url).hosts == hosts


def test_a_url_with_no_host_takes_them_from_the_environment(monkeypatch):
    monkeypatch.setenv("PGHOST", "a,b")
    monkeypatch.setenv("PGPORT", "7")
    assert parse_url("postgresql://").hosts == [("a", 7), ("b", 7)]


@pytest.mark.parametrize(
    ("login", "user", "password"),
    [
        ("app%40eu:a%2Fb%3F%25", "app@eu", "a/b?%"),
        ("app@eu:p@ss:w#rd+[1]", "app@eu", "p@ss:w#rd+[1]"),
    ],
)
def test_a_login_keeps_its_punctuation(login, user, password):
    options = parse_url(f"postgresql://{login}@db.example/bets").options
    assert (options["user"], options["password"], options["host"]) == (user, password, "db.example")


@pytest.mark.parametrize(
    "query", ["ssl=true", "requiressl=1", "sslmode=require&", "sslmode=require\n"]
)
def test_each_way_of_asking_for_tls_reaches_the_driver(query):
    assert "sslmode=require" in parse_url(f"{URL}?{query}").driver_url


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("sslmode=require&channel_binding=require", "channel_binding .*sslmode=verify-full"),
        ("gssencmode=require", "gssencmode .*sslmode=verify-full"),
        ("require_auth=scram-sha-256", "require_auth .*sslmode=verify-full"),
        ("requirepeer=postgres", "requirepeer cannot be honoured"),
        ("sslcertmode=require", "sslcertmode cannot be honoured"),
        ("sslcrldir=/etc/crl", "sslcrldir .*sslcrl"),
        ("sslsni=0", "sslsni cannot be honoured"),
        ("oauth_client_secret=hunter2", "oauth_client_secret cannot be honoured"),
        ("min_protocol_version=3.2", "min_protocol_version cannot be honoured"),
        ("replication=database", "replication cannot be honoured"),
        ("sslmode=no-verify", "sslmode.* must be one of"),
        ("sslmode=verify-full", "needs sslrootcert"),
        ("sslmode=verify_ca", "needs sslrootcert"),
        ("sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("sslmode=verify-ca&sslrootcert=absent.crt", "sslrootcert .*No such file"),
        (f"sslmode=verify-ca&sslrootcert={__file__}", "sslrootcert .*PEM"),
        ("sslcert=absent.crt&sslpassword=hunter2", "sslcert.*No such file"),
        ("sslmode=verify-full&hostaddr=192.0.2.1", "hostaddr cannot be honoured"),
        ("sslnegotiation=direct", "direct TLS requires sslmode=require"),
        ("ssl=true&sslmode=disable", "asks for TLS and sslmode does not"),
        ("ssl=require", "set sslmode"),
        ("ssl-mode=REQUIRED", "ssl-mode .*set sslmode"),
        ("ssl_mode=require", "ssl_mode .*set sslmode"),
        ("ssl_root_cert=ca.crt", "ssl_root_cert cannot be honoured"),
        ("ssl_min_protocol_version=1.2", "No such TLS version"),
        ("ApplicationName=bets", "ApplicationName cannot be honoured"),
        ("sslmod=require", "sslmod cannot be honoured"),
        ("sslaccept=strict", "sslaccept .*sslmode=verify-full"),
        ("schema=bets", "schema .*search_path"),
        ("connect_timeout=5s", "connect_timeout .*a whole number"),
        ("port=1,2", "2 port numbers to 1 hosts"),
        ("port=65536", "port must be a number"),
        ("password=other", "password is given both"),
        ("database=other", "dbname is given both"),
        ("service=absent", "service cannot be read"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_named(monkeypatch, query, said):
    monkeypatch.setenv("CASHOUT_DATABASE_URL", f"{URL}?{query}")
    with pytest.raises(SettingsError, match=f"^CASHOUT_DATABASE_URL: .*{said}") as refusal:
        StoreSettings.load()
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url",
    [
        "jdbc:postgresql://db.example/bets",
        "host=db.example password=hunter2",
        "postgresql://app:hunter2/x@db.example/bets",
        "postgresql://app:12/hunter2@db.example/bets",
        "postgresql://app:12?hunter2=x@db.example/bets",
        "postgresql://db.example/bets?password=a&hunter2",
        "postgresql://app:hunter2/bets",
        "postgresql://a,,b/bets",
        "postgresql://[::1]5433/bets",
        "postgresql://db.example:+5433/bets",
        "postgresql://app:a@b?hunter2=x@db.example/bets",
    ],
)
def test_a_malformed_url_is_refused_and_not_quoted(url):
    with pytest.raises(DatabaseUrlError, match="must be like") as refusal:
        parse_url(url)
    assert "hunter2" not in str(refusal.value)


def test_an_option_may_have_an_at_sign():
    assert parse_url(f"{URL}?application_name=a@b").options["application_name"] == "a@b"


def test_a_variable_cannot_ask_for_protection_in_vain(monkeypatch):
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    with pytest.raises(DatabaseUrlError, match="PGCHANNELBINDING"):
        parse_url(URL)
    assert parse_url(f"{URL}?channel_binding=prefer").options["channel_binding"] == "prefer"


def test_a_service_file_gives_defaults_and_is_checked_too(tmp_path):
    (tmp_path / ".pg_service.conf").write_text(
        "[bets]\nhost=db.example\nport=1\npassword=100%\n[strict]\ngssencmode=require\n"
    )
    url = parse_url("postgresql://?service=bets&port=2")
    assert (url.hosts, url.options["password"]) == ([("db.example", 2)], "100%")
    with pytest.raises(DatabaseUrlError, match=r"gssencmode \(from .*pg_service"):
        parse_url("postgresql://?service=strict")
