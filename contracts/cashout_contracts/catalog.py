"""Which messages travel on which topic, with which key, and what answers them."""

from collections.abc import Mapping

from cashout_contracts import events
from cashout_contracts.base import Answer, Model, Request
from cashout_contracts.bets import AmendBet, BetResult, RegisterBet, SettleBet
from cashout_contracts.cashouts import CashoutResult, CommitCashout, ReverseCashout
from cashout_contracts.controls import ControlResult, SetControl
from cashout_contracts.markets import MarketUpdated, ResetMarket
from cashout_contracts.orders import CancelOrder, OrderResult, PlaceOrder
from cashout_contracts.policies import POLICY_KEY_PREFIX, PolicyResult, SetPolicy
from cashout_contracts.quotes import QuoteIndicative, QuoteOffered, QuoteUnavailable, RequestQuote
from cashout_contracts.sources import SourceHeartbeat
from cashout_contracts.topics import Topic
from cashout_contracts.transfers import TransferConfirmed, TransferRefused

AnyRequest = Request | SetControl | SetPolicy
AnyInput = AnyRequest | MarketUpdated | SourceHeartbeat | ResetMarket


def _by_type(*models: type[Model]) -> Mapping[str, type[Model]]:
    return {model.model_fields["type"].default: model for model in models}


MESSAGES: Mapping[Topic, Mapping[str, type[Model]]] = {
    Topic.MARKETS: _by_type(MarketUpdated, SourceHeartbeat, ResetMarket),
    Topic.CONTROLS: _by_type(SetControl, SetPolicy),
    Topic.QUOTE_REQUESTS: _by_type(RequestQuote),
    Topic.QUOTES: _by_type(QuoteOffered, QuoteIndicative, QuoteUnavailable),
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
        events.BetPaidElsewhere,
        events.OrderChanged,
    ),
    Topic.TRANSFERS: _by_type(TransferConfirmed, TransferRefused),
}

ANSWERS: Mapping[str, tuple[type[Answer], ...]] = {
    **dict.fromkeys(("bet.register", "bet.amend", "bet.settle", "cashout.reverse"), (BetResult,)),
    **dict.fromkeys(("order.place", "order.cancel"), (OrderResult,)),
    "cashout.commit": (CashoutResult,),
    "quote.request": (QuoteOffered, QuoteIndicative, QuoteUnavailable),
    "control.set": (ControlResult,),
    "policy.set": (PolicyResult,),
}


def topic_of(message: AnyInput) -> Topic:
    """Return the topic to send a message on. A `bet.*` command may also go on `bulk`."""
    for topic in (Topic.COMMANDS, Topic.QUOTE_REQUESTS, Topic.MARKETS, Topic.CONTROLS):
        if getattr(message, "type", None) in MESSAGES[topic]:
            return topic
    raise TypeError(f"a {type(message).__name__} is not a message that the engine reads")


def answer_topic_of(request: AnyRequest) -> Topic:
    return Topic.QUOTES if isinstance(request, RequestQuote) else Topic.RESULTS


def key_of(message: AnyInput) -> bytes:
    match message:
        case Request():
            return message.bet_id.encode()
        case SetControl():
            return f"{message.scope}:{message.id}".encode()
        case SetPolicy():
            return f"{POLICY_KEY_PREFIX}{message.scope}:{message.id}".encode()
        case SourceHeartbeat():
            return message.key.encode()
    return message.market_id.encode()
