"""The options of a redrive, and its outcome for each dead letter, webhook or transfer."""

from typing import NamedTuple


class RedriveOptions(NamedTuple):
    ids: frozenset[str]
    """The ids to select. If there are none, everything is selected."""
    dry_run: bool
    again: bool


class Item(NamedTuple):
    id: str
    bet_id: str | None
    cause: str
    """Why the item failed in the first place."""
    skip_reason: str | None = None
    """Why the item is not sent, or None if it is."""
