"""Logs in to Betfair with a client certificate, and keeps the session alive."""

import asyncio
import time
from typing import TypeVar
from urllib.parse import urljoin

from pydantic import BaseModel, Field, ValidationError

from cashout_connection.backoff import backoff_seconds
from cashout_connection.proxy import http_session
from cashout_feed.common.changes import FeedError
from cashout_feed.common.network import network_errors, read_body
from cashout_feed.common.settings import Settings, secret_text
from cashout_runtime.logs import log

_NAME = "Betfair's login"
_MAX_ANSWER_BYTES = 64 * 1024
_FIRST_WAIT_SECONDS = 60
_MAX_WAIT_SECONDS = 3600
_KEEP_ALIVE_SECONDS = 15 * 60  # The shortest session lasts 20 minutes, however much it is used.
_KEEP_ALIVE_RETRY_SECONDS = 60


class _LoginAnswer(BaseModel):
    status: str = Field(alias="loginStatus", max_length=100)
    token: str | None = Field(default=None, alias="sessionToken")


class _KeepAliveAnswer(BaseModel):
    status: str
    error: str | None = Field(default=None, max_length=100)


_Answer = TypeVar("_Answer", bound=BaseModel)


class Login:
    """Keeps the token. It backs off after a refusal, since wrong passwords lock the account."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._token: str | None = None
        self._refusal = ""
        self._refusals = 0
        self._retry_at = 0.0
        self._keep_alive_at = 0.0
        self._keeping_alive: asyncio.Task[None] | None = None

    def forget_token(self) -> None:
        self._token = None

    async def token(self) -> str:
        if self._token is None and time.monotonic() >= self._retry_at:
            settings = self._settings
            password = secret_text(settings.betfair_password)
            form = {"username": settings.betfair_username, "password": password}
            answer = await self._post(str(settings.betfair_login_url), _LoginAnswer, form, {})
            self._token = answer.token if answer.status == "SUCCESS" else None
            self._keep_alive_at = time.monotonic() + _KEEP_ALIVE_SECONDS
            self._refusal, self._refusals = answer.status, 0 if self._token else self._refusals + 1
            if self._refusals:
                wait = backoff_seconds(self._refusals, _FIRST_WAIT_SECONDS, _MAX_WAIT_SECONDS)
                self._retry_at = time.monotonic() + wait
        if self._token is None:
            raise FeedError(f"{_NAME} refused us: {self._refusal}")
        return self._token

    def keep_alive_if_due(self) -> None:
        """Extend the session in the background, so that prices do not wait for the answer."""
        is_idle = self._keeping_alive is None or self._keeping_alive.done()
        if self._token and is_idle and time.monotonic() >= self._keep_alive_at:
            self._keep_alive_at = time.monotonic() + _KEEP_ALIVE_RETRY_SECONDS
            self._keeping_alive = asyncio.create_task(self._keep_alive(self._token))

    async def close(self) -> None:
        if self._keeping_alive:
            self._keeping_alive.cancel()
            await asyncio.wait([self._keeping_alive])

    async def _keep_alive(self, token: str) -> None:
        url, asked_at = keep_alive_url(str(self._settings.betfair_login_url)), time.monotonic()
        try:
            answer = await self._post(url, _KeepAliveAnswer, {}, {"X-Authentication": token})
        except FeedError as error:
            log.warning("keep-alive failed", error=str(error))
            return
        if answer.status == "SUCCESS":
            self._keep_alive_at = asked_at + _KEEP_ALIVE_SECONDS
            return
        log.warning("keep-alive failed", error=f"{_NAME} refused us: {answer.error}")
        if answer.error == "NO_SESSION" and token == self._token:
            self.forget_token()

    async def _post(
        self, url: str, model: type[_Answer], form: dict[str, str | None], headers: dict[str, str]
    ) -> _Answer:
        settings = self._settings
        app_key = secret_text(settings.betfair_app_key)
        async with (
            network_errors(_NAME),
            http_session() as session,
            session.post(
                url,
                data=form,
                headers={"Accept": "application/json", "X-Application": app_key, **headers},
                ssl=settings.provider_tls(settings.betfair_cert_file, settings.betfair_key_file),
                allow_redirects=False,
            ) as response,
        ):
            body = await read_body(response, _NAME, _MAX_ANSWER_BYTES)
        try:
            return model.model_validate_json(body)
        except ValidationError:
            raise FeedError(f"{_NAME} gave an answer with no status") from None


def keep_alive_url(login_url: str) -> str:
    """Each country has its own pair of hosts, which differ only in `-cert`."""
    return urljoin(login_url.replace("//identitysso-cert.", "//identitysso.", 1), "keepAlive")
