"""Redrives each kind in turn, and prints what was done."""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from typing import NamedTuple

from cashout_operator.redrive import dead_letters, queues
from cashout_operator.redrive.model import Item, RedriveOptions
from cashout_operator.terminal import counted, print_line
from cashout_runtime.settings import StoreSettings
from cashout_store.database import Database


class _Kind(NamedTuple):
    noun: str
    verb: str
    redrive: Callable[[Database, RedriveOptions], AsyncIterator[Item]]


_KINDS = {
    "dead-letters": _Kind("dead letter", "Sent", dead_letters.redrive),
    "webhooks": _Kind("webhook", "Queued", queues.redrive_webhooks),
    "transfers": _Kind("transfer", "Queued", queues.TRANSFERS.redrive),
}


async def run_redrive(
    settings: StoreSettings, kinds: Iterable[str], options: RedriveOptions
) -> int:
    """Return how many items the options matched, whether or not they were sent."""
    async with Database(settings.database_url.get_secret_value(), timeout_seconds=None) as database:
        return sum([await _redrive(database, _KINDS[kind], options) for kind in kinds])


async def _redrive(database: Database, kind: _Kind, options: RedriveOptions) -> int:
    verb = "Would send" if options.dry_run else kind.verb
    tally: Counter[str | None] = Counter()
    async for item in kind.redrive(database, options):
        tally[item.skip_reason] += 1
        bet = f" of bet {item.bet_id}" if item.bet_id else ""
        named = f"{kind.noun} {item.id}{bet} ({item.cause})"
        if not item.skip_reason:
            print_line(f"{verb} {named}")
        elif options.dry_run or options.ids:
            print_line(f"Left {named}: {item.skip_reason}")
    print_line(f"{verb} {counted(tally[None], kind.noun)}.")
    for why, count in tally.items():
        if why:
            print_line(f"  Left {count:,}: {why}.")
    return tally.total()
