"""Waiting until Kafka has what was read, since a restore could undo it until then."""

import asyncio
from collections.abc import Collection
from typing import NamedTuple, Self

from sqlalchemy import text

from cashout_contracts.reasons import Reason
from cashout_gateway.common.problems import ProblemError
from cashout_store import views
from cashout_store.database import Connection, Database, store_id

_WAITS_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.6)
_ANY_LEFT = text("SELECT EXISTS (SELECT FROM unpublished_view WHERE id = ANY(:ids))")


class UnpublishedChanges(NamedTuple):
    outbox_ids: list[int]
    store_id: str

    @classmethod
    async def read(cls, connection: Connection, bet_ids: Collection[str]) -> Self:
        """Call it in the transaction that has read the bets."""
        found = await views.read_unpublished(connection, bet_ids)
        return cls([each.outbox_id for each in found], store_id(connection))

    async def wait(self, database: Database) -> None:
        if not self.outbox_ids:
            return
        for seconds in _WAITS_SECONDS:
            await asyncio.sleep(seconds)
            async with database.transaction() as connection:
                is_left = await connection.scalar(_ANY_LEFT, {"ids": self.outbox_ids})
                if not is_left and store_id(connection) == self.store_id:
                    return
        detail = "A change to the bet is not confirmed yet"
        raise ProblemError(503, Reason.DEPENDENCY_FAILED, detail=detail)
