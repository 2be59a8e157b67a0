"""Every outgoing call honours HTTPS_PROXY, HTTP_PROXY and NO_PROXY."""

import asyncio
import os
import socket
import ssl
import subprocess
import sys
from contextlib import asynccontextmanager
from decimal import Decimal
from types import SimpleNamespace

import psutil
import pytest
import uvloop
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from cashout_client import HttpTransport
from cashout_connection.oauth import NoTokenError, TokenEndpoint
from cashout_connection.proxy import ProxyError, http_session, open_tls_stream, proxy_for
from cashout_connection.tls import client_context
from cashout_feed.betfair.live import BetfairProvider
from cashout_feed.betfair.login import Login
from cashout_feed.common.changes import FeedError
from cashout_feed.common.settings import Settings as FeedSettings
from cashout_feed.uof.api import Api
from cashout_gateway.common.jwks import JwksError, fetch_keys
from cashout_gateway.common.settings import SignInSettings
from cashout_notifier.common.settings import Settings, WalletSettings
from cashout_notifier.wallet.client import TransferStatus, WalletClient
from cashout_notifier.wallet.transfers import Transfer
from cashout_notifier.webhooks.sender import WebhookSender
from cashout_runtime.tracing import new_traceparent
from tests.support.authority import HOST_NAME, Authority
from tests.support.identity import IdentityProvider
from tests.support.providers.betfair import Betfair, change
from tests.support.proxy import ForwardProxy
from tests.support.waiting import eventually_async

UNUSED = {"kafka_bootstrap": "unused:1", "database_url": "postgresql://unused/cashout"}
both_schemes = pytest.mark.parametrize("scheme", ["http", "https"])


@pytest.fixture(autouse=True)
def own_network(monkeypatch):
    """No proxy is set, and every name is loopback."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))


@pytest.fixture
def authority(tmp_path, monkeypatch):
    made = Authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(made.ca_file))
    monkeypatch.setenv("CASHOUT_TLS_STRICT", "false")
    return made


@pytest.fixture
def tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(authority.server_file)
    return context


@pytest.fixture
def proxy(own_network, monkeypatch):
    with ForwardProxy() as running:
        monkeypatch.setenv("HTTP_PROXY", running.url)
        monkeypatch.setenv("HTTPS_PROXY", running.url)
        yield running


@pytest.fixture(scope="module")
def keys():
    with IdentityProvider() as provider:
        return provider.published


def open_files():
    return psutil.Process().num_fds()


async def sockets_close(down_to):
    """A close takes a while to pass through the proxy, and the event loops must run until then."""

    async def are_closed():
        return open_files() <= down_to

    await eventually_async(are_closed)


@pytest.fixture
def serve(tls, keys):
    """Starts a server whose one answer satisfies every client."""
    answer = {"keys": keys, "status": "applied", "access_token": "t"}
    answer |= {"loginStatus": "SUCCESS", "sessionToken": "t"}

    @asynccontextmanager
    async def serving(scheme, host=HOST_NAME):
        async def handle(request):
            await request.read()
            server.headers.append(request.headers)
            if request.path == "/v1/stream":
                await (stream := web.WebSocketResponse()).prepare(request)
                await stream.close(code=4000)
                return stream
            if request.path == "/moved":
                raise web.HTTPFound(request.query["to"])
            if request.path.endswith(".xml"):
                return web.Response(text='<bookmaker_details bookmaker_id="1"/>')
            return web.json_response(server.answer, status=server.status)

        server = RawTestServer(handle)
        server.headers, server.answer, server.status = [], answer, 200
        await server.start_server(ssl=tls if scheme == "https" else None)
        while_listening = open_files()
        server.address = f"{scheme}://{host}:{server.port}"
        try:
            yield server
        finally:
            await server.close()
            await sockets_close(down_to=while_listening - 1)

    return serving


# Each of these makes one call, and returns the error that a log would show, or None.


async def jwks(url):
    try:
        await fetch_keys(SignInSettings(jwks_url=url, jwt_audience="cashout").providers()[0])
    except JwksError as error:
        return str(error)


async def transfer(url):
    client = WalletClient(WalletSettings(wallet_url=url, wallet_token="ours"))
    payment = Transfer("e1", "b1", 2, "a1", Decimal(1), "EUR", "c1", new_traceparent())
    response = await client.send(payment, payment.traceparent)
    await client.close()
    return response


async def wallet(url):
    status, error = await transfer(url)
    assert status is (TransferStatus.UNKNOWN if error else TransferStatus.APPLIED)
    return error


async def webhook(url):
    sender = WebhookSender(Settings(**UNUSED, webhook_url=url, webhook_secret="whsec_" + "A" * 32))
    result = await sender.send(SimpleNamespace(event_id="e", body=b"{}", traceparent=None, tries=0))
    await sender.close()
    return result.error


async def oauth(url):
    try:
        await TokenEndpoint(url, "id", "secret", None, client_context(False), {}).token()
    except NoTokenError as error:
        return str(error)


async def sportradar(url):
    api = Api(FeedSettings(**UNUSED, feed="uof", uof_token="t", uof_api_url=url))
    try:
        await api.bookmaker_id()
    except FeedError as error:
        return str(error)
    finally:
        await api.close()


async def betfair_login(url):
    login = dict.fromkeys(["betfair_app_key", "betfair_username", "betfair_password"], "x")
    settings = FeedSettings(**UNUSED, **login, feed="uof", uof_token="t", betfair_login_url=url)
    try:
        await Login(settings).token()
    except FeedError as error:
        return str(error)


CALLS = [jwks, wallet, webhook, oauth, sportradar, betfair_login]
every_call = pytest.mark.parametrize("call", CALLS)


@every_call
@both_schemes
async def test_a_call_goes_through_the_proxy_which_alone_gets_its_login(call, scheme, serve, proxy):
    async with serve(scheme) as server:
        assert await call(server.address) is None
    [(method, host)], [headers] = proxy.calls, server.headers
    assert (method == "CONNECT", host) == (scheme == "https", HOST_NAME)
    assert "Proxy-Authorization" not in headers


@every_call
async def test_loopback_and_the_hosts_of_no_proxy_are_direct(call, serve, proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "wallet.internal")
    for host in ("127.0.0.1", "localhost", "wallet.internal"):
        async with serve("http", host) as server:
            assert await call(server.address) is None
    assert proxy.calls == []


@every_call
@both_schemes
@pytest.mark.parametrize("status", [403, 407, 502])
async def test_a_refusal_by_the_proxy_is_only_a_failed_call(call, scheme, status, serve, proxy):
    proxy.refusal = status
    async with serve(scheme) as server:
        error = await call(server.address)
    assert str(status) in error
    assert "the proxy answered" in error or (scheme == "http" and status != 407)
    assert "hunter2" not in error
    assert server.headers == []


@pytest.mark.parametrize(
    ("scheme", "host", "status"),
    [("https", HOST_NAME, 403), ("http", HOST_NAME, 422), ("http", "localhost", 403)],
)
async def test_the_wallets_own_refusal_still_counts(scheme, host, status, serve, proxy):
    async with serve(scheme, host) as server:
        server.answer, server.status = {"status": "refused"}, status
        assert (await transfer(server.address)).status is TransferStatus.REFUSED


@every_call
async def test_a_proxy_that_is_down_or_misspelt_is_named_and_not_skipped(call, serve, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"book:hunter2@127.0.0.1:{closed.getsockname()[1]}"
        async with serve("https") as server:
            monkeypatch.setenv("HTTPS_PROXY", address)
            down = await call(server.address)
            monkeypatch.setenv("HTTPS_PROXY", f"socks5://{address}")
            misspelt = await call(server.address)
    assert "the proxy cannot be reached" in down
    assert "HTTPS_PROXY must be like" in misspelt
    assert "hunter2" not in down + misspelt
    assert server.headers == []


async def test_the_server_behind_a_proxy_must_still_be_trusted(serve, proxy):
    async with serve("https", "other.test") as server:
        assert "its certificate is not trusted" in await wallet(server.address)


async def test_netrc_does_not_replace_our_authorization(serve, proxy, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with serve("https") as server:
        assert await wallet(server.address) is None
    assert server.headers[0]["Authorization"] == "Bearer ours"


async def test_a_redirect_chooses_again_and_leaves_the_login_behind(serve, proxy):
    async with serve("http") as first, serve("http", "localhost") as second:
        assert await jwks(f"{first.address}/moved?to={second.address}") is None
    assert proxy.calls == [("GET", HOST_NAME)]
    assert "Proxy-Authorization" not in second.headers[0]


async def test_a_session_keeps_its_tunnel_open(serve, proxy):
    async with serve("https") as server, http_session() as session:
        tls = client_context(False)
        for _ in range(3):
            await (await session.get(server.address, ssl=tls)).read()
    assert (len(server.headers), len(proxy.calls)) == (3, 1)


async def test_the_python_client_and_its_socket_use_the_proxy(serve, proxy):
    async with serve("http") as server:
        for proxy.refusal, answers in ((407, (0, 0)), (None, (200, 4000))):
            transport = HttpTransport(server.address, "token")
            close_code, answer = await transport.listen(print), await transport.request("/")
            assert (answer.status, close_code) == answers
            await transport.close()
    assert proxy.calls == [("GET", HOST_NAME)] * 4


async def test_betfairs_stream_goes_through_a_tunnel(authority, proxy):
    with Betfair(authority) as betfair:
        betfair.image, unconnected = [change()], open_files()
        named = {"betfair_stream_host": HOST_NAME, "betfair_retry_seconds": 0.01}
        provider = BetfairProvider(FeedSettings(**betfair.settings | named, **UNUSED))
        proxy.refusal = 403
        with pytest.raises(FeedError, match="stream: the proxy answered HTTP 403"):
            await provider.poll()
        proxy.refusal = None

        async def has_prices():
            return any(each.type == "market.updated" for each in await provider.poll())

        await eventually_async(has_prices)
        await provider.close()
        await sockets_close(down_to=unconnected)
    assert proxy.calls == [("CONNECT", HOST_NAME)] * 2


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
@both_schemes
def test_tunnels_work_on_either_event_loop_and_over_tls(run, scheme, tls, serve, monkeypatch):
    async def call():
        async with serve("https") as server:
            assert await wallet(server.address) is None
            reader, writer = await open_tls_stream(
                HOST_NAME, server.port, client_context(False), 1000
            )
            writer.write(b"GET / HTTP/1.0\r\n\r\n")
            assert b" 200 " in await reader.readline()
            writer.transport.abort()

    with ForwardProxy(tls if scheme == "https" else None) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        run(call())
    assert proxy.calls == [("CONNECT", HOST_NAME)] * 2


EXPORT_A_SPAN = """
from cashout_runtime import tracing
tracing.configure("test")
with tracing.Spans("span") as spans:
    spans.start(None)
"""


async def export_a_span(url):
    environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": url}
    command = [sys.executable, "-c", EXPORT_A_SPAN]
    options = {"env": environment, "capture_output": True, "text": True, "check": True}
    return (await asyncio.to_thread(subprocess.run, command, **options)).stderr


async def test_traces_follow_the_same_rules(serve, proxy, monkeypatch):
    for host in (HOST_NAME, "127.0.0.1"):
        async with serve("http", host) as collector:
            assert await export_a_span(collector.address) == ""
        assert len(collector.headers) == 1
    assert proxy.calls == [("POST", HOST_NAME)]

    monkeypatch.setenv("HTTP_PROXY", "http://book:hunter2@127.0.0.1:port")
    logged = await export_a_span(f"http://{HOST_NAME}")
    assert "HTTP_PROXY must be like" in logged
    assert "hunter2" not in logged


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, None),
        ({"HTTP_PROXY": "http://a:1"}, None),
        ({"HTTPS_PROXY": ""}, None),
        ({"HTTPS_PROXY": "http://a:1"}, "a"),
        ({"https_proxy": " a:1/ "}, "a"),
        ({"https_proxy": "http://a:1", "HTTPS_PROXY": "http://b:1"}, "a"),
        ({"HTTPS_PROXY": "http://a:1", "no_proxy": "book.test"}, None),
    ],
)
def test_the_variables_are_read_in_either_case(variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    proxy = proxy_for(URL("https://book.test"))
    assert (proxy and proxy.host) == expected


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "localhost a.localhost 127.0.0.2 [::1]", "book.test notlocalhost 10.0.0.1"),
        ("*", "book.test 10.0.0.1", ""),
        ("a.test, Book.Test b.test", "book.test BOOK.test. w.book.test:8443", "notebook.test"),
        (".book.test,*.b.test", "book.test w.book.test w.b.test", "book.test.other"),
        ("book.test:443", "book.test", "book.test:8443"),
        ("10.0.0.0/8,192.168.1.1", "10.2.3.4 192.168.1.1:8443", "11.0.0.1 192.168.1.10"),
        ("fd00::/8,[fe80::1]", "[fd00::1] [fe80::1]", "[fe80::2]"),
        (",.,", "", "book.test book.test."),
    ],
)
def test_no_proxy_takes_domains_ports_and_networks(no_proxy, direct, proxied, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "http://proxy:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    hosts = f"{direct} {proxied}".split()
    assert [host for host in hosts if proxy_for(URL(f"https://{host}"))] == proxied.split()


@pytest.mark.parametrize(
    "value", ["http://", "http://u:hunter2/@p", "http://u:1/hunter2@p", "u:1#hunter2@p", "http://["]
)
def test_an_unreadable_proxy_is_refused_without_its_password(value, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", value)
    with pytest.raises(ProxyError, match="HTTPS_PROXY must be like") as refused:
        proxy_for(URL("https://book.test"))
    assert "hunter2" not in str(refused.value)
    assert refused.value.__context__ is None
