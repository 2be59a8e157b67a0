"""Sends dead letters again, each once.

A letter is recorded after Kafka has it. A run that is cut short may therefore repeat a command,
which is harmless, and never skips one.
"""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import NamedTuple

from sqlalchemy import text

from cashout_connection.settings import KafkaSettings
from cashout_kafka.publisher import Publisher
from cashout_operator.redrive.letters import Letter, read_letters
from cashout_operator.redrive.model import Item, RedriveOptions
from cashout_store.bulk import insert_rows
from cashout_store.database import Database
from cashout_store.schema import redrive as tables

_SENT_BEFORE = "it was sent by an earlier run"
_FAILED_AGAIN = "it was sent before and died again; remove the cause, then use --again"
_COPY = "it is a copy of another"

_EARLIER = text("SELECT letter_id, fingerprint FROM redriven WHERE fingerprint = ANY(:hashes)")


class _Redriven(NamedTuple):
    letter_id: str
    fingerprint: bytes


async def redrive(database: Database, options: RedriveOptions) -> AsyncIterator[Item]:
    settings = KafkaSettings.load()
    sent: set[bytes] = set()
    async with Publisher(settings) as publisher, aclosing(read_letters(settings)) as pages:
        async for page in pages:
            letters = [each for each in page if not options.ids or each.ids & options.ids]
            done, tried = await _earlier(database, letters)
            decisions: list[tuple[Letter, str | None]] = []
            for letter in letters:
                if reason := letter.reason_not_to_send(settings):
                    skip_reason: str | None = reason
                elif letter.id in done:
                    skip_reason = _SENT_BEFORE
                elif letter.fingerprint in sent:
                    skip_reason = _COPY
                elif letter.fingerprint in tried and not options.again:
                    skip_reason = _FAILED_AGAIN
                else:
                    skip_reason = None
                    sent.add(letter.fingerprint)
                decisions.append((letter, skip_reason))
            if not options.dry_run:
                to_send = [each for each, reason in decisions if reason is None]
                copies = [each for each, reason in decisions if reason == _COPY]
                await publisher.publish([each.outgoing(settings) for each in to_send])
                await _record(database, to_send + copies)
            for letter, skip_reason in decisions:
                yield letter.item(skip_reason)


async def _earlier(database: Database, letters: list[Letter]) -> tuple[set[str], set[bytes]]:
    """Return the ids of the letters that earlier runs handled, and their commands' hashes."""
    async with database.transaction() as connection:
        values = {"hashes": [letter.fingerprint for letter in letters]}
        rows = (await connection.execute(_EARLIER, values)).all()
    return {row.letter_id for row in rows}, {row.fingerprint for row in rows}


async def _record(database: Database, letters: list[Letter]) -> None:
    rows = [_Redriven(letter.id, letter.fingerprint) for letter in letters]
    async with database.transaction() as connection:
        await insert_rows(connection, tables.redriven, rows, "ON CONFLICT DO NOTHING")
