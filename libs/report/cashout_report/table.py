"""Lays a report out as text, in tables that are narrow enough for a terminal."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from rich.cells import cell_len

from cashout_contracts.report import Report, ReportBy, ReportRow

# A table lists only the rows whose first column, a count, is not zero.
_TABLES = {
    "All cashouts that were not reversed": "cashouts stake paid",
    "On settled bets, where earned is would_have_paid less settled_paid": (
        "settled_cashouts settled_stake settled_paid would_have_paid earned"
    ),
    "On bets that are not settled yet": "unsettled_cashouts unsettled_stake unsettled_paid",
    "On bets whose return version 0.1.0 did not store": (
        "unknown_return_cashouts unknown_return_stake unknown_return_paid"
    ),
    "Reversed, and counted nowhere else": "reversed_cashouts reversed_stake reversed_paid",
    "At a margin of {margin:f}, settled or not": (
        "repriced_cashouts repriced_paid paid_at_margin saved_at_margin"
    ),
    "Not priced again, for lack of evidence": "no_evidence_cashouts no_evidence_paid",
}


def table_lines(report: Report) -> Iterator[str]:
    start = f"from {_local(report.starts_at, report)}" if report.starts_at else "from the start"
    yield f"Cashouts paid {start} until {_local(report.ends_at or report.as_of, report)}."
    yield f"Days start at {report.day_starts} in {report.tz}."
    if not report.totals:
        yield "There were none."
    elif report.by is ReportBy.GROUP:
        yield "A bet counts in each of its groups, and once in the total."
    for title, columns in _TABLES.items():
        names = columns.split()
        lines = [
            [_key(row, report.by) if rows is report.rows else "Total", *_cells(row, names)]
            for rows in (report.rows, report.totals)
            for row in rows
            if getattr(row, names[0])
        ]
        if lines:
            yield from ("", title.format(margin=report.margin))
            yield from _aligned([[report.by.value, "currency", *names], *lines])


def _local(instant: datetime, report: Report) -> str:
    return instant.astimezone(ZoneInfo(report.tz)).isoformat(" ", "seconds")


def _key(row: ReportRow, by: ReportBy) -> str:
    return "(no group)" if (key := getattr(row, by)) is None else str(key)


def _cells(row: ReportRow, names: Sequence[str]) -> list[str]:
    count, *amounts = (getattr(row, name) for name in names)
    return [row.currency, f"{count:,}", *(f"{amount:,f}" for amount in amounts)]


def _aligned(lines: Sequence[Sequence[str]]) -> Iterator[str]:
    """Put the first two columns to the left, and the figures to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for number, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if number < 2 else padding + cell)
        yield "  ".join(cells)
