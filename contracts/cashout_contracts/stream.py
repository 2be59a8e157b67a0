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
    """Tells the client the state of its socket.

    After `stream.ready` the socket is subscribed, so read the bets. After `stream.resync` events
    may have been dropped, so read them again. `stream.heartbeat` follows 5 idle seconds.
    """

    type: Literal["stream.ready", "stream.resync", "stream.heartbeat"]


class BetIndicative(Model):
    """A live bet's value. It is sent when it changes, and at most once a second."""

    type: Literal["bet.indicative"] = "bet.indicative"
    bet_id: str
    bet_version: int
    indicative: Indicative
    legs: tuple[LegNow, ...]
