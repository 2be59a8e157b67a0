"""Adds up a period's cashouts into a report."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.evidence import Evidence
from cashout_contracts.fields import MAX_DECIMALS
from cashout_contracts.money import from_minor
from cashout_contracts.report import Report, ReportBy, ReportRow
from cashout_pricing.evidence import price_again
from cashout_report.columns import figures_of, is_count
from cashout_report.options import Options
from cashout_report.pacing import Pacer
from cashout_report.pages import Cashouts, Page, PageReader, Transaction

MAX_ROWS = 20_000

_Key = date | str | int | None


async def build_report(transaction: Transaction, options: Options, pacer: Pacer) -> Report:
    reader, sums = PageReader(transaction, options), _Sums(options, pacer)
    as_of = await reader.begin()
    page = await reader.next_page()
    while page:
        # PostgreSQL reads the next page while this one is added up.
        following = asyncio.create_task(reader.next_page())
        try:
            await sums.add(page)
            page = await following
        finally:
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
    return Report(
        as_of=as_of,
        starts_at=options.start,
        ends_at=options.end,
        tz=options.days.zone.key,
        day_starts=f"{options.days.starts:%H:%M}",
        by=options.by,
        margin=options.margin,
        rows=await sums.rows(),
        totals=sums.totals(),
    )


class _Sums:
    """Holds amounts to `MAX_DECIMALS` places, because a currency's own can be set anew."""

    def __init__(self, options: Options, pacer: Pacer) -> None:
        self._options = options
        self._pacer = pacer
        self._names = figures_of(options.margin)
        self._rows: dict[tuple[_Key, str], Counter[str]] = defaultdict(Counter)
        self._totals: dict[str, Counter[str]] = defaultdict(Counter)
        self._exponents: dict[str, int] = {}

    async def add(self, page: Page) -> None:
        for cashouts in page.sums:
            currency, figures = cashouts.currency, _figures(cashouts)
            if self._options.margin is not None and cashouts.state != "reversed":
                figures |= await self._figures_at(self._options.margin, cashouts)
            self._exponents[currency] = max(cashouts.exponent, self._exponents.get(currency, 0))
            self._totals[currency].update(figures)
            for key in self._keys(page, cashouts):
                self._rows[key, currency].update(figures)
            await self._pacer.pause_if_due()
        if len(self._rows) > MAX_ROWS:
            raise InvalidMessageError("by", f"gives over {MAX_ROWS:,} rows: ask for fewer days")

    async def rows(self) -> tuple[ReportRow, ...]:
        rows = []
        for key, currency in sorted(self._rows, key=lambda each: (each[0] is None, each)):
            rows.append(self._row(currency, self._rows[key, currency], {self._options.by: key}))
            await self._pacer.pause_if_due()
        return tuple(rows)

    def totals(self) -> tuple[ReportRow, ...]:
        return tuple(self._row(each, self._totals[each], {}) for each in sorted(self._totals))

    def _keys(self, page: Page, cashouts: Cashouts) -> Iterable[_Key]:
        if self._options.by is ReportBy.GROUP:
            return set(cashouts.groups) if cashouts.groups else [None]
        return [page.day if self._options.by is ReportBy.DAY else cashouts.legs]

    async def _figures_at(self, margin: Decimal, cashouts: Cashouts) -> dict[str, int]:
        repriced = repriced_minor = at_margin_minor = 0
        for paid_minor, stored in cashouts.with_evidence:
            if (amount_minor := _amount_at(margin, stored)) is not None:
                repriced += 1
                repriced_minor += paid_minor
                at_margin_minor += amount_minor
            await self._pacer.pause_if_due()
        scale = _scale(cashouts.exponent)
        return {
            "repriced_cashouts": repriced,
            "repriced_paid": repriced_minor * scale,
            "paid_at_margin": at_margin_minor * scale,
            "saved_at_margin": (repriced_minor - at_margin_minor) * scale,
            "no_evidence_cashouts": cashouts.cashouts - repriced,
            "no_evidence_paid": (int(cashouts.paid_minor) - repriced_minor) * scale,
        }

    def _row(self, currency: str, sums: Counter[str], key: Mapping[str, _Key]) -> ReportRow:
        exponent = self._exponents[currency]
        fields: dict[str, Any] = {"currency": currency, **key}
        for name in self._names:
            amount = from_minor(sums[name] // _scale(exponent), exponent)
            fields[name] = sums[name] if is_count(name) else amount
        return ReportRow.model_validate(fields)


def _figures(cashouts: Cashouts) -> dict[str, int]:
    """What these cashouts add to each column, leaving out those of another margin."""
    scale = _scale(cashouts.exponent)
    stake, paid = int(cashouts.stake_minor) * scale, int(cashouts.paid_minor) * scale
    own = {"cashouts": cashouts.cashouts, "stake": stake, "paid": paid}
    figures = {f"{cashouts.state}_{name}": figure for name, figure in own.items()}
    if cashouts.state == "settled":
        returned = int(cashouts.return_minor) * scale
        figures |= {"would_have_paid": returned, "earned": returned - paid}
    return figures if cashouts.state == "reversed" else figures | own


def _amount_at(margin: Decimal, stored_evidence: str) -> int | None:
    """None if the evidence cannot be priced, which `cashout audit` lists as a breach."""
    try:
        return price_again(Evidence.model_validate_json(stored_evidence), margin).current_minor
    except (ValueError, ArithmeticError):
        return None


def _scale(exponent: int) -> int:
    return int(10 ** (MAX_DECIMALS - exponent))
