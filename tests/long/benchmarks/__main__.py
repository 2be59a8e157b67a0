"""`make bench`. A missed target is reported. A lost tap or a breach in the audit fails the run."""

import math
import os
import platform
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated

import psutil
import typer

from cashout_local.stack import running_stack
from tests.long.benchmarks import (
    background,
    compare,
    feed,
    finance,
    gateway,
    growth,
    heavy,
    intake,
    markets,
    memory,
    open_transaction,
    orders,
    pages,
    reconcile,
    relay,
    release,
    rest,
    rush,
    snapshot,
    sockets,
    taps,
    wallet,
)
from tests.long.benchmarks.entrants import CORES
from tests.long.benchmarks.report import say, table
from tests.long.benchmarks.rig import Rig

PARTS = {
    "compare": compare.run,
    "release": release.run,
    "burst": rush.burst,
    "hot": rush.hot,
    "heavy": heavy.run,
    "relay": relay.run,
    "wallet": wallet.run,
    "growth": growth.run,
    "open": open_transaction.run,
    "memory": memory.run,
    "gateway": gateway.run,
    "taps": taps.run,
    "sockets": sockets.run,
    "orders": orders.run,
    "trebles": orders.beside_trebles,
    "import": background.imports,
    "fills": background.fills,
    "rest": rest.run,
    "intake": intake.run,
    "markets": markets.run,
    "snapshot": snapshot.run,
    "feed": feed.run,
    "page": pages.price_move,
    "console": pages.console,
    "report": finance.run,
    "reconcile": reconcile.run,
}
SMALLEST_SIZE = 0.02


def main(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(PARTS)}.")] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    size: Annotated[float, typer.Option(min=SMALLEST_SIZE, help="Scales every count.")] = 1,
    out: Annotated[Path, typer.Option(help="Where the chart goes.")] = Path("build"),
    tiny: Annotated[
        bool, typer.Option("--tiny", help="Only check that each part works, as briefly as can be.")
    ] = False,
):
    """Measure the engine on servers of its own. With no part named, run them all."""
    if unknown := set(parts or ()) - PARTS.keys():
        raise typer.BadParameter(f"{min(unknown)!r} is not one of {', '.join(PARTS)}")
    directory = Path(tempfile.mkdtemp(prefix="cashout-bench-"))
    if tiny:
        rounds, size, out = 1, SMALLEST_SIZE, directory
    memory_gb = psutil.virtual_memory().total / 2**30
    say(f"{os.cpu_count()} cores, {memory_gb:.0f} GB, Python {platform.python_version()}")
    say(f"Logs are in {directory} until the run ends well")
    targets, partitions = [], {"CASHOUT_TOPIC_PARTITIONS": str(2 * CORES)}
    with running_stack(directory, partitions, services=(), migrated=False) as stack:
        rig = Rig(stack, size, tiny=tiny)
        for name in parts or PARTS:
            say(f"\n## {name}\n")
            measured = PARTS[name](rig, SimpleNamespace(rounds=rounds, out=out))
            if not any(0 < target.figure < math.inf for target in measured):
                raise RuntimeError(f"{name} measured nothing: {measured}")
            targets += measured
    shutil.rmtree(directory)
    if tiny:
        say("Every part ran. A tiny run's figures say nothing about speed.")
    else:
        table(["Target", "Measured", "Goal", ""], [target.row() for target in targets])


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(main)
app(prog_name="python -m tests.long.benchmarks")
