"""The client's public interface: one account's bets, cashouts and orders."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from random import random as jitter
from typing import Self

from pydantic import Field

from cashout_client.bets import Bets
from cashout_client.context import Context
from cashout_client.decisions import RetryPolicy, read
from cashout_client.operations import Operations
from cashout_client.orders import Orders
from cashout_client.state import Connection, Operation, OrderRequest, State
from cashout_client.storage import Storage
from cashout_client.sync import Sync
from cashout_client.transport import Transport, bet_path
from cashout_contracts.cashouts import Accept
from cashout_contracts.http import CashoutBody, OrderBody, QuoteBody
from cashout_contracts.quotes import QuoteOffered


class Offer(QuoteOffered):
    deadline: float = Field(exclude=True)
    """When the offer expires, on the event loop's clock."""

    def remaining_seconds(self) -> float:
        return max(0, self.deadline - asyncio.get_running_loop().time())


@dataclass(frozen=True)
class NoOffer:
    reason: str
    """The server's reason, or `no_answer` if there was no usable response."""
    cause: str | None = None


_Amount = Decimal | str
_STEP_FIELDS = ("cashout_stake", "at_least", "at_most")


class CashoutClient:
    """Follows one account's bets and cashes them out. Use it in a single `async with` block.

    `account` is the token's `sub`. Each account's saved requests are stored separately.
    """

    def __init__(
        self,
        transport: Transport,
        *,
        account: str,
        storage: Storage,
        retry: RetryPolicy | None = None,
        reconcile_every_seconds: float = 30,
        random: Callable[[], float] = jitter,
    ) -> None:
        self._context = Context(transport, retry or RetryPolicy(), random)
        bets = Bets(self._context, self.reconcile)
        self._operations = Operations(self._context, storage, account, bets.refresh)
        self._orders = Orders(self._context, storage, account, bets.refresh)
        self._sync = Sync(
            self._context, bets, self._operations, self._orders, reconcile_every_seconds
        )

    async def __aenter__(self) -> Self:
        """Put saved cashouts and order requests back in the state, and connect."""
        await self._operations.restore()
        await self._orders.restore()
        self._sync.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop the client. Unfinished cashouts stay in storage for the next client to resume."""
        tasks = list(self._context.tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._context.transport.close()
        self._context.store.update(connection=Connection.STOPPED)

    @property
    def state(self) -> State:
        return self._context.store.state

    def subscribe(self, listener: Callable[[State], None]) -> Callable[[], object]:
        """Call the listener after each change. Return a function that unsubscribes."""
        return self._context.store.subscribe(listener)

    def reconcile(self) -> None:
        """Fetch all the bets again now."""
        self._sync.request_snapshot()

    async def quote(
        self, bet_id: str, cashout_stake: Decimal | str | None = None
    ) -> Offer | NoOffer:
        """Ask for a signed offer: for all the remaining stake, unless a stake is given."""
        asked_at = asyncio.get_running_loop().time()
        terms = QuoteBody.model_validate({"cashout_stake": cashout_stake})
        answer = await self._context.transport.request(
            bet_path(bet_id, "quotes"), terms.model_dump(mode="json", exclude_none=True)
        )
        if answer.status != 200 or not (offer := read(QuoteOffered, answer.body)):
            return NoOffer(answer.body.get("reason", "no_answer"), answer.body.get("cause"))
        # Count the lifetime from when the request was sent, so the deadline is never too late.
        lifetime = offer.expires_at - offer.issued_at
        return Offer(**dict(offer), deadline=asked_at + lifetime.total_seconds())

    async def cash_out(
        self,
        offer: QuoteOffered,
        *,
        accept: Accept | str = Accept.QUOTED,
        min_amount: Decimal | str | None = None,
    ) -> Operation:
        """Accept an offer. Return when the outcome is final or `unknown`.

        While the bet has an unfinished cashout, this sends nothing new and returns that one.
        """
        terms = {"offer_token": offer.offer_token, "accept": accept, "min_amount": min_amount}
        self._operations.start(offer, CashoutBody.model_validate(terms))
        return await self._operations.outcome(offer.bet_id)

    async def retry(self, bet_id: str) -> Operation | None:
        """Wait for the bet's cashout. An unknown one is tried again, with the same key."""
        self._operations.retry(bet_id)
        return await self._operations.outcome(bet_id) if bet_id in self.state.operations else None

    def dismiss(self, bet_id: str) -> None:
        """Clear a final result from the state. An unfinished cashout cannot be dismissed."""
        self._operations.dismiss(bet_id)

    async def place_order(
        self,
        bet_id: str,
        steps: Iterable[tuple[_Amount, _Amount] | tuple[_Amount, _Amount | None, _Amount]],
        *,
        expires_at: datetime | str | None = None,
    ) -> OrderRequest:
        """Place an order of (stake, at least) steps. Return once answered or `unknown`.

        A stop-loss is (stake, at least, at most), and its second amount may be None.
        While the bet has an unanswered placement, this sends nothing new and returns that one.
        """
        ladder = [dict(zip(_STEP_FIELDS, step, strict=False)) for step in steps]
        terms = OrderBody.model_validate({"steps": ladder, "expires_at": expires_at})
        return await self._orders.outcome(self._orders.place(bet_id, terms))

    async def cancel_order(self, bet_id: str, order_id: str) -> OrderRequest:
        """Cancel an order. Check the result's `order`: a step in its delay may still fill."""
        return await self._orders.outcome(self._orders.cancel(bet_id, order_id))

    async def retry_order(self, order_id: str) -> OrderRequest | None:
        """Wait for a placement or a cancel. An unknown one is sent again, unchanged."""
        current = self.state.order_requests.get(order_id)
        self._orders.retry(order_id)
        return await self._orders.outcome(current.command) if current else None

    def dismiss_order(self, order_id: str) -> None:
        """Clear an answered request from the state."""
        self._orders.dismiss(order_id)
