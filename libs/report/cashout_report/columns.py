"""Which of a row's fields a report has."""

from decimal import Decimal

from cashout_contracts.report import ReportRow

_NAMES = list(ReportRow.model_fields)


def figures_of(margin: Decimal | None) -> list[str]:
    """The names of the counts and amounts in a report with this margin, in order."""
    end = _NAMES.index("repriced_cashouts") if margin is None else None
    return _NAMES[_NAMES.index("cashouts") : end]


def is_count(name: str) -> bool:
    return name.endswith("cashouts")
