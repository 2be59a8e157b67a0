"""What all messages share."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from cashout_contracts.fields import Id


class Model(BaseModel):
    """Immutable. Unknown fields are ignored, so that a later release may add some."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    def to_json(self) -> bytes:
        """The bytes to put on the wire."""
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


class Incoming(Model):
    """Written by a sportsbook, and so checked in full."""

    @model_validator(mode="before")
    @classmethod
    def _null_equals_absent(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            return {name: value for name, value in data.items() if value is not None}
        return data


class Request(Incoming):
    """A message about one bet that gets an answer."""

    type: str
    bet_id: Id
    correlation_id: Id | None = None
    """Echoed in the answer. One is made if it is missing."""


class Answer(Model):
    """The reply to a request."""

    type: str
    bet_id: str | None = None
    """Absent only if the request had no readable one."""
    correlation_id: str


class Refusable(Answer):
    """An answer that may say no. Reasons are plain strings: a later release may add some."""

    reason: str | None = None
    field: str | None = None
    """With `invalid_message`: the path of the value at fault, such as `legs.0.odds`."""
    detail: str | None = None
    """With `invalid_message`: what is wrong with it, for people."""
