"""Counts what became of a file's commands."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from cashout_contracts.keys import MAX_IGNORED_FIELDS
from cashout_operator.files.entries import Entry


@dataclass
class Tally:
    report: Callable[[str], None]
    """Called with a line about each bad command."""
    loaded: int = 0
    replayed: int = 0
    pending: int = 0
    bad: int = 0
    ignored_fields: Counter[str] = field(default_factory=Counter)
    """For each ignored field, the number of accepted commands that had it."""

    def count_bad(self, place: str, why: str) -> None:
        self.bad += 1
        self.report(f"{place}: {why}")

    def count_ignored(self, entry: Entry) -> None:
        for name in entry.ignored:
            if name in self.ignored_fields or len(self.ignored_fields) < MAX_IGNORED_FIELDS:
                self.ignored_fields[name] += 1
