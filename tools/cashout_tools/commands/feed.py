"""`cashout feed`."""

import math
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from cashout_operator.terminal import plain_errors

app = typer.Typer(help="Publish market prices from another system.", no_args_is_help=True)


@app.command()
def betfair(
    file: Annotated[Path, typer.Argument(help="A recorded Exchange Stream: plain, .bz2 or .gz.")],
    speed: Annotated[
        float, typer.Option(min=0, help="A multiple of the recorded pace; 0 means no pauses.")
    ] = 1,
    stop_after: Annotated[
        int | None,
        typer.Option(min=1, max=2**62, metavar="N", help="Stop after the file's Nth message."),
    ] = None,
) -> None:
    """Publish a recorded Betfair stream, stamped with the present time."""
    if not math.isfinite(speed):
        raise typer.BadParameter("must be a number; 0 means no pauses", param_hint="--speed")
    with plain_errors():
        import asyncio

        from cashout_feed.betfair.recordings import read_ticks
        from cashout_feed.common.replay import publish_ticks
        from cashout_feed.common.settings import DelaySettings
        from cashout_runtime.settings import KafkaSettings

        ticks = islice(read_ticks(file, DelaySettings.load().feed_delay_seconds), stop_after)
        # Read the first message now, so that a wrong file is reported before connecting to Kafka.
        first = next(ticks)
        done = asyncio.run(publish_ticks(KafkaSettings.load(), chain([first], ticks), speed))
    typer.echo(f"Read {done.messages} messages and published {done.updates} market updates.")


@app.command()
def uof(
    files: Annotated[
        list[Path], typer.Argument(help="XML files: each a message, a description or a fixture.")
    ],
) -> None:
    """Publish recorded Sportradar messages in this order, stamped with the present time."""
    with plain_errors():
        import asyncio

        from cashout_contracts.markets import MarketUpdated
        from cashout_feed.common.provider import now_ms
        from cashout_feed.common.replay import publish_changes
        from cashout_feed.common.settings import DelaySettings
        from cashout_feed.uof.recordings import read_changes
        from cashout_runtime.settings import KafkaSettings

        changes = read_changes(files, now_ms(), DelaySettings.load().feed_delay_seconds)
        asyncio.run(publish_changes(KafkaSettings.load(), changes))
    updates = sum(isinstance(change, MarketUpdated) for change in changes)
    typer.echo(f"Read {len(files)} messages and published {updates} market updates.")
