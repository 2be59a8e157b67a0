"""The answer to a request for a quote."""

from typing import Any

from cashout_contracts.money import to_minor
from cashout_contracts.quotes import (
    QuotedLeg,
    QuoteIndicative,
    QuoteOffered,
    QuoteUnavailable,
    RequestQuote,
)
from cashout_contracts.reasons import Cause, Reason
from cashout_domain.bets import Bet
from cashout_domain.markets import MarketSnapshot
from cashout_pricing.legs import shown_leg
from cashout_pricing.policies import is_in_shadow
from cashout_pricing.price import blocking_reason, indicative_price, price
from cashout_pricing.terms import Terms
from cashout_pricing.tokens import Keyring, Offer


def answer_request(
    request: RequestQuote,
    correlation_id: str,
    bet: Bet | None,
    snapshot: MarketSnapshot,
    terms: Terms,
    keyring: Keyring,
) -> QuoteOffered | QuoteIndicative | QuoteUnavailable:
    """Return a signed offer or an indicative quote, or the reason that there is none.

    Raises `InvalidMessageError` if the stake has more decimal places than the bet's currency.
    """

    def unavailable(reason: Reason, cause: Cause | None = None) -> QuoteUnavailable:
        taken = bet.last_cashout if bet and reason is Reason.ALREADY_CASHED_OUT else None
        return QuoteUnavailable(
            bet_id=request.bet_id,
            account_id=request.account_id,
            correlation_id=correlation_id,
            reason=reason,
            cause=cause,
            cashout=taken,
            indicative=request.indicative or None,
        )

    if bet is None or bet.account_id != request.account_id:
        return unavailable(Reason.BET_NOT_FOUND)
    stake_minor = bet.remaining_minor
    if request.cashout_stake is not None:
        stake_minor = to_minor(request.cashout_stake, bet.exponent, "cashout_stake")
    if reason := blocking_reason(bet):
        return unavailable(reason)
    priced = (indicative_price if request.indicative else price)(bet, stake_minor, snapshot, terms)
    if isinstance(priced, Cause):
        return unavailable(Reason.OFFER_UNAVAILABLE, priced)

    quote: dict[str, Any] = {
        "bet_id": bet.bet_id,
        "account_id": bet.account_id,
        "correlation_id": correlation_id,
        "cashout_stake": bet.money(stake_minor),
        "amount": bet.money(priced.amount_minor),
        "currency": bet.currency,
        "bet_version": bet.version,
        "issued_at": snapshot.now,
        "delay_seconds": priced.delay_seconds,
    }
    if request.indicative:
        return QuoteIndicative(**quote, shadow=is_in_shadow(bet, snapshot))
    expires_at = snapshot.now + terms.quote_ttl
    offer = Offer(
        bet.bet_id, bet.account_id, bet.version, stake_minor, priced.amount_minor, expires_at
    )
    return QuoteOffered(
        **quote,
        offer_token=keyring.sign(offer),
        expires_at=expires_at,
        legs=tuple(QuotedLeg.model_validate(shown_leg(bet, leg, snapshot)) for leg in bet.legs),
    )
