"""Storing controls, and when each was last off, which decides the cashouts in their delay."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from prometheus_client import Counter
from sqlalchemy import RowMapping, text

from cashout_contracts.controls import SetControl
from cashout_quote.intake.changes import OfferChange, note_changes
from cashout_runtime.kafka.records import Record, record_time
from cashout_runtime.logs import log
from cashout_store import schema
from cashout_store.bulk import unnest, values_of
from cashout_store.database import Database, retry_races


class ControlRow(NamedTuple):
    scope: str
    id: str
    sequence: int
    enabled: bool
    actor: str | None
    sent_at: datetime
    note: str | None
    expires_at: datetime | None

    @classmethod
    def of(cls, sent: SetControl, record: Record) -> "ControlRow":
        switch = sent.scope, str(sent.id), sent.sequence, sent.enabled
        expires_at = None if sent.enabled else sent.expires_at
        return cls(*switch, sent.actor, record_time(record), sent.note, expires_at)


_COLUMNS = ", ".join(ControlRow._fields)
_WITH_SENT = f"WITH sent ({_COLUMNS}) AS ({unnest(schema.controls, ControlRow._fields)})"
# An earlier release kept no `off_sequence`, so all up to its `sequence` counts as already seen.
_OFF_SEQUENCE = "coalesce(controls.off_sequence, controls.sequence)"

# The highest sequence wins, and on a tie the one that switches off.
_SAVE_WINNERS = text(f"""
    {_WITH_SENT}
    INSERT INTO controls ({_COLUMNS}, off_sequence)
    SELECT DISTINCT ON (scope, id) *, -1 FROM sent ORDER BY scope, id, sequence DESC, enabled
    ON CONFLICT (scope, id) DO UPDATE
    SET enabled = excluded.enabled, sequence = excluded.sequence, actor = excluded.actor,
        note = excluded.note, expires_at = excluded.expires_at,
        sent_at = excluded.sent_at, set_at = now(), off_sequence = {_OFF_SEQUENCE},
        off_until = CASE WHEN controls.enabled THEN controls.off_until ELSE clock_timestamp() END
    WHERE (excluded.sequence, NOT excluded.enabled) > (controls.sequence, NOT controls.enabled)
""")
# It runs before the winners are saved, so that one which was never in force is left out.
_SAVE_HISTORY = text(f"""
    {_WITH_SENT}
    INSERT INTO control_history (scope, id, sequence, enabled, actor, note, expires_at)
    SELECT scope, id, sequence, enabled, actor, note, expires_at FROM sent
    WHERE (sequence, NOT enabled) > ALL(
        SELECT sequence, NOT enabled FROM controls WHERE (scope, id) = (sent.scope, sent.id)
    )
    ORDER BY scope, id, sequence, enabled
    ON CONFLICT DO NOTHING
""")
# A switch-off counts the first time that it is read, even if it has already been lifted.
_RECORD_SWITCH_OFFS = text(f"""
    {_WITH_SENT}
    UPDATE controls SET off_sequence = off.sequence, off_until = clock_timestamp()
    FROM (
        SELECT scope, id, max(sequence) AS sequence FROM sent WHERE NOT enabled GROUP BY scope, id
    ) AS off
    WHERE (controls.scope, controls.id) = (off.scope, off.id) AND off.sequence > {_OFF_SEQUENCE}
""")
# Sent after the control in force, and against it or to last longer. Older ones, such as those
# read again, are not.
_FIND_IGNORED = text(f"""
    {_WITH_SENT}
    SELECT scope, sent.enabled, sent.sequence, controls.sequence AS stored_sequence
    FROM sent JOIN controls USING (scope, id)
    WHERE (sent.enabled <> controls.enabled
            OR controls.expires_at < coalesce(sent.expires_at, 'infinity'))
        AND sent.sent_at > coalesce(controls.sent_at, controls.set_at)
""")

_IGNORED = Counter(
    "cashout_ignored_controls", "Controls and policies that lost to one sent before them"
)


@retry_races
async def store_controls(database: Database, rows: Sequence[ControlRow]) -> None:
    if not rows:
        return
    values = values_of(schema.controls, rows)
    async with database.transaction() as connection:
        await connection.execute(_SAVE_HISTORY, values)
        await connection.execute(_SAVE_WINNERS, values)
        await connection.execute(_RECORD_SWITCH_OFFS, values)
        lifted = [row for row in rows if row.enabled or row.expires_at]
        await note_changes(connection, [OfferChange(r.scope, r.id, r.expires_at) for r in lifted])
        ignored = (await connection.execute(_FIND_IGNORED, values)).mappings().all()
    report_ignored("control", ignored)


def report_ignored(kind: str, ignored: Sequence[RowMapping]) -> None:
    _IGNORED.inc(len(ignored))
    for fields in ignored:
        log.warning(f"{kind} ignored", **fields)
