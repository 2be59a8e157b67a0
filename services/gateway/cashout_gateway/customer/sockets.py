"""Keeps each account's open sockets, and the frames that are waiting to be sent to them."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from prometheus_client import Gauge
from pydantic_core import from_json, to_json

from cashout_contracts.stream import StreamSignal
from cashout_domain.bets import Bet
from cashout_gateway.common.pools import Pool
from cashout_kafka.records import Record

MAX_QUEUED_EVENTS = 100
_MAX_SOCKETS = 5000
_MAX_SOCKETS_PER_ACCOUNT = 20

_HIDDEN_FIELDS = ("groups", "metadata")
"""The sportsbook's own notes on a bet, which its customer must never see."""

_HEARTBEAT_SECONDS = 5
_READY = StreamSignal(type="stream.ready").to_json()
_RESYNC = StreamSignal(type="stream.resync").to_json()
_HEARTBEAT = StreamSignal(type="stream.heartbeat").to_json()

_SOCKETS = Gauge("cashout_gateway_sockets", "Open WebSocket connections")


class SendQueue:
    """Queues one socket's unsent frames, and stays small however slowly the client reads.

    Too many events are replaced by one resync, and only each bet's latest amount is kept.
    """

    def __init__(self) -> None:
        self.watched: tuple[str, ...] = ()
        # A deque and an `asyncio.Event` would each take 760 bytes, for each socket.
        self._events = [_READY]
        self._amounts: dict[str, bytes] = {}
        self._waiter: asyncio.Future[None] | None = None
        self._is_closed = False

    def __len__(self) -> int:
        return len(self._events) + len(self._amounts)

    def put_event(self, frame: bytes) -> None:
        if len(self._events) >= MAX_QUEUED_EVENTS:
            self._events = [_RESYNC]
        else:
            self._events.append(frame)
        self._wake()

    def put_amount(self, bet_id: str, frame: bytes) -> None:
        self._amounts[bet_id] = frame
        self._wake()

    def drop_amount(self, bet_id: str) -> None:
        self._amounts.pop(bet_id, None)

    def close(self) -> None:
        self._is_closed = True
        self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def next_frame(self) -> bytes | None:
        """Return the next event, or else an amount, or a heartbeat if neither comes in time.

        Return None once the queue is closed.
        """
        if not (self or self._is_closed):
            loop = asyncio.get_running_loop()
            self._waiter = loop.create_future()
            heartbeat = loop.call_later(_HEARTBEAT_SECONDS, self._wake)
            await self._waiter
            heartbeat.cancel()
        if self._is_closed:
            return None
        if self._events:
            return self._events.pop(0)
        return self._amounts.pop(next(iter(self._amounts))) if self._amounts else _HEARTBEAT


@dataclass(slots=True)
class ConnectedAccount:
    """One account's sockets, and the live bets and frames that they share."""

    queues: list[SendQueue] = field(default_factory=list)
    bets: list[Bet] = field(default_factory=list)
    outdated: bool = True
    """Whether `bets` must be read again."""
    next_bet: int = 0
    """The index in `bets` where the next pass starts, if one pass cannot price them all."""
    last_frames: dict[str, tuple[object, bytes]] = field(default_factory=dict)
    """For each bet id, the inputs of its last indicative frame, and that frame."""


class SocketHub:
    def __init__(self) -> None:
        self.accounts: dict[str, ConnectedAccount] = {}
        self._pool = Pool("sockets", _MAX_SOCKETS, _MAX_SOCKETS_PER_ACCOUNT)

    @contextmanager
    def subscribe(self, account_id: str) -> Iterator[SendQueue]:
        """Raise `ProblemError` if the account or this replica has too many sockets."""
        with self._pool.hold(account_id), _SOCKETS.track_inprogress():
            account, queue = self.accounts.setdefault(account_id, ConnectedAccount()), SendQueue()
            account.queues.append(queue)
            for bet_id, (_, frame) in account.last_frames.items():
                queue.put_amount(bet_id, frame)
            try:
                yield queue
            finally:
                account.queues.remove(queue)
                if not account.queues:
                    del self.accounts[account_id]

    def watch(self, account_id: str, queue: SendQueue, bet_ids: tuple[str, ...]) -> None:
        if bet_ids != queue.watched:
            queue.watched, self.accounts[account_id].outdated = bet_ids, True

    def on_event(self, record: Record) -> None:
        """Forward an event or a transfer's outcome to its account's sockets."""
        if self.accounts and record.value:
            with suppress(ValueError, TypeError, KeyError):
                event = from_json(record.value)
                account = self.accounts[event["account_id"]]
                shown = {name: value for name, value in event.items() if name not in _HIDDEN_FIELDS}
                self._broadcast(account, to_json(shown))

    def resync(self) -> None:
        """Tell every client to reload its bets, because events may have been missed."""
        for account in self.accounts.values():
            self._broadcast(account, _RESYNC)

    def _broadcast(self, account: ConnectedAccount, frame: bytes) -> None:
        account.outdated = True
        for queue in account.queues:
            queue.put_event(frame)
