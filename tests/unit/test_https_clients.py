"""Every HTTPS client, against a private authority whose certificates fail strict checks."""

import ssl
from types import SimpleNamespace

import pytest

from cashout_gateway.common.jwks import JwksError, fetch_keys
from cashout_gateway.common.settings import SignInSettings
from cashout_notifier.common.settings import Settings, WalletSettings
from cashout_notifier.wallet.client import WalletClient
from cashout_notifier.webhooks.sender import WebhookSender
from tests.support.authority import Authority
from tests.support.identity import IdentityProvider


async def fetch_jwks(url, strict):
    [provider] = SignInSettings(jwks_url=url, jwt_audience="cashout", tls_strict=strict).providers()
    try:
        await fetch_keys(provider)
    except JwksError as error:
        return str(error)


async def ask_wallet(url, strict):
    wallet = WalletClient(WalletSettings(wallet_url=url, tls_strict=strict))
    response = await wallet.look_up("event")
    await wallet.close()
    return response.error


async def send_webhook(url, strict):
    servers = {"kafka_bootstrap": "unused:1", "database_url": "postgresql://unused/cashout"}
    secret = "whsec_" + "A" * 32
    sender = WebhookSender(
        Settings(**servers, webhook_url=url, webhook_secret=secret, tls_strict=strict)
    )
    delivery = SimpleNamespace(event_id="event", body=b"{}", traceparent=None, tries=0)
    result = await sender.send(delivery)
    await sender.close()
    return result.error


@pytest.mark.parametrize("call", [fetch_jwks, ask_wallet, send_webhook])
async def test_the_cause_is_named_and_only_a_trusted_authority_passes(call, tmp_path, monkeypatch):
    authority, tls = Authority(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(authority.server_file)
    with IdentityProvider(tls=tls) as server, server.answering(503):
        assert "its certificate is not trusted" in await call(server.url, strict=False)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.ca_file))
        assert "CASHOUT_TLS_STRICT=false" in await call(server.url, strict=True)
        assert "HTTP 50" in await call(server.url, strict=False)
