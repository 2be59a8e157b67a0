"""`cashout feed`."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cashout_operator.terminal import plain_errors

if TYPE_CHECKING:
    from cashout_feed.common.changes import Unreadable
    from cashout_feed.common.replay import Tick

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

        from cashout_connection.settings import KafkaSettings
        from cashout_feed.betfair.recordings import read_ticks
        from cashout_feed.common.replay import publish_ticks
        from cashout_feed.common.settings import ReplaySettings

        settings, report = ReplaySettings.load(), _Report()
        recorded = read_ticks(file, settings.feed_delay_seconds, settings.betfair_depth)
        ticks = report.naming_faults(islice(recorded, stop_after))
        # Read the first message now, so that a wrong file is reported before connecting to Kafka.
        first = next(ticks)
        done = asyncio.run(publish_ticks(KafkaSettings.load(), chain([first], ticks), speed))
    report.finish(done.messages, done.updates)


@app.command()
def uof(
    files: Annotated[
        list[Path], typer.Argument(help="XML files: each a message, a description or a fixture.")
    ],
) -> None:
    """Publish recorded Sportradar messages in this order, stamped with the present time."""
    with plain_errors():
        import asyncio

        from cashout_connection.settings import KafkaSettings
        from cashout_contracts.markets import MarketUpdated
        from cashout_feed.common.changes import Unreadable
        from cashout_feed.common.provider import now_ms
        from cashout_feed.common.replay import publish_changes
        from cashout_feed.common.settings import ReplaySettings
        from cashout_feed.uof.recordings import read_changes

        changes = read_changes(files, now_ms(), ReplaySettings.load().feed_delay_seconds)
        report = _Report()
        report.name(change for change in changes if isinstance(change, Unreadable))
        readable = [change for change in changes if not isinstance(change, Unreadable)]
        asyncio.run(publish_changes(KafkaSettings.load(), readable))
    report.finish(len(files), sum(isinstance(change, MarketUpdated) for change in changes))


class _Report:
    """Names each part of a recording that cannot be read, and counts them for the last line."""

    def __init__(self) -> None:
        self._faults = 0

    def name(self, faults: Iterable["Unreadable"]) -> None:
        for fault in faults:
            self._faults += 1
            typer.echo(f"unreadable: {fault.where}: {fault.error}", err=True)

    def naming_faults(self, ticks: Iterable["Tick"]) -> Iterator["Tick"]:
        for tick in ticks:
            self.name(tick.faults)
            yield tick

    def finish(self, messages: int, updates: int) -> None:
        parts = "part" if self._faults == 1 else "parts"
        left_out = f" Left out {self._faults} unreadable {parts}." if self._faults else ""
        typer.echo(f"Read {messages} messages and published {updates} market updates.{left_out}")
