"""What a check reports."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    """The operator may have chosen this, or it could not be checked from here."""
    FAULT = "FAULT"


class Finding(NamedTuple):
    level: Level
    check: str
    found: str
    remedy: str | None = None


def ok(check: str, found: str) -> Finding:
    return Finding(Level.OK, check, found)


def note(check: str, found: str, remedy: str | None = None) -> Finding:
    return Finding(Level.NOTE, check, found, remedy)


def fault(check: str, found: str, remedy: str | None = None) -> Finding:
    """Report a fault. Leave out the `remedy` only if `found` already says what to do."""
    return Finding(Level.FAULT, check, found, remedy)
