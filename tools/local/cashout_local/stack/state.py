"""Keeps a stack's secrets and ports between runs."""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from cashout_local.stack.reporting import StackError

_FILE = "state.json"


def read(directory: Path) -> dict[str, str]:
    try:
        return dict(json.loads((directory / _FILE).read_text()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError) as error:
        raise StackError(f"{directory / _FILE} is damaged: {error}") from error


def save(directory: Path, key: str, value: str) -> None:
    write_private(directory / _FILE, json.dumps(read(directory) | {key: value}, indent=2))


def get_or_create(directory: Path, key: str, make: Callable[[], str]) -> str:
    """Return the value saved under `key`. On first use, call `make` and save its result."""
    if key not in read(directory):
        save(directory, key, make())
    return read(directory)[key]


def write_private(path: Path, text: str) -> None:
    """Write a file atomically, readable only by its owner."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
