"""Asks Sportradar's probabilities API about the withdrawn lines that have open bets."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Collection
from http import HTTPStatus
from math import inf
from xml.etree.ElementTree import Element

from cashout_contracts.errors import CashoutError
from cashout_feed.common.changes import FeedError
from cashout_feed.common.network import RefusedError
from cashout_feed.uof.api import Api
from cashout_feed.uof.markets import Market
from cashout_runtime.logs import log

WithOpenBets = Callable[[Collection[str]], Awaitable[Collection[str]]]
"""Returns those of the market ids that have an open bet."""

_ROUND_SECONDS = 2
_RECHECK_BETS_SECONDS = 5
_AFTER_REFUSAL_SECONDS = 60


class ProbabilitiesPoller:
    """One request covers all the lines of an event. The events take turns."""

    def __init__(
        self,
        api: Api,
        withdrawn_lines: Callable[[], list[Market]],
        with_open_bets: WithOpenBets,
        requests_per_second: float,
    ) -> None:
        self.answers: deque[tuple[list[Market], Element | None]] = deque()
        """The lines that were asked about, with the answer if there was one."""
        self._api = api
        self._withdrawn_lines = withdrawn_lines
        self._with_open_bets = with_open_bets
        self._requests_per_second = requests_per_second
        self._has_bets: dict[str, bool] = {}
        self._recheck_bets_at = 0.0
        self._busy_until: dict[str, float] = {}
        """By event, when it may be asked about again."""
        self._paused_until = 0.0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as requests:
            while self._requests_per_second:
                now = time.monotonic()
                self._busy_until = {id_: at for id_, at in self._busy_until.items() if at > now}
                for event_id, lines in (await self._lines_with_bets()).items():
                    if time.monotonic() < self._paused_until:
                        self.answers.append((lines, None))
                    elif event_id not in self._busy_until:
                        self._busy_until[event_id] = inf
                        requests.create_task(self._ask(event_id, lines))
                        await asyncio.sleep(1 / self._requests_per_second)
                await asyncio.sleep(now + _ROUND_SECONDS - time.monotonic())

    async def _lines_with_bets(self) -> dict[str, list[Market]]:
        """Group the lines by event. A line that was just withdrawn is looked up at once."""
        if time.monotonic() >= self._recheck_bets_at:
            self._has_bets, self._recheck_bets_at = {}, time.monotonic() + _RECHECK_BETS_SECONDS
        lines = {line.id: line for line in self._withdrawn_lines()}
        if unknown := lines.keys() - self._has_bets.keys():
            try:
                found = set(await self._with_open_bets(unknown))
                self._has_bets |= {id_: id_ in found for id_ in unknown}
            except CashoutError as error:
                log.warning("open bets not read", error=str(error))
        by_event = defaultdict(list)
        for id_, line in lines.items():
            if self._has_bets.get(id_):
                by_event[line.event.id].append(line)
        return by_event

    async def _ask(self, event_id: str, lines: list[Market]) -> None:
        answer, busy_until = None, 0.0
        try:
            answer = await self._api.probabilities(event_id)
        except FeedError as error:
            log.warning("probabilities not fetched", error=str(error))
            if isinstance(error, RefusedError):  # The match is not covered, or the account is not.
                busy_until = time.monotonic() + _AFTER_REFUSAL_SECONDS
                if error.status == HTTPStatus.TOO_MANY_REQUESTS:
                    self._paused_until = busy_until
        self._busy_until[event_id] = busy_until
        self.answers.append((lines, answer))
