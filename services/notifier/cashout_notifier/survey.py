"""Measures the notifier's queues, for its metrics."""

from cashout_notifier.wallet import ledger, transfers
from cashout_notifier.webhooks import deliveries
from cashout_store.database import Database
from cashout_store.queue_head import QueueHead


class Survey:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._deliveries_head = QueueHead()
        self._ledger_head = ledger.new_head()
        self._transfers_head = QueueHead()

    async def update_metrics(self) -> None:
        async with self._database.transaction() as connection:
            await deliveries.update_metrics(connection, self._deliveries_head)
            await ledger.update_metrics(connection, self._ledger_head)
            await transfers.update_metrics(connection, self._transfers_head)
