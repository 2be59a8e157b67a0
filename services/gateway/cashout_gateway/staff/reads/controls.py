"""Reads controls and policies, as they are now and as they have been."""

from sqlalchemy import ColumnElement, Table, func, select

from cashout_contracts.back_office import ControlPage, ControlState, PolicyPage, PolicyState
from cashout_contracts.fields import MAX_COUNTER
from cashout_contracts.policies import PolicyTerms
from cashout_gateway.staff.reads.paging import PageQuery, sortable_text
from cashout_store.database import Connection
from cashout_store.schema.controls import (
    control_history_view,
    hold_view,
    policy_history_view,
    policy_view,
)

# A policy that has been removed keeps its row, with no terms.
_HAS_TERMS = func.num_nonnulls(*policy_view.c[*PolicyTerms.model_fields]) > 0


async def read_controls(connection: Connection, page: PageQuery, *, history: bool) -> ControlPage:
    view = control_history_view if history else hold_view
    tiebreak = view.c.scope + sortable_text(view.c.sequence) + sortable_text(view.c.number)
    key = (view.c.set_at, view.c.id, tiebreak)
    rows, next_cursor = await page.read(connection, select(view), key)
    controls = tuple(ControlState.model_validate(dict(row)) for row in rows)
    return ControlPage(controls=controls, next_cursor=next_cursor)


async def read_policies(connection: Connection, page: PageQuery, *, history: bool) -> PolicyPage:
    view = policy_history_view if history else policy_view
    query = select(view) if history else select(view).where(_HAS_TERMS)
    key = (view.c.set_at, view.c.id, view.c.scope + sortable_text(view.c.sequence))
    rows, next_cursor = await page.read(connection, query, key)
    policies = tuple(PolicyState.model_validate(dict(row)) for row in rows)
    return PolicyPage(policies=policies, next_cursor=next_cursor)


async def read_longest_hold(connection: Connection, scope: str, id_: str) -> ControlState | None:
    query = select(hold_view).where(_is_for(hold_view, scope, id_))
    found = await connection.execute(query.order_by(hold_view.c.off_until.desc()).limit(1))
    return next((ControlState.model_validate(dict(row)) for row in found.mappings()), None)


async def read_control_sequence(connection: Connection, scope: str, id_: str) -> int | None:
    """Return the highest sequence that a new control must exceed, if any is stored."""
    sequence = control_history_view.c.sequence
    # Only a lift can have the largest possible sequence, and no control needs to exceed a lift.
    query = select(func.max(sequence)).where(sequence < MAX_COUNTER)
    highest: int | None = await connection.scalar(
        query.where(_is_for(control_history_view, scope, id_))
    )
    return highest


async def read_policy_sequence(
    connection: Connection, scope: str, id_: str, *, in_force: bool = False
) -> int | None:
    """Return the policy's latest sequence. With `in_force`, a removed policy has none."""
    query = select(policy_view.c.sequence).where(_is_for(policy_view, scope, id_))
    sequence: int | None = await connection.scalar(query.where(_HAS_TERMS) if in_force else query)
    return sequence


def _is_for(view: Table, scope: str, id_: str) -> ColumnElement[bool]:
    return (view.c.scope == scope) & (view.c.id == id_)
