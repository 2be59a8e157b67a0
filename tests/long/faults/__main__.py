"""`make faults`. Exits with 1 on a breach, and then keeps the logs and the data."""

import re
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cashout_local.stack import signals
from tests.long.faults.campaign import Campaign
from tests.long.faults.faults import FAULTS
from tests.long.faults.planted import BUGS
from tests.long.faults.rig import own_servers
from tests.long.faults.schedule import plan


def main(
    seed: int = 1,
    commands: Annotated[int, typer.Option(min=1, help="At least this many.")] = 1_000_000,
    faults: Annotated[int, typer.Option(min=0)] = 300,
    brokers: Annotated[int, typer.Option(min=1, max=3)] = 3,
    only: Annotated[str, typer.Option(help="Only faults whose name matches this pattern.")] = "",
    bug: Annotated[str | None, typer.Option(help="Plant this bug from planted.py.")] = None,
    bets_at_once: Annotated[int, typer.Option(min=1)] = Campaign.bets_at_once,
    keep: Annotated[bool, typer.Option(help="Keep the logs and the data of a clean run.")] = False,
):
    """Run a seeded fault campaign on servers of its own, and judge what came out."""
    kinds = [f for f in FAULTS if f.brokers <= brokers and re.search(only, f.name, re.IGNORECASE)]
    if not kinds:
        raise typer.BadParameter(
            f"no fault on {brokers} brokers has that name", param_hint="--only"
        )
    if bug and bug not in BUGS:
        raise typer.BadParameter(f"choose one of {', '.join(BUGS)}", param_hint="--bug")
    planned = plan(seed, faults, kinds)
    campaign = Campaign(seed, commands, planned, bets_at_once=bets_at_once, bug=bug)
    directory = Path(tempfile.mkdtemp(prefix="cashout-faults-"))
    say = partial(print, flush=True)
    say(f"Seed {seed}: {commands:,} commands and {faults} faults. Logs are under {directory}")
    with signals.on_stop_signal(signals.interrupt), own_servers(directory, brokers) as servers:
        report = campaign.run(servers, directory, say)
    say(f"\n{report}")
    if report.breaches:
        raise typer.Exit(1)
    if not keep:
        shutil.rmtree(directory)


app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command()(main)
app(prog_name="python -m tests.long.faults")
