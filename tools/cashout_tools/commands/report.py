"""`cashout report`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cashout_contracts.errors import CashoutError, InvalidMessageError
from cashout_operator.terminal import plain_errors, print_line

if TYPE_CHECKING:
    from cashout_contracts.report import Report
    from cashout_report.options import Options

Start = Annotated[
    str | None,
    typer.Option("--from", metavar="WHEN", help="The first day, or a time with an offset."),
]
End = Annotated[
    str | None,
    typer.Option(
        "--to", metavar="WHEN", help="The last day, which is included, or a time, which is not."
    ),
]
Zone = Annotated[
    str, typer.Option(metavar="ZONE", help="The days' time zone, such as Europe/London.")
]


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    XLSX = "xlsx"


def report(
    start: Start = None,
    end: End = None,
    tz: Zone = "UTC",
    day_starts: Annotated[
        str, typer.Option(metavar="HH:MM", help="The local time at which a gaming day starts.")
    ] = "00:00",
    by: Annotated[
        str, typer.Option(metavar="[day|group|legs]", help="What each row is for.")
    ] = "day",
    margin: Annotated[
        str | None,
        typer.Option(metavar="M", help="Also show what this margin would have paid, such as 0.08."),
    ] = None,
    format_: Annotated[
        Format | None,
        typer.Option("--format", help="By default a table, or what the output file's name says."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Write to this file.")
    ] = None,
) -> None:
    """Show what cashouts paid, against what their stakes would have returned."""
    import asyncio

    from cashout_report.options import read_options

    named = output.suffix.lower().removeprefix(".") if output else ""
    format_ = format_ or (Format(named) if named in list(Format) else Format.TABLE)
    with plain_errors():
        if format_ is Format.XLSX and not output and sys.stdout.isatty():
            raise CashoutError("a workbook needs a file: add --output report.xlsx")
        if output and not output.parent.is_dir():
            raise CashoutError("--output is in a folder that does not exist")
        try:
            options = read_options(
                start=start, end=end, tz=tz, day_starts=day_starts, by=by, margin=margin
            )
            built = asyncio.run(_build(options))
        except InvalidMessageError as error:
            raise CashoutError(f"--{error.field.replace('_', '-')} {error.detail}") from None
        _write(built, format_, output)


async def _build(options: "Options") -> "Report":
    from cashout_report.build import build_report
    from cashout_report.pacing import Pacer
    from cashout_runtime.settings import StoreSettings
    from cashout_store.database import Database

    async with Database(StoreSettings.load().database_url.get_secret_value()) as database:
        return await build_report(database.transaction, options, Pacer())


def _write(built: "Report", format_: Format, output: Path | None) -> None:
    import asyncio

    from cashout_report.pacing import Pacer
    from cashout_report.table import table_lines
    from cashout_report.workbook import write_workbook

    if format_ is Format.XLSX:
        content = asyncio.run(write_workbook(built, Pacer()))
    elif format_ is Format.JSON:
        content = f"{built.model_dump_json(exclude_none=True, ensure_ascii=True)}\n".encode()
    elif output:
        content = "".join(f"{line}\n" for line in table_lines(built)).encode()
    else:
        for line in table_lines(built):
            print_line(line)
        return
    if output is None:
        typer.echo(content, nl=False)
        return
    try:
        output.write_bytes(content)
    except OSError as error:
        raise CashoutError(f"--output cannot be written: {error.strerror}") from None
