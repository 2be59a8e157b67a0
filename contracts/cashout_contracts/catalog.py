"""Which messages travel on which topic."""

from collections.abc import Mapping

from cashout_contracts import events
from cashout_contracts.base import Model
from cashout_contracts.bets import AmendBet, BetResult, RegisterBet, SettleBet
from cashout_contracts.cashouts import CashoutResult, CommitCashout, ReverseCashout
from cashout_contracts.controls import ControlResult, SetControl
from cashout_contracts.markets import MarketUpdated, ResetMarket
from cashout_contracts.orders import CancelOrder, OrderResult, PlaceOrder
from cashout_contracts.policies import PolicyResult, SetPolicy
from cashout_contracts.quotes import QuoteOffered, QuoteUnavailable, RequestQuote
from cashout_contracts.sources import SourceHeartbeat
from cashout_contracts.topics import Topic
from cashout_contracts.transfers import TransferConfirmed, TransferRefused


def _by_type(*models: type[Model]) -> Mapping[str, type[Model]]:
    return {model.model_fields["type"].default: model for model in models}


MESSAGES: Mapping[Topic, Mapping[str, type[Model]]] = {
    Topic.MARKETS: _by_type(MarketUpdated, SourceHeartbeat, ResetMarket),
    Topic.CONTROLS: _by_type(SetControl, SetPolicy),
    Topic.QUOTE_REQUESTS: _by_type(RequestQuote),
    Topic.QUOTES: _by_type(QuoteOffered, QuoteUnavailable),
    Topic.COMMANDS: _by_type(
        RegisterBet, AmendBet, SettleBet, CommitCashout, ReverseCashout, PlaceOrder, CancelOrder
    ),
    Topic.BULK: _by_type(RegisterBet, AmendBet, SettleBet),
    Topic.RESULTS: _by_type(BetResult, CashoutResult, OrderResult, ControlResult, PolicyResult),
    Topic.EVENTS: _by_type(
        events.BetRegistered,
        events.BetAmended,
        events.CashoutPending,
        events.CashoutCommitted,
        events.CashoutRejected,
        events.CashoutReversed,
        events.BetSettled,
        events.BetReopened,
        events.OrderChanged,
    ),
    Topic.TRANSFERS: _by_type(TransferConfirmed, TransferRefused),
}
