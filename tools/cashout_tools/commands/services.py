"""`cashout migrate` and `cashout serve`."""

from enum import StrEnum
from importlib import import_module
from typing import Annotated

import typer

from cashout_operator.terminal import plain_errors


class ServiceName(StrEnum):
    QUOTE = "quote"
    COMMIT = "commit"
    NOTIFIER = "notifier"
    GATEWAY = "gateway"
    FEED = "feed"


"""The services that run without an account at a price provider."""

DEFAULT_PORTS = {
    ServiceName.GATEWAY: 8080,
    ServiceName.QUOTE: 8081,
    ServiceName.COMMIT: 8082,
    ServiceName.NOTIFIER: 8083,
    ServiceName.FEED: 8084,
}


def migrate() -> None:
    """Create or upgrade the tables and the topics."""
    import asyncio

    from cashout_kafka.admin import create_topics
    from cashout_runtime.settings import Settings
    from cashout_store.migrate import upgrade

    with plain_errors():
        settings = Settings.load()
        revision = asyncio.run(upgrade(settings.database_url.get_secret_value()))
        created = asyncio.run(create_topics(settings))
    typer.echo(f"Tables are at revision {revision}. Created {len(created)} topics.")


def serve(
    name: Annotated[ServiceName, typer.Argument(case_sensitive=False)],
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The HTTP port.")] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Run one service until SIGTERM or Ctrl-C."""
    import uvloop

    from cashout_runtime.service import run_app

    with plain_errors():
        app = import_module(f"cashout_{name}.app").build()
        uvloop.run(run_app(app, host, port or DEFAULT_PORTS[name]))
