"""The frames that `WS /v1/stream` carries besides the account's events. Ignore unknown types."""

from typing import Annotated, Literal

from pydantic import Field

from cashout_contracts.base import Incoming, Model
from cashout_contracts.fields import Id
from cashout_contracts.http import Indicative, LegNow

UNAUTHORIZED = 4401
"""The close code for a token that is missing, wrong or has expired."""
TOO_MANY_SOCKETS = 4429


class Authenticate(Incoming):
    """The first frame from a client that cannot set an `Authorization` header."""

    type: Literal["auth"] = "auth"
    token: str


class Watch(Incoming):
    """Asks for the values of these live bets too, if they are not among the newest 200."""

    type: Literal["watch"]
    bet_ids: Annotated[tuple[Id, ...], Field(max_length=50)]
    """Replaces the last list that this socket sent."""


class StreamSignal(Model):
    """`stream.ready`: subscribed, so take a snapshot now. `stream.resync`: events may have been
    dropped, so take another. `stream.heartbeat`: sent after 5 seconds with nothing else to send.
    """

    type: Literal["stream.ready", "stream.resync", "stream.heartbeat"]


class BetIndicative(Model):
    """A live bet's value, at most once a second and only when it changes."""

    type: Literal["bet.indicative"] = "bet.indicative"
    bet_id: str
    bet_version: int
    indicative: Indicative
    legs: tuple[LegNow, ...]
