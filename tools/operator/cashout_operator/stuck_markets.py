"""Finding and resetting the markets whose stored sequence is too high for their feed to beat."""

from sqlalchemy import text

from cashout_runtime.settings import StoreSettings
from cashout_store.database import Database, LockSpace, lock
from cashout_store.schema.quote import STUCK_AFTER_UPDATES

_LIST = text(f"""
    SELECT market_id, sequence, ignored_updates FROM markets
    WHERE ignored_updates >= {STUCK_AFTER_UPDATES} ORDER BY market_id
""")
# Groups, deductions and results are kept, but the results are in doubt until the next update.
# Moving `halted` to now refuses the pending cashouts.
_RESET = text("""
    UPDATE markets
    SET sequence = -1, groups_sequence = -1, ignored_updates = 0, ignored_as_of = NULL,
        deductions_sequence = -1, kept_from = NULL, inactive = NULL,
        status = CASE status WHEN 'open' THEN 'suspended' ELSE status END,
        halted = json_build_array(-1, moment), halted_by_feed = false,
        missed_update = json_build_object(
            'reason', 'out_of_sequence', 'since', moment, 'as_of', moment),
        reset_at = moment, as_of = moment, stated_as_of = moment, arrived_at = moment
    FROM clock_timestamp() AS moment WHERE market_id = :market_id
""")


async def list_stuck(settings: StoreSettings) -> list[tuple[str, int, int]]:
    """Each stuck market's id, its stored sequence and the number of updates that lost to it."""
    async with (
        Database(settings.database_url.get_secret_value()) as database,
        database.transaction() as connection,
    ):
        return [(row[0], row[1], row[2]) for row in await connection.execute(_LIST)]


async def reset(settings: StoreSettings, market_id: str) -> bool:
    """Suspend the market and forget its sequence. Return False if there is no such market."""
    async with (
        Database(settings.database_url.get_secret_value()) as database,
        database.transaction() as connection,
    ):
        await lock(connection, LockSpace.MARKETS, [market_id])
        return bool((await connection.execute(_RESET, {"market_id": market_id})).rowcount)
