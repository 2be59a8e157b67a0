"""The local stack's error, and how it quotes a program's output."""

from cashout_contracts.errors import CashoutError


class StackError(CashoutError):
    """A part of the local stack could not be installed, started or stopped."""


def last_lines(output: str, count: int = 15) -> str:
    """Return the end of a program's output, indented to go under an error."""
    return "\n".join(f"  {line}" for line in output.strip().splitlines()[-count:])
