"""Storing controls: every one in the history, and for each stop when its hold ends."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import text

from cashout_contracts.controls import Scope, SetStatus
from cashout_contracts.reasons import Reason
from cashout_domain.controls import Control, ControlHistory
from cashout_domain.markets import UNTIL_LIFTED
from cashout_quote.intake.changes import OfferChange, note_changes
from cashout_quote.intake.control_answers import Outcome
from cashout_store.database import Connection
from cashout_store.schema.quote import CANCEL_SCOPE

_CONTROLS = TypeAdapter(list[Control])
_COLUMNS = ", ".join(each.name for each in fields(Control) if each.name != "off_until")
_SENT = "json_populate_recordset(CAST(NULL AS control_history), CAST(CAST(:rows AS text) AS json))"

# Load only the stored controls that matter to a new one: an earlier copy of it, the stops that are
# still in force, and, for a stop, a later lift.
_LOAD = text(f"""
    SELECT CAST(coalesce(json_agg(control), '[]') AS text) FROM (
        SELECT control_history.*, off_until
        FROM control_history LEFT JOIN holds USING (number)
        WHERE number = ANY(ARRAY(
            SELECT found.number FROM {_SENT} AS sent, LATERAL (
                SELECT number FROM control_history
                WHERE (scope, id, sequence) = (sent.scope, sent.id, sent.sequence)
                UNION ALL
                SELECT number FROM holds
                WHERE (scope, id) = (sent.scope, sent.id) AND off_until > :now
                UNION ALL (
                    SELECT number FROM control_history
                    WHERE NOT sent.enabled AND enabled AND (scope, id) = (sent.scope, sent.id)
                        AND sent_at >= sent.sent_at AND sequence > sent.sequence
                    ORDER BY sent_at DESC, sent_offset DESC LIMIT 1
                )
            ) AS found
        ))
    ) AS control
""")
_NEW_NUMBERS = text("""
    SELECT nextval(pg_get_serial_sequence('control_history', 'number'))
    FROM generate_series(1, :count)
""")
_SAVE_HISTORY = text(f"INSERT INTO control_history ({_COLUMNS}) SELECT {_COLUMNS} FROM {_SENT}")
_SAVE_HOLDS = text("""
    INSERT INTO holds
    SELECT * FROM json_populate_recordset(CAST(NULL AS holds), CAST(CAST(:rows AS text) AS json))
    ON CONFLICT (number) DO UPDATE SET off_until = excluded.off_until
""")
_STILL_OFF = text("""
    SELECT scope, id FROM unnest(CAST(:scopes AS text[]), CAST(:ids AS text[])) AS sent (scope, id)
    WHERE (SELECT max(off_until) FROM off_until_view WHERE (scope, id) = (sent.scope, sent.id))
        > :now
""")


async def store_controls(
    connection: Connection, sent: Sequence[Control], now: datetime
) -> list[Outcome]:
    """Return an outcome for each control. Their scopes and ids must be locked."""
    if not sent:
        return []
    stored = _CONTROLS.validate_json(await connection.scalar(_LOAD, _rows(sent) | {"now": now}))
    histories: dict[tuple[str, str], ControlHistory] = defaultdict(ControlHistory)
    for control in stored:
        histories[control.scope, control.id].controls.append(control)
    were_holding = [control for control in stored if control.holds_at(now)]

    outcomes = [_apply(histories[control.scope, control.id], control, now) for control in sent]

    new = [each for history in histories.values() for each in history.controls if not each.number]
    await _save(connection, new, [each for each in were_holding if not each.holds_at(now)])
    scopes, ids = zip(*histories, strict=True)
    found = await connection.execute(_STILL_OFF, {"scopes": scopes, "ids": ids, "now": now})
    off = set(map(tuple, found))
    for control, outcome in zip(sent, outcomes, strict=True):
        outcome.answer_fields["enabled"] = (control.scope, control.id) not in off
    return outcomes


def _apply(history: ControlHistory, sent: Control, now: datetime) -> Outcome:
    answer: dict[str, Any] = {"scope": sent.scope, "id": sent.id, "sequence": sent.sequence}
    stored, answer["replayed"] = history.apply(sent, now)
    if stored.came_expired:
        answer |= {"status": SetStatus.REJECTED, "reason": Reason.CONTROL_EXPIRED}
    elif stored.enabled and history.outlasts(stored, now):
        answer |= {"status": SetStatus.REJECTED, "reason": Reason.CONTROL_SUPERSEDED}
    else:
        answer |= {"status": SetStatus.APPLIED, "set_at": stored.set_at}
    return Outcome(answer, needs_copy=stored.is_same_record(sent))


async def _save(connection: Connection, new: list[Control], lifted: list[Control]) -> None:
    if not new:
        return
    numbers = await connection.scalars(_NEW_NUMBERS, {"count": len(new)})
    for control, number in zip(new, numbers, strict=True):
        control.number = number
    stops = [control for control in new if not control.enabled]
    await connection.execute(_SAVE_HISTORY, _rows(new))
    await connection.execute(_SAVE_HOLDS, _rows(stops + lifted))
    ending = [each for each in new if each.off_until != UNTIL_LIFTED]
    changes = [OfferChange(each.scope, each.id, each.off_until) for each in ending]
    for stop in (each for each in stops if each.cancel_orders):
        is_wide = stop.scope in (Scope.ALL, Scope.GROUP)
        changes.append(OfferChange(CANCEL_SCOPE if is_wide else stop.scope, stop.id))
    await note_changes(connection, changes)


def _rows(controls: Sequence[Control]) -> dict[str, Any]:
    return {"rows": _CONTROLS.dump_json(list(controls)).decode()}
