"""Prints the timeline of each bet that an id refers to."""

from pydantic import ValidationError

from cashout_contracts.errors import CashoutError
from cashout_operator.explain.describe import describe, heading
from cashout_operator.explain.history import find_bets, read_history
from cashout_operator.snapshot import snapshot
from cashout_operator.terminal import counted, print_line
from cashout_runtime.settings import StoreSettings
from cashout_store.database import Connection
from cashout_store.views import read_bets


async def run_explain(settings: StoreSettings, id_: str, limit: int) -> bool:
    """Print the timelines, and return whether any bet was found."""
    async with snapshot(settings) as connection:
        bet_ids, total = await find_bets(connection, id_, limit)
        if bet_ids and bet_ids != [id_]:
            print_line(f"{id_} appears on {counted(total, 'bet')}, in the lines marked >.")
            print_line()
        for bet_id in bet_ids:
            await _timeline(connection, bet_id, id_)
        if total > limit:
            print_line(f"{total - limit:,} more; raise --limit to see them.")
    return bool(bet_ids)


async def _timeline(connection: Connection, bet_id: str, id_: str) -> None:
    try:
        bet = (await read_bets(connection, [bet_id])).get(bet_id)
    except ValidationError:
        raise CashoutError("a bet's row is unreadable: run `cashout audit`") from None
    for sentence in heading(bet_id, bet):
        print_line(sentence)
    day = None
    async for entry in read_history(connection, bet_id, bet):
        if entry.at.date() != day:
            day = entry.at.date()
            print_line()
            print_line(f"{day} UTC")
        label, text, key, calculation = describe(entry, bet)
        correlation_id = entry.row.get("correlation_id")
        mark = ">" if id_ in (key, correlation_id) else " "
        origin = f"  [{correlation_id}]" if correlation_id else ""
        print_line(
            f"{mark} {entry.at.time().isoformat('milliseconds')}  {label:<8}  {text}{origin}"
        )
        for step in calculation:
            print_line(f"{mark} {'':<26}{step}")
    print_line()
