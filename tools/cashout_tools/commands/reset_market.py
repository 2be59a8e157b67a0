"""`cashout reset-market`."""

from typing import Annotated

import typer

from cashout_operator.terminal import checked_id, counted, plain_errors, print_line


def reset_market(
    market_id: Annotated[
        str | None, typer.Argument(help="Without it, the stuck markets are listed.")
    ] = None,
) -> None:
    """Forget a market's sequence and suspend it until its next update. Exits 1 if it is unknown."""
    import asyncio

    from cashout_operator.stuck_markets import list_stuck, reset
    from cashout_runtime.settings import Settings, StoreSettings

    with plain_errors():
        if market_id is None:
            stuck = asyncio.run(list_stuck(StoreSettings.load()))
            for name, sequence, ignored in stuck:
                print_line(f"{name}: {counted(ignored, 'update')} lost to sequence {sequence}")
            print_line(f"Found {counted(len(stuck), 'stuck market')}.")
        elif asyncio.run(reset(Settings.load(), checked_id(market_id))):
            print_line(f"Reset '{market_id}'. It gives no offer until its next update.")
        else:
            print_line(f"No market is stored as '{market_id}'.", err=True)
            raise typer.Exit(1)
