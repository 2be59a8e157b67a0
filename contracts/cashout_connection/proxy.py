"""Sends outgoing calls through the proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY choose.

aiohttp's `trust_env` is not used. It would also send the logins in ~/.netrc, start a thread for
each request, send calls to loopback to the proxy, and show the proxy's password in its errors.
"""

import asyncio
import re
import ssl
from base64 import b64encode
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.request import getproxies_environment

import aiohttp
from yarl import URL

from cashout_connection.tls import certificate_fault


class ProxyError(aiohttp.ClientConnectionError):
    """A call did not get past the proxy. The text never has the proxy's URL or password."""


def connection_fault(error: BaseException, ca_setting: str = "SSL_CERT_FILE") -> str | None:
    """If the proxy or a server's certificate caused the error, say what is wrong."""
    return str(error) if isinstance(error, ProxyError) else certificate_fault(error, ca_setting)


def proxy_for(url: URL) -> URL | None:
    """Return the proxy for a URL, or None to call it directly."""
    variables = getproxies_environment()
    named = variables.get(url.scheme, "").strip()
    if not named or _is_direct(url, variables.get("no", "")):
        return None
    with suppress(ValueError):
        proxy = URL(named if "://" in named else f"http://{named}")
        # A path is the rest of a password with a "/" in it, and the host is then the user's name.
        if proxy.scheme in ("http", "https") and proxy.host and str(proxy.relative()) in ("", "/"):
            return proxy
    raise ProxyError(
        f"{url.scheme.upper()}_PROXY must be like http://user:password@host:3128, "
        "with any login percent-encoded"
    )


def _is_direct(url: URL, no_proxy: str) -> bool:
    host = (url.raw_host or "").rstrip(".")
    name = f".[{host}]" if ":" in host else f".{host}"
    # Loopback is always direct, because the proxy would reach its own machine and not ours.
    for entry in ("localhost", "127.0.0.0/8", "::1", *re.findall(r"[^,\s]+", no_proxy.lower())):
        suffix = f".{entry.strip('*.')}"
        if entry == "*" or name.endswith(suffix) or f"{name}:{url.port}".endswith(suffix):
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
    return False


def http_session(**options: Any) -> aiohttp.ClientSession:
    """Return a session that chooses the proxy for each request, and for each redirect."""
    proxy_of_origin = lru_cache(proxy_for)

    async def use_proxy(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if not (proxy := proxy_of_origin(request.url.origin())):
            return await send(request)
        request.update_proxy(proxy.origin(), None, _login(proxy))
        if not request.is_ssl():  # There is no CONNECT to carry the login.
            request.headers.update(_login(proxy))
        try:
            response = await send(request)
        except aiohttp.ClientHttpProxyError as error:
            raise _refusal(error.status) from None
        except (aiohttp.ClientProxyConnectionError, aiohttp.ClientConnectorDNSError) as error:
            raise _unreachable(error.os_error) from None
        if response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            response.close()
            raise _refusal(response.status)
        return response

    return aiohttp.ClientSession(middlewares=[use_proxy], **options)


async def open_tls_stream(
    host: str, port: int, tls: ssl.SSLContext, limit: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Open a TLS connection as `asyncio.open_connection` does, through HTTPS_PROXY's tunnel."""
    url = URL.build(scheme="https", host=host, port=port)
    if not (proxy := proxy_for(url)):
        return await asyncio.open_connection(host, port, ssl=tls, limit=limit)
    try:
        reader, writer = await asyncio.open_connection(
            proxy.raw_host, proxy.port, ssl=tls if proxy.scheme == "https" else None, limit=limit
        )
    except OSError as error:
        raise _unreachable(error) from None
    try:
        await _ask_for_tunnel(reader, writer, f"{url.host_subcomponent}:{port}", proxy)
        await writer.start_tls(tls, server_hostname=host)
    except BaseException:
        writer.transport.abort()
        raise
    return reader, writer


async def _ask_for_tunnel(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, target: str, proxy: URL
) -> None:
    headers = [f"{name}: {value}" for name, value in ({"Host": target} | _login(proxy)).items()]
    writer.write("\r\n".join([f"CONNECT {target} HTTP/1.1", *headers, "", ""]).encode())
    try:
        status = int((await reader.readuntil(b"\r\n\r\n")).split()[1])
    except (EOFError, asyncio.LimitOverrunError, IndexError, ValueError):
        raise ProxyError("the proxy gave no HTTP answer") from None
    if status != HTTPStatus.OK:
        raise _refusal(status)


def _login(proxy: URL) -> dict[str, str]:
    if not (proxy.user or proxy.password):
        return {}
    login = f"{proxy.user or ''}:{proxy.password or ''}".encode()
    return {"Proxy-Authorization": f"Basic {b64encode(login).decode()}"}


def _refusal(status: int) -> ProxyError:
    return ProxyError(f"the proxy answered HTTP {status}")


def _unreachable(error: OSError) -> ProxyError:
    return ProxyError(f"the proxy cannot be reached ({type(error).__name__})")
