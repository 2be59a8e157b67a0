"""The ceilings of the markets that triggers name, kept in memory to rule out orders cheaply.

A ceiling may be a moment out of date. No order is missed by that, because the change that outdated
it also starts a scan of that market's triggers.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import chain, starmap

from pydantic_core import from_json
from sqlalchemy import text

from cashout_commit.rules.triggers import (
    Ceiling,
    Trigger,
    ceiling_of,
    max_threshold_ppb,
    min_threshold_ppb,
    share_paid_ppb,
)
from cashout_contracts.policies import Overround
from cashout_domain.markets import MarketSnapshot
from cashout_pricing.terms import Terms
from cashout_store import views
from cashout_store.database import Connection

MARKETS_PER_READ = 200
_MAX_SELECTIONS = 200_000
_UNKNOWN = Ceiling()

# The most and the least generous terms, of the settings and of every policy.
_TERMS = text("""
    SELECT (SELECT least(min(margin), :margin) FROM policy_view),
        (SELECT greatest(max(margin), :margin) FROM policy_view),
        EXISTS (SELECT FROM policy_view WHERE overround = 'keep')
""")


class Ceilings:
    def __init__(self, terms: Terms) -> None:
        self._margin = terms.margin
        self._paid_ppb = self._least_paid_ppb = share_paid_ppb(terms.margin)
        self._overround = Overround.REMOVE
        self._by_market: dict[str, dict[str, Ceiling]] = {}
        self._adjusted: set[str] = set()
        self._size = 0

    async def read_terms(self, connection: Connection) -> None:
        terms = await connection.execute(_TERMS, {"margin": self._margin})
        margin, top_margin, any_keeps = terms.one()
        overround = Overround.KEEP if any_keeps else Overround.REMOVE
        if overround is not self._overround or self._size > _MAX_SELECTIONS:
            self.clear()
        self._paid_ppb, self._overround = share_paid_ppb(margin), overround
        self._least_paid_ppb = share_paid_ppb(top_margin)

    async def read(self, connection: Connection, market_ids: Collection[str]) -> MarketSnapshot:
        """Return a snapshot of these markets, without any bet builder's parts."""
        snapshot = await views.read_market_snapshot(connection, (), market_ids)
        markets = {id_: snapshot.markets[id_] for id_ in market_ids if id_ in snapshot.markets}
        self.forget(market_ids)
        self._by_market |= {market_id: {} for market_id in market_ids}
        for market_id, market in markets.items():
            self._by_market[market_id] = {
                selection_id: ceiling_of(market_id, selection_id, snapshot, self._overround)
                for selection_id in market.selections
            }
            if market.deductions or market.voids:
                self._adjusted.add(market_id)
        self._size += sum(1 + len(self._by_market[market_id]) for market_id in market_ids)
        return replace(snapshot, markets=markets)

    def forget(self, market_ids: Iterable[str]) -> None:
        for market_id in market_ids:
            if (ceilings := self._by_market.pop(market_id, None)) is not None:
                self._size -= 1 + len(ceilings)
                self._adjusted.discard(market_id)

    def clear(self) -> None:
        self._by_market, self._adjusted, self._size = {}, set(), 0

    def is_adjusted(self, market_id: str) -> bool:
        """Whether the market has a deduction or a void, which changes what any bet is worth."""
        return market_id in self._adjusted

    def of(self, market_id: str, selection_id: str) -> Ceiling:
        ceilings = self._by_market.get(market_id)
        return ceilings.get(selection_id, _UNKNOWN) if ceilings else _UNKNOWN

    def max_threshold_ppb(self, market_id: str, selection_id: str) -> int:
        return max_threshold_ppb([self.of(market_id, selection_id)], self._paid_ppb)

    def min_threshold_ppb(self, market_id: str, selection_id: str) -> int:
        return min_threshold_ppb([self.of(market_id, selection_id)], self._least_paid_ppb)

    def may_be_met(self, trigger: Trigger) -> bool:
        """A market that is not in memory could have any price."""
        legs = [self.of(trigger.market_id, trigger.selection_id)]
        legs += starmap(self.of, from_json(trigger.other_legs).items())
        if trigger.is_stop_loss:
            least_ppb = min_threshold_ppb(legs, self._least_paid_ppb, trigger.has_two_halves)
            if trigger.max_chance_ppb < least_ppb:
                return False
        return trigger.chance_ppb <= max_threshold_ppb(legs, self._paid_ppb)

    async def not_ruled_out(
        self, connection: Connection, triggers: Iterable[Trigger]
    ) -> list[Trigger]:
        """The triggers that may be met. It reads the markets that it needs to tell."""
        left = list(filter(self.may_be_met, triggers))
        named = ((trigger.market_id, *from_json(trigger.other_legs)) for trigger in left)
        if await self.read_missing(connection, chain.from_iterable(named)):
            return list(filter(self.may_be_met, left))
        return left

    async def read_missing(self, connection: Connection, market_ids: Iterable[str]) -> bool:
        """Read those of the markets that are not in memory, and return whether there were any."""
        missing = list({each for each in market_ids if each not in self._by_market})
        for start in range(0, len(missing), MARKETS_PER_READ):
            await self.read(connection, missing[start : start + MARKETS_PER_READ])
        return bool(missing)
