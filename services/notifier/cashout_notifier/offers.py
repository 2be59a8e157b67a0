"""The log of offers made and refused, for support. It is made from the quotes topic."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import text

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import read_id
from cashout_contracts.quotes import QuoteOffered, QuoteUnavailable
from cashout_kafka.records import Record, record_id, record_time
from cashout_store import schema
from cashout_store.bulk import insert_rows
from cashout_store.database import Database, retry_races

_DELETE_BATCH_SIZE = 5000

_DELETE_OLD = text("""
    DELETE FROM offers WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM offers WHERE at < now() - CAST(:retention AS interval)
        ORDER BY at LIMIT :limit FOR UPDATE SKIP LOCKED
    ))
""")


class OfferRow(NamedTuple):
    account_id: str
    at: datetime
    record_id: str
    bet_id: str
    answer: str
    correlation_id: str

    @classmethod
    def of(cls, answer: QuoteOffered | QuoteUnavailable, record: Record) -> "OfferRow | None":
        """None for the answer to an invalid request, which names no account."""
        if answer.account_id is None:
            return None
        try:  # The model takes any text, and an id that PostgreSQL refused would stop the log.
            account_id, bet_id = read_id(answer.account_id), read_id(answer.bet_id)
            correlation_id = read_id(answer.correlation_id)
        except ValueError as error:
            raise InvalidMessageError("message", f"has an id that {error}") from None
        # The token would let a reader of the log take the offer.
        stored = answer.model_dump_json(exclude={"offer_token"}, exclude_none=True)
        at = record_time(record)
        return cls(account_id, at, record_id(record), bet_id, stored, correlation_id)


@retry_races
async def store(database: Database, rows: Sequence[OfferRow]) -> None:
    async with database.transaction() as connection:
        await insert_rows(connection, schema.offers, rows, "ON CONFLICT DO NOTHING")


async def delete_old(database: Database, retention: timedelta) -> bool:
    values = {"limit": _DELETE_BATCH_SIZE, "retention": retention}
    async with database.transaction() as connection:
        deleted = await connection.execute(_DELETE_OLD, values)
    return deleted.rowcount == _DELETE_BATCH_SIZE
