"""Prices the live bets of every connected account, and pushes the amounts that changed."""

import asyncio
import time

from cashout_contracts.stream import BetIndicative
from cashout_domain.bets import Bet
from cashout_domain.markets import MarketSnapshot
from cashout_gateway.common import snapshots
from cashout_gateway.customer.reads import read_live_bets
from cashout_gateway.customer.sockets import ConnectedAccount, SocketHub
from cashout_pricing.grace import is_in_grace
from cashout_pricing.legs import with_parts
from cashout_pricing.policies import is_in_shadow, terms_for
from cashout_pricing.price import cause_for_leg
from cashout_pricing.scopes import is_held
from cashout_pricing.terms import Terms
from cashout_store import views
from cashout_store.database import Connection, Database

_ACCOUNTS_PER_BATCH = 250
_WORK_SECONDS = 0.001
_GIVE_WAY_SECONDS = 0.007
_IDLE_TURN_SECONDS = 0.00005
_LEGS_PER_PASS = 1000
"""The limit for one account. If it has more legs, its bets take turns, so others are not slowed."""


class IndicativeAmounts:
    def __init__(self, hub: SocketHub, database: Database, terms: Terms) -> None:
        self._hub = hub
        self._database = database
        self._terms = terms
        self._due: list[str] = []
        """The accounts that this round has not reached yet."""

    async def push(self) -> bool:
        """Price the next batch of accounts, and return whether the round has more."""
        due, connected = self._due or list(self._hub.accounts), self._hub.accounts
        batch, self._due = due[:_ACCOUNTS_PER_BATCH], due[_ACCOUNTS_PER_BATCH:]
        if accounts := {id_: connected[id_] for id_ in batch if id_ in connected}:
            turns, snapshot = await _load(self._database, accounts)
            working_since = time.monotonic()
            for account, bets in zip(accounts.values(), turns, strict=True):
                _push_changes(account, bets, snapshot, self._terms)
                if time.monotonic() - working_since > _WORK_SECONDS:
                    await _give_way()
                    working_since = time.monotonic()
        return bool(self._due)


async def _give_way() -> None:
    """Let other tasks run until they have nothing to do, or have had their share of the time.

    A request needs dozens of turns of the event loop, so pricing in every turn would starve it.
    """
    began = now = time.monotonic()
    while now - began < _GIVE_WAY_SECONDS:
        await asyncio.sleep(0)
        before, now = now, time.monotonic()
        if now - before < _IDLE_TURN_SECONDS:
            return


async def _load(
    database: Database, accounts: dict[str, ConnectedAccount]
) -> tuple[list[list[Bet]], MarketSnapshot]:
    """Return the bets to price in this pass, for each account, and their markets.

    An account's bets are kept in memory, and are read again only when they are `outdated`.
    """
    outdated = {account_id: account for account_id, account in accounts.items() if account.outdated}
    try:
        for account in outdated.values():
            account.outdated, account.bets = False, []
        async with database.transaction() as connection:
            for bet in await _read_bets(connection, outdated) if outdated else ():
                outdated[bet.account_id].bets.append(bet)
            turns = [_take_turn(account) for account in accounts.values()]
            bets = [bet for turn in turns for bet in turn]
            return turns, await views.read_market_snapshot(connection, bets)
    except BaseException:
        for account in outdated.values():
            account.outdated = True
        raise


def _take_turn(account: ConnectedAccount) -> list[Bet]:
    """Return as many of the account's bets as one pass may price, from where the last stopped."""
    bets, start = account.bets, account.next_bet
    turn: list[Bet] = []
    legs = 0
    for bet in bets[start:] + bets[:start]:
        if (legs := legs + len(bet.priced_legs)) > _LEGS_PER_PASS:
            account.next_bet = (start + len(turn)) % len(bets)
            break
        turn.append(bet)
    return turn


async def _read_bets(connection: Connection, accounts: dict[str, ConnectedAccount]) -> list[Bet]:
    """Read each account's newest live bets, and any of its older bets that its sockets watch."""
    bets = await read_live_bets(connection, accounts)
    watched = {
        (account_id, bet_id)
        for account_id, account in accounts.items()
        for queue in account.queues
        for bet_id in queue.watched
    } - {(bet.account_id, bet.bet_id) for bet in bets}
    older = await views.read_bets(connection, [bet_id for _, bet_id in watched]) if watched else {}
    return bets + [bet for bet in older.values() if (bet.account_id, bet.bet_id) in watched]


def _push_changes(
    account: ConnectedAccount, bets: list[Bet], snapshot: MarketSnapshot, terms: Terms
) -> None:
    for bet in bets:
        inputs = _inputs(bet, snapshot, terms)
        last_inputs, last_frame = account.last_frames.get(bet.bet_id, (None, b""))
        frame = last_frame if inputs == last_inputs else _frame(bet, snapshot, terms)
        account.last_frames[bet.bet_id] = (inputs, frame)
        if frame != last_frame:
            for queue in account.queues:
                queue.put_amount(bet.bet_id, frame)
    for bet_id in account.last_frames.keys() - {bet.bet_id for bet in account.bets}:
        del account.last_frames[bet_id]
        for queue in account.queues:
            queue.drop_amount(bet_id)


def _inputs(bet: Bet, snapshot: MarketSnapshot, terms: Terms) -> object:
    """Collect all that the bet's frame depends on, so that an unchanged bet is not priced again."""
    inputs: list[object] = [
        bet.version,
        is_held(bet, snapshot),
        is_in_shadow(bet, snapshot),
        own_terms := terms_for(bet, snapshot, terms),
        is_in_grace(bet, snapshot, own_terms),
    ]
    for leg in bet.priced_legs:
        inputs.append(cause_for_leg(bet, leg, snapshot, terms))
        for each in with_parts(leg, snapshot):
            if market := snapshot.markets.get(each.market_id):
                inputs += (market.price_inputs([each.selection_id]), market.names)
    return inputs


def _frame(bet: Bet, snapshot: MarketSnapshot, terms: Terms) -> bytes:
    return BetIndicative(
        bet_id=bet.bet_id,
        bet_version=bet.version,
        indicative=snapshots.indicative(bet, snapshot, terms),
        legs=snapshots.legs_now(bet, snapshot),
    ).to_json()
