"""`cashout reverse`."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from cashout_contracts.errors import CashoutError, InvalidMessageError
from cashout_operator.terminal import checked_id, counted, plain_errors, print_line
from cashout_tools.commands.bet_files import progress_bar
from cashout_tools.commands.report import End, Start, Zone

if TYPE_CHECKING:
    from cashout_contracts.console import PaidCashout
    from cashout_reversals.search import Search


def reverse(
    actor: Annotated[str, typer.Option(metavar="NAME", help="Your name, as the console shows it.")],
    note: Annotated[str, typer.Option(help="Why. It is kept with each reversal.")],
    market: Annotated[list[str] | None, typer.Option(metavar="ID", help="The market.")] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Or a group. An event is the group event:ID."),
    ] = None,
    start: Start = None,
    end: End = None,
    tz: Zone = "UTC",
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Reverse the cashouts of a market or a group. Exits 1 if any is left. Safe to run again."""
    with plain_errors():
        try:
            search = _read_search(market or [], group or [], start, end, tz)
            _check_signature(actor, note)
        except InvalidMessageError as error:
            raise CashoutError(f"--{error.field} {error.detail}") from None
        if not _run(search, actor.strip(), note, yes=yes):
            raise typer.Exit(1)


def _read_search(
    markets: list[str], groups: list[str], start: str | None, end: str | None, tz: str
) -> "Search":
    from cashout_contracts.controls import Scope
    from cashout_contracts.times import EARLIEST, LATEST
    from cashout_report.options import read_options
    from cashout_reversals.search import Search

    if len(ids := [*markets, *groups]) != 1:
        raise InvalidMessageError("market", "or --group must be given once, and not both")
    period = read_options(start=start, end=end, tz=tz, day_starts="00:00", by="day", margin=None)
    scope, id_ = Scope.MARKET if markets else Scope.GROUP, checked_id(ids[0])
    return Search(scope, id_, period.start or EARLIEST, period.end or LATEST)


def _check_signature(actor: str, note: str) -> None:
    from pydantic import TypeAdapter

    from cashout_contracts.fields import Id, Note

    for name, kind, text, most in (("actor", Id, actor, 255), ("note", Note, note, 1000)):
        try:
            is_valid = bool(TypeAdapter(kind).validate_python(text.strip() and text))
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InvalidMessageError(name, f"must be plain text of 1 to {most:,} characters")


def _run(search: "Search", actor: str, note: str, *, yes: bool) -> bool:
    """Show the cashouts, ask, and reverse them. Returns whether none is left."""
    import asyncio

    from cashout_client.backend import Engine
    from cashout_contracts.times import LATEST
    from cashout_operator.reverse import lines
    from cashout_operator.reverse.run import TO_SEND, find_all, reverse_all
    from cashout_runtime.settings import StoreSettings
    from cashout_runtime.terms import TermsSettings

    url, engine = StoreSettings.load().database_url.get_secret_value(), Engine.from_env()
    terms = TermsSettings.load().terms()
    found = asyncio.run(find_all(url, search, actor, terms))
    if not found.is_known:
        print_line(f"No {search.scope} is stored as '{search.id}'. Ids match exactly.", err=True)
        return False
    if found.cashouts:
        for line in (*lines.table_lines(found.cashouts), ""):
            print_line(line)
    print_line(f"Found {counted(len(found.cashouts), 'cashout')} on {lines.subject(search)}.")
    for line in lines.total_lines(found.cashouts):
        print_line(line)
    if search.end != LATEST:  # The list shows whole seconds, and people copy `--to` from it.
        last_second = search._replace(start=search.end, end=search.end + timedelta(seconds=1))
        if count := len(asyncio.run(find_all(url, last_second, actor, terms)).cashouts):
            print_line(f"Left out: {counted(count, 'cashout')} in the second that --to names.")
    if found.is_offering:
        print_line(
            f"Warning: this {search.scope} is still giving offers. If the price is still wrong, "
            "stop it first. Cashouts that are paid after this list are not reversed."
        )

    if not (to_send := [each for each in found.cashouts if each.status in TO_SEND]):
        print_line("There is nothing for you to reverse.")
        return all(map(_is_done, found.cashouts))
    if not (yes or _confirm(len(to_send))):
        return False
    with progress_bar() as progress:
        task = progress.add_task("Reversing", total=len(to_send))
        work = reverse_all(
            engine, to_send, actor, note, lambda n: progress.update(task, completed=n)
        )
        answers = asyncio.run(work)

    # A bet may have been settled since the list, so the money is read again from the store.
    again = asyncio.run(find_all(url, search, actor, terms)).cashouts
    now = {each.cashout_id: each for each in again}
    # A cashout is not found again if its market has left the group.
    ours = [now.get(each.cashout_id, each) for each in found.cashouts if not each.reversal]
    for line in ("", *lines.outcome_lines(ours, answers)):
        print_line(line)
    if later := now.keys() - {each.cashout_id for each in found.cashouts}:
        print_line(f"Paid after the list, and not reversed: {counted(len(later), 'cashout')}.")
    if len(answers) < len(to_send):
        raise CashoutError(
            "the commit service stopped answering. It will decide what was sent when it is back, "
            "and it is safe to run this again"
        )
    return all(map(_is_done, again))


def _is_done(cashout: "PaidCashout") -> bool:
    return cashout.reversal is not None and cashout.reversal_transfer != "refused"


def _confirm(count: int) -> bool:
    # The question goes to stderr, so that it is seen even if the list goes to a file.
    try:
        if typer.confirm(f"Reverse {counted(count, 'cashout')}? This cannot be undone.", err=True):
            return True
        print_line("Nothing was reversed.")
    except typer.Abort:
        print_line("Nothing was reversed. If nobody is there to answer, add --yes.", err=True)
    return False
