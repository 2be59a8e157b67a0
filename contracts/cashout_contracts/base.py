"""The base classes of all messages."""

from collections.abc import Collection
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from cashout_contracts.fields import Id
from cashout_contracts.keys import field_names, find_unknown, path_of, respell


class Model(BaseModel):
    """An immutable message.

    Parsing ignores unknown fields, since a later release may add some.
    The constructor refuses them.
    """

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)
    _field_names: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        cls._field_names = frozenset(field_names(cls))

    # The check is in `__new__` because pydantic would also call a custom `__init__` when it parses.
    def __new__(cls, /, **keywords: Any) -> Self:
        if keywords and (unknown := cls._unknown_keywords(keywords)):
            raise ValidationError.from_exception_data(
                cls.__name__,
                [{"type": "extra_forbidden", "loc": (name,), "input": None} for name in unknown],
            )
        return object.__new__(cls)

    @classmethod
    def _unknown_keywords(cls, keywords: dict[str, Any]) -> Collection[str]:
        return () if cls._field_names.issuperset(keywords) else keywords.keys() - cls._field_names

    def to_json(self) -> bytes:
        """Serialize as JSON, leaving out the fields that are None."""
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


class Incoming(Model):
    """A message that a sportsbook sends. A field may be in camelCase, and null means absent."""

    refuses_unknown: ClassVar[bool] = False
    """Whether the engine refuses the message if it has any unknown field."""
    amount_fields: ClassVar[tuple[str, ...]] = ()
    """Optional fields that change what is paid. The engine refuses a misspelling of one."""

    @classmethod
    def _unknown_keywords(cls, keywords: dict[str, Any]) -> Collection[str]:
        return [path_of(unknown.path) for unknown in find_unknown(cls, keywords)]

    # Aliases would read `maxPayout` too, but would silently drop it beside another `max_payout`.
    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if None in data.values():
            data = {name: value for name, value in data.items() if value is not None}
        return data if cls._field_names.issuperset(data) else respell(cls, data)


class Request(Incoming):
    """A message about one bet that gets an answer."""

    type: str
    bet_id: Id
    correlation_id: Id | None = None
    """Copied to the answer. The engine generates one if it is missing."""


class Answer(Model):
    """The reply to a request."""

    type: str
    bet_id: str | None = None
    """Absent only if the request had no valid `bet_id`."""
    correlation_id: str


class Refusable(Answer):
    """An answer that can carry a rejection. `reason` is a string: later releases may add codes."""

    reason: str | None = None
    field: str | None = None
    """With `invalid_message`: the path of the invalid value, such as `legs.0.odds`."""
    detail: str | None = None
    """With `invalid_message`: a human-readable description of the error."""
