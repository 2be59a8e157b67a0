"""Writes the schema files, and checks whether the committed ones are current."""

import json
from pathlib import Path

from cashout_gateway.api import openapi
from cashout_tools.schemas import asyncapi
from cashout_tools.schemas.messages import all_messages, standalone_schema

_SUFFIX = ".schema.json"


def generate() -> dict[str, str]:
    """Return the text of each file, by name."""
    documents = {kind + _SUFFIX: standalone_schema(model) for kind, model in all_messages().items()}
    documents["asyncapi.json"] = asyncapi.document()
    documents["openapi.json"] = openapi()
    return {
        name: json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        for name, document in documents.items()
    }


def drift(directory: Path) -> list[str]:
    """Return a line for each file that is missing, out of date or left over."""
    expected = generate()
    found = [f"{path}: describes no message" for path in _leftover_files(directory, expected)]
    for name, text in expected.items():
        path = directory / name
        if not path.is_file():
            found.append(f"{path}: is missing")
        elif path.read_text("utf-8", errors="replace") != text:
            found.append(f"{path}: differs from the models")
    return found


def write(directory: Path) -> None:
    expected = generate()
    directory.mkdir(exist_ok=True)
    for path in _leftover_files(directory, expected):
        path.unlink()
    for name, text in expected.items():
        (directory / name).write_text(text, "utf-8", newline="\n")


def _leftover_files(directory: Path, expected: dict[str, str]) -> list[Path]:
    return sorted(path for path in directory.glob(f"*{_SUFFIX}") if path.name not in expected)
