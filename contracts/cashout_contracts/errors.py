"""The root of every error that Cashout raises on purpose."""

from typing import Self


class CashoutError(Exception):
    """A fault whose text is safe to log: it never contains a token, an account or an amount."""


class InvalidMessageError(CashoutError, ValueError):
    """A message breaks the contract. `field` is the path of the offending value."""

    def __init__(self, field: str, detail: str) -> None:
        super().__init__(f"{field}: {detail}")
        self.field = field
        self.detail = detail
        self.ignored_fields: tuple[str, ...] = ()
        """The message's unknown fields. One may be a misspelling of a field that is missing."""

    def detached(self) -> Self:
        """Drop the traceback and the causes, which keep the whole parsed message in memory."""
        self.__traceback__ = self.__context__ = self.__cause__ = None
        return self
