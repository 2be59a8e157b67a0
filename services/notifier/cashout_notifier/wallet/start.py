"""Stores `pay_from`, the time of the first ledger entry to pay into the wallet."""

from datetime import datetime

from sqlalchemy import text

from cashout_contracts.errors import CashoutError
from cashout_runtime.logs import log
from cashout_store.database import Database, store_id

# The start is the earlier of the setting and the stored start (`least` skips a null). With neither,
# an empty ledger is paid from its first entry, and any other ledger is an error.
_STORE = text("""
    INSERT INTO wallet_start AS stored (pay_from)
    SELECT pay_from FROM least(
        CAST(:pay_from AS timestamptz),
        (SELECT nullif(pay_from, 'infinity') FROM wallet_start),
        CASE WHEN CAST(:pay_from AS timestamptz) IS NULL
            AND NOT EXISTS (SELECT FROM wallet_start WHERE pay_from < 'infinity')
            AND NOT EXISTS (SELECT FROM ledger_view) THEN CAST('epoch' AS timestamptz) END
    ) AS pay_from
    WHERE pay_from IS NOT NULL
    ON CONFLICT (only_row) DO UPDATE SET pay_from = least(stored.pay_from, excluded.pay_from)
    RETURNING CAST(pay_from AS text)
""")
_FIRST_ENTRY = text("SELECT min(posted_at) FROM ledger_view")


class WalletStart:
    """Turns on wallet payments by storing `pay_from`. A stored time can only move earlier."""

    def __init__(self, database: Database, pay_from: datetime | None) -> None:
        self._database = database
        self._pay_from = pay_from
        self._stored_in: str | None = None

    async def store(self) -> None:
        """Store the start, and again after a restore or failover, which may have lost it."""
        async with self._database.transaction() as connection:
            if (found_id := store_id(connection)) == self._stored_in:
                return
            if not (pay_from := await connection.scalar(_STORE, {"pay_from": self._pay_from})):
                first = await connection.scalar(_FIRST_ENTRY)
                raise CashoutError(
                    "the ledger has entries that your own consumer may have paid. Set "
                    f"CASHOUT_WALLET_PAY_FROM to where it stopped, or to {first.isoformat()} "
                    "to pay them all"
                )
        self._stored_in = found_id
        log.info("paying the wallet", pay_from=pay_from)
