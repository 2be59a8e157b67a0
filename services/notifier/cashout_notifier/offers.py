"""Logs each offer and refusal on the quotes topic, for support staff."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.fields import read_id
from cashout_contracts.quotes import QuoteOffered, QuoteUnavailable
from cashout_kafka.records import Record, record_time, record_uuid
from cashout_store.bulk import insert_rows
from cashout_store.database import Database, retry_races
from cashout_store.schema import notifier as tables


class OfferRow(NamedTuple):
    account_id: str
    at: datetime
    record_id: str
    bet_id: str
    answer: str
    correlation_id: str

    @classmethod
    def of(cls, answer: QuoteOffered | QuoteUnavailable, record: Record) -> "OfferRow | None":
        """Make a row, unless the request was indicative, or was invalid and so has no account."""
        if answer.account_id is None or (
            isinstance(answer, QuoteUnavailable) and answer.indicative
        ):
            return None
        try:  # The model takes any text, and an id that PostgreSQL refused would stop the log.
            account_id, bet_id = read_id(answer.account_id), read_id(answer.bet_id)
            correlation_id = read_id(answer.correlation_id)
        except ValueError as error:
            raise InvalidMessageError("message", f"has an id that {error}") from None
        # The token would let a reader of the log take the offer.
        stored = answer.model_dump_json(exclude={"offer_token"}, exclude_none=True)
        at = record_time(record)
        return cls(account_id, at, record_uuid(record), bet_id, stored, correlation_id)


@retry_races
async def store(database: Database, rows: Sequence[OfferRow]) -> None:
    async with database.transaction() as connection:
        await insert_rows(connection, tables.offers, rows, "ON CONFLICT DO NOTHING")
