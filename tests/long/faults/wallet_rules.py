"""The checker's rules for the wallet."""

from collections import Counter
from decimal import Decimal
from itertools import pairwise

from tests.long.faults.history import entry_of, time_of
from tests.model.records import grouped


def transfers_are_applied_once_and_in_order(bet):
    if bet.applied is not None and bet.applied != bet.moves:
        yield f"events move {bet.moves}, and the wallet applied {bet.applied}"


def the_wallet_received_what_the_ledger_says(bet):
    if bet.applied is not None and Counter(bet.applied) != Counter(bet.ledger):
        yield f"the ledger has {bet.ledger}, and the wallet applied {bet.applied}"


def every_transfer_is_confirmed(bet):
    if bet.applied is None:
        return
    # The campaign's wallet refuses nothing.
    told = Counter((outcome["type"], entry_of(outcome, "amount")) for outcome in _outcomes(bet))
    if told != Counter(("transfer.confirmed", move) for move in bet.moves):
        yield f"events move {bet.moves}, and the transfers topic says {bet.transfers}"
    for event_id in bet.announced_early:
        yield f"{event_id} was announced before the wallet had applied it"


RULES = [
    transfers_are_applied_once_and_in_order,
    the_wallet_received_what_the_ledger_says,
    every_transfer_is_confirmed,
]


def _outcomes(bet):
    """Leaves out one that the store lost, if the same was announced again after that loss."""
    for copies in grouped(bet.transfers, lambda outcome: outcome["event_id"]).values():
        if len(copies) > 1 and bet.losses:
            copies.sort(key=time_of)
        for first, again in pairwise(copies):
            lost = any(loss.covers(first) and loss.until < time_of(again) for loss in bet.losses)
            if not lost or first | {"occurred_at": None} != again | {"occurred_at": None}:
                yield first
        yield copies[-1]


class Owed:
    """The sum of `wallet_delta` over all bets, by account and currency."""

    def __init__(self):
        self._sums = Counter()

    def add(self, bet):
        for move in bet.moves:
            self._sums[move.account_id, move.currency] += move.amount

    def differences(self, balances):
        for holder in sorted(self._sums.keys() | balances.keys()):
            if (held := balances.get(holder, Decimal(0))) != self._sums[holder]:
                yield f"{holder} holds {held}, and is owed {self._sums[holder]}"
