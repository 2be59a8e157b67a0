"""Logs in to Betfair with a client certificate, to get a session token."""

import time

import aiohttp
from pydantic import BaseModel, Field, ValidationError

from cashout_feed.common.changes import FeedError
from cashout_feed.common.network import network_errors, read_body
from cashout_feed.common.settings import Settings, secret_text
from cashout_runtime.backoff import backoff_seconds

_NAME = "Betfair's login"
_MAX_ANSWER_BYTES = 64 * 1024
_FIRST_WAIT_SECONDS = 60
_MAX_WAIT_SECONDS = 3600


class _Answer(BaseModel):
    status: str = Field(alias="loginStatus", max_length=100)
    token: str | None = Field(default=None, alias="sessionToken")


class Login:
    """Keeps the token. It backs off after a refusal, since wrong passwords lock the account."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._token: str | None = None
        self._refusal = ""
        self._refusals = 0
        self._retry_at = 0.0

    def forget_token(self) -> None:
        self._token = None

    async def token(self) -> str:
        if self._token is None and time.monotonic() >= self._retry_at:
            answer = await self._ask()
            self._token = answer.token if answer.status == "SUCCESS" else None
            self._refusal, self._refusals = answer.status, 0 if self._token else self._refusals + 1
            if self._refusals:
                wait = backoff_seconds(self._refusals, _FIRST_WAIT_SECONDS, _MAX_WAIT_SECONDS)
                self._retry_at = time.monotonic() + wait
        if self._token is None:
            raise FeedError(f"{_NAME} refused us: {self._refusal}")
        return self._token

    async def _ask(self) -> _Answer:
        settings = self._settings
        password = secret_text(settings.betfair_password)
        async with (
            network_errors(_NAME),
            aiohttp.ClientSession() as session,
            session.post(
                str(settings.betfair_login_url),
                data={"username": settings.betfair_username, "password": password},
                headers={"X-Application": secret_text(settings.betfair_app_key)},
                ssl=settings.provider_tls(settings.betfair_cert_file, settings.betfair_key_file),
                allow_redirects=False,
            ) as response,
        ):
            body = await read_body(response, _NAME, _MAX_ANSWER_BYTES)
        try:
            return _Answer.model_validate_json(body)
        except ValidationError:
            raise FeedError(f"{_NAME} gave an answer with no loginStatus") from None
