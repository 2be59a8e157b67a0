"""Prints the demo's commentary and the engine's real answers, and checks each answer."""

import json
from typing import Any

from rich.console import Console

from cashout_contracts.base import Model
from cashout_contracts.errors import CashoutError

Json = dict[str, Any]


class WrongAnswerError(CashoutError):
    """The engine did not do what the demo expects."""


class Narrator:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._scenes = 0
        self.checked = 0

    def scene(self, title: str) -> None:
        self._scenes += 1
        self._console.print(f"\n{self._scenes}. {title}", style="bold")

    def explain(self, text: str) -> None:
        self._console.print(f"   {text}")

    def expect(self, answer: Json | Model, kind: str, expected: Json) -> None:
        """Show the fields named in `expected`, such as `cashout.amount`; stop if one differs."""
        answer = answer if isinstance(answer, dict) else json.loads(answer.to_json())
        found = {path: _field_at(answer, path) for path in expected}
        right = answer["type"] == kind and found == expected
        self._console.print(
            f"     <- {answer['type']}  {_format_fields(found)}", style="green" if right else "red"
        )
        if not right:
            refusal = {name: answer[name] for name in ("reason", "cause") if name in answer}
            raise WrongAnswerError(
                f"expected {kind} {_format_fields(expected)}, "
                f"but got {answer['type']} {_format_fields(found | refusal)}"
            )
        self.checked += 1


def _field_at(answer: Json, path: str) -> Any:
    name, _, rest = path.partition(".")
    return _field_at(answer.get(name, {}), rest) if rest else answer.get(name)


def _format_fields(fields: Json) -> str:
    return " ".join(
        f"{path.rpartition('.')[2]}={str(value).lower() if isinstance(value, bool) else value}"
        for path, value in fields.items()
    )
