"""The terms for one bet: the settings, as the policies that cover the bet change them."""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from cashout_contracts.policies import Overround, PolicyScope
from cashout_domain.bets import Bet, Leg
from cashout_domain.markets import MarketSnapshot
from cashout_domain.policies import Policy
from cashout_pricing.legs import open_market
from cashout_pricing.scopes import covering
from cashout_pricing.terms import Terms

Term = TypeVar("Term", Decimal, Overround, float)


class BetTerms(NamedTuple):
    margin: Decimal
    price_tolerance: Decimal
    max_amount: Decimal | None = None
    overround: Overround = Overround.REMOVE
    policies: Mapping[str, Policy] = MappingProxyType({})
    """By term, the policy that gave it."""
    grace_seconds: float = 0
    extra_delay_seconds: float = 0


def terms_for(bet: Bet, snapshot: MarketSnapshot, settings: Terms) -> BetTerms:
    """Take each term from the narrowest scope that sets it. In a tie, favour the house."""
    if not snapshot.policies:
        return BetTerms(settings.margin, settings.tolerance)
    open_legs = (leg for leg in bet.priced_legs if open_market(bet, leg, snapshot))
    by_scope = _policies_by_scope(bet, open_legs, snapshot)
    policy_by_term: dict[str, Policy] = {}

    def term(
        name: str, value_in: Callable[[Policy], Term | None], *, safest_is_highest: bool = False
    ) -> Term | None:
        for policies in by_scope:
            if found := [(value, p) for p in policies if (value := value_in(p)) is not None]:
                safest = max if safest_is_highest else min
                value, policy_by_term[name] = safest(found, key=lambda pair: pair[0])
                return value
        return None

    margin = term("margin", lambda policy: policy.margin, safest_is_highest=True)
    tolerance = term("price_tolerance", lambda policy: policy.price_tolerance)
    # "remove" sorts after "keep".
    overround = term("overround", lambda policy: policy.overround, safest_is_highest=True)
    return BetTerms(
        settings.margin if margin is None else margin,
        settings.tolerance if tolerance is None else tolerance,
        term("max_amount", lambda policy: (policy.max_amount or {}).get(bet.currency)),
        overround or Overround.REMOVE,
        policy_by_term,
        term("grace_seconds", lambda policy: policy.grace_seconds) or 0,
        term("extra_delay_seconds", lambda p: p.extra_delay_seconds, safest_is_highest=True) or 0,
    )


def is_in_shadow(bet: Bet, snapshot: MarketSnapshot) -> bool:
    """Whether the bet's cashouts are still left to another system.

    A decided leg counts too, so that a result never moves a bet from one system to the other.
    """
    if not snapshot.policies:
        return False
    for policies in _policies_by_scope(bet, bet.priced_legs, snapshot):
        if found := [policy.shadow for policy in policies if policy.shadow is not None]:
            return any(found)
    return False


def _policies_by_scope(
    bet: Bet, legs: Iterable[Leg], snapshot: MarketSnapshot
) -> list[list[Policy]]:
    found = [snapshot.policies.get(each) for each in covering(bet, legs, snapshot)]
    return [[each for each in found if each and each.scope == scope] for scope in PolicyScope]
