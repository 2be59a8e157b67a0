"""The finance report, as `cashout report` and `GET /v1/report` give it in JSON."""

from datetime import date, datetime
from enum import StrEnum

from cashout_contracts.base import Model
from cashout_contracts.fields import DecimalText


class ReportBy(StrEnum):
    """What each row of a report is for. It is also the name of the row's field that says so."""

    DAY = "day"
    GROUP = "group"
    LEGS = "legs"


class ReportRow(Model):
    """Some cashouts in one currency. The fields from `repriced_cashouts` on need a margin."""

    day: date | None = None
    """The gaming day on which the cashouts were paid."""
    group: str | None = None
    """One of the bets' own groups. The row of the bets that are in no group has none."""
    legs: int | None = None
    """How many legs each bet has."""
    currency: str
    """The currency of every amount in the row."""

    cashouts: int
    """How many cashouts were paid and not reversed, whether or not their bets are settled."""
    stake: DecimalText
    """The stake that those cashouts took."""
    paid: DecimalText
    """What those cashouts paid."""

    settled_cashouts: int
    """How many of the cashouts are on bets that are settled, with a known return."""
    settled_stake: DecimalText
    """The stake that the settled cashouts took."""
    settled_paid: DecimalText
    """What the settled cashouts paid."""
    would_have_paid: DecimalText
    """What settled_stake would have returned. Compare it with settled_paid, and not with paid."""
    earned: DecimalText
    """would_have_paid less settled_paid. It is negative if cashout cost the house money."""

    unsettled_cashouts: int
    """How many of the cashouts are on bets that are not settled yet, or were reopened."""
    unsettled_stake: DecimalText
    """The stake that the unsettled cashouts took."""
    unsettled_paid: DecimalText
    """What the unsettled cashouts paid."""

    unknown_return_cashouts: int
    """How many of the cashouts are on won or void bets whose return version 0.1.0 did not store."""
    unknown_return_stake: DecimalText
    """The stake that the cashouts with an unknown return took."""
    unknown_return_paid: DecimalText
    """What the cashouts with an unknown return paid."""

    reversed_cashouts: int
    """How many more cashouts were paid and later reversed. No other column counts them."""
    reversed_stake: DecimalText
    """The stake that the reversed cashouts had taken."""
    reversed_paid: DecimalText
    """What the reversed cashouts had paid."""

    repriced_cashouts: int | None = None
    """How many of the cashouts were priced again at the other margin, settled or not."""
    repriced_paid: DecimalText | None = None
    """What the repriced cashouts really paid."""
    paid_at_margin: DecimalText | None = None
    """What the repriced cashouts would have paid at the other margin."""
    saved_at_margin: DecimalText | None = None
    """repriced_paid less paid_at_margin. It is negative if the other margin would pay more."""
    no_evidence_cashouts: int | None = None
    """How many of the cashouts have no evidence to price them again from."""
    no_evidence_paid: DecimalText | None = None
    """What the cashouts with no evidence paid."""


class Report(Model):
    """What the cashouts of a period paid, against what their stakes would have returned."""

    as_of: datetime
    """When the report began to read. Later settlements and reversals change its figures."""
    starts_at: datetime | None = None
    """The first instant of the period, if it has one."""
    ends_at: datetime | None = None
    """The first instant after the period, if it has one."""
    tz: str
    """The time zone of the gaming days."""
    day_starts: str
    """The local time at which a gaming day starts."""
    by: ReportBy
    """What each row is for."""
    margin: DecimalText | None = None
    """The other margin, if one was asked for."""
    rows: tuple[ReportRow, ...]
    """A bet counts in the row of each of its groups, so rows by group must not be added up."""
    totals: tuple[ReportRow, ...]
    """One for each currency, in which every cashout counts once."""
