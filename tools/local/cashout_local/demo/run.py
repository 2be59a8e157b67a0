"""Starts a temporary stack, runs the demo on it, and removes it."""

import asyncio
import base64
import os
import secrets
import socket
import tempfile
from pathlib import Path

from rich.console import Console

from cashout_local.demo.narrator import Narrator
from cashout_local.demo.sportsbook import connected
from cashout_local.demo.story import QUOTE_TTL_SECONDS, Story
from cashout_local.stack import running_stack
from cashout_local.stack.ports import HOST
from cashout_local.stack.service import shell_settings

_SERVICES = ("quote", "commit", "notifier")


def run() -> None:
    """Run the demo. Raise `WrongAnswerError` at the first answer that is wrong or missing."""
    clear_inherited_settings()
    console = Console(highlight=False, markup=False, soft_wrap=True)
    narrator = Narrator(console)
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"

    async def run_story(bootstrap: str) -> None:
        async with connected(bootstrap, listener, secret) as book:
            await Story(book, narrator).run()

    with (
        socket.create_server((HOST, 0)) as listener,
        tempfile.TemporaryDirectory(prefix="cashout-demo-") as directory,
    ):
        settings = {
            "CASHOUT_QUOTE_TTL_SECONDS": str(QUOTE_TTL_SECONDS),
            "CASHOUT_WEBHOOK_URL": f"http://{HOST}:{listener.getsockname()[1]}/",
            "CASHOUT_WEBHOOK_SECRET": secret,
        }
        with running_stack(Path(directory), settings, services=_SERVICES) as stack:
            asyncio.run(run_story(stack.kafka.bootstrap))
    console.print(f"\nAll {narrator.checked} checks passed, on real Kafka and PostgreSQL.")
    console.print("`cashout up` starts a stack that stays.")


def clear_inherited_settings() -> None:
    for name in shell_settings():
        del os.environ[name]
