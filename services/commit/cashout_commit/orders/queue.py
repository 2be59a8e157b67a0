"""The bets whose orders are waiting to be checked, in an order that is fair to all."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count

from cashout_commit.rules.triggers import Trigger


class BetQueue:
    """A bet goes further back the more legs its account has waiting, and the more its cause has.

    So neither one account nor one busy market delays the others. Places count from that of the bet
    taken last, so every bet reaches the front in the end.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, str, Trigger]] = []
        self._found_by: dict[str, Trigger | None] = {}
        """The one trigger that found each bet, or None if the prices cannot rule the bet out."""
        self._legs_by_account: Counter[str] = Counter()
        self._legs_by_cause: Counter[str] = Counter()
        self._front = 0
        self._arrivals = count()

    def __len__(self) -> int:
        return len(self._heap)

    def add(self, trigger: Trigger, cause: str, *, at_any_price: bool) -> None:
        """`cause` names what found the bet, such as a market."""
        bet_id, account_id = trigger.bet_id, trigger.account_id
        if bet_id not in self._found_by:
            self._legs_by_account[account_id] += trigger.leg_count
            self._legs_by_cause[cause] += trigger.leg_count
            place = self._front + self._legs_by_account[account_id] * self._legs_by_cause[cause]
            heapq.heappush(self._heap, (place, next(self._arrivals), cause, trigger))
        if self._found_by.setdefault(bet_id, trigger) != trigger or at_any_price:
            self._found_by[bet_id] = None

    def take(self, may_be_met: Callable[[Trigger], bool]) -> Iterator[Trigger]:
        """Remove and yield bets from the front. Drop those that the prices have since ruled out."""
        while self._heap:
            self._front, _, cause, trigger = heapq.heappop(self._heap)
            _subtract(self._legs_by_account, trigger.account_id, trigger.leg_count)
            _subtract(self._legs_by_cause, cause, trigger.leg_count)
            if self._found_by.pop(trigger.bet_id) is None or may_be_met(trigger):
                yield trigger


def _subtract(counts: Counter[str], key: str, amount: int) -> None:
    counts[key] -= amount
    if not counts[key]:
        del counts[key]
