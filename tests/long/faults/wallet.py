"""A wallet that keeps its side of the contract. Its books outlive a restart.

Its moods are "well", "times out", "loses replies" and "answers pending".
"""

import asyncio
import json
import random
from collections import defaultdict
from decimal import Decimal

from tests.long.faults.endpoint import Endpoint
from tests.long.faults.history import Entry
from tests.long.faults.rig import CALL_TIMEOUT_SECONDS


class Wallet(Endpoint):
    """`calls` counts only the PUTs of new transfers. One that times out counts when it has."""

    def __init__(self, seed, on_applied):
        super().__init__()
        self.balances = defaultdict(Decimal)
        """By account and currency."""
        self.kept_waiting = 0
        """PUTs that are open and unanswered now."""
        self._on_applied = on_applied
        self._chance = random.Random(f"{seed}/wallet")
        self._statuses = {}
        self._applied = set()

    async def answer(self, method, path, body, reader):
        key, mood = path.removeprefix("/transfers/"), self.mood
        if method == "PUT" and key not in self._statuses:
            await self._take(key, body, mood, reader)
            self.calls[mood] += 1
        elif method == "PUT" and self._statuses[key] == b"applied":
            self._apply(key, body)
        elif mood == "times out":
            await reader.read()
        if mood in ("times out", "loses replies"):
            return None
        status = self._statuses.get(key)
        return (200, b'{"status": "%s"}' % status) if status else (404, b"")

    async def _take(self, key, body, mood, reader):
        later = asyncio.get_running_loop().call_later
        if mood == "answers pending":
            self._statuses[key] = b"pending"
            later(self._chance.uniform(0.1, 2), self._apply, key, body)
        elif mood == "times out":
            # At once, or never, or so late that the caller may have been told 404 and resent it.
            seconds = self._chance.choice((0, None, CALL_TIMEOUT_SECONDS + self._chance.random()))
            if seconds is not None:
                later(seconds, self._apply, key, body)
            self.kept_waiting += 1
            try:
                await reader.read()
            finally:
                self.kept_waiting -= 1
        else:
            self._apply(key, body)

    def _apply(self, key, body):
        """Other content under a known key is applied too, so that the checker sees it."""
        if (mark := hash((key, body))) not in self._applied:
            self._applied.add(mark)
            self._statuses[key], asked = b"applied", json.loads(body)
            entry = Entry(key, asked["account_id"], Decimal(asked["amount"]), asked["currency"])
            self.balances[entry.account_id, entry.currency] += entry.amount
            self._on_applied(asked["bet_id"], entry)
