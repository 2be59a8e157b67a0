"""Replays each bet's events. It checks each event, and that they add up to the bet's row."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import fields
from datetime import datetime

from pydantic import TypeAdapter, ValidationError

from cashout_contracts.bets import BetState
from cashout_domain.bets import Bet
from cashout_domain.events import (
    STORED_EVENT,
    BetEvent,
    BetSettled,
    CashoutCommitted,
    CashoutReversed,
    event_id,
    evolve,
)
from cashout_operator.audit import evidence
from cashout_operator.audit.model import AuditContext, Breach, Check
from cashout_operator.snapshot import stream

_EQUALS_EVENTS = "bet_equals_its_events"
_STAKE_ONCE = "stake_is_paid_once"
_REVERSED_ONCE = "reversal_undoes_its_cashout"

_BET = TypeAdapter(Bet)
_HISTORIES = """
    SELECT bet_id, CAST(row_to_json(bets) AS text), versions, documents, times
    FROM bets LEFT JOIN (
        SELECT bet_id, array_agg(version ORDER BY version) AS versions,
            array_agg(CAST(fact AS text) ORDER BY version) AS documents,
            array_agg(occurred_at ORDER BY version) AS times
        FROM bet_events GROUP BY bet_id
    ) AS histories USING (bet_id)
    ORDER BY bet_id
"""


async def _replay_all(context: AuditContext) -> AsyncIterator[Breach]:
    async for bet_id, row, versions, documents, times in stream(context.connection, _HISTORIES):
        events = list(zip(versions, documents, times, strict=True)) if versions else []
        for rule, detail in _replay(row, events):
            yield Breach(rule, f"bet {bet_id}", detail)
        context.advance()


def _replay(row: str, events: list[tuple[int, str, datetime]]) -> Iterator[tuple[str, str]]:
    bet: Bet | None = None
    paid_keys: set[tuple[str | None, str]] = set()
    reversible: dict[str, CashoutCommitted] = {}
    full_return_minor: int | None = 0
    for expected, (version, document, at) in enumerate(events, start=1):
        if version != expected:
            yield _EQUALS_EVENTS, f"event {expected} is missing"
            return
        try:
            event = STORED_EVENT.validate_json(document)
            before, bet = bet, evolve(bet, event, at)
        except (ValueError, ArithmeticError):
            yield _EQUALS_EVENTS, f"event {version} is unreadable or out of place"
            return
        if before and (problem := _paid_twice(before, event, paid_keys)):
            yield _STAKE_ONCE, f"event {version} {problem}"
        if before and (problem := evidence.mispriced(before, event, at)):
            yield evidence.RULE, f"event {version} {problem}"
        match event:
            case CashoutCommitted():
                paid_keys.add((event.order_id, event.idempotency_key))
                reversible[event_id(bet.bet_id, version)] = event
            case BetSettled():
                full_return_minor = event.full_return_minor
            case CashoutReversed():
                paid = reversible.pop(event.cashout_id, None)
                if problem := _wrong_reversal(bet, event, paid, full_return_minor or 0):
                    yield _REVERSED_ONCE, f"event {version} {problem}"
    if problem := _difference(row, bet):
        yield _EQUALS_EVENTS, problem


def _paid_twice(bet: Bet, event: BetEvent, paid_keys: set[tuple[str | None, str]]) -> str | None:
    match event:
        case CashoutCommitted() if (event.order_id, event.idempotency_key) in paid_keys:
            return f"pays key {event.idempotency_key} a second time"
        case CashoutCommitted() if bet.state is BetState.SETTLED:
            return "sells stake that was settled"
        case CashoutCommitted() if not 0 < event.stake_minor <= bet.remaining_minor:
            return f"sells {event.stake_minor} minor units when {bet.remaining_minor} remain"
        case BetSettled() if bet.revision is not None and event.revision <= bet.revision:
            return f"settles revision {event.revision} after revision {bet.revision}"
        case BetSettled() if event.payout_minor and bet.remaining_minor <= 0:
            return "pays a settlement on stake that was all cashed out"
    return None


def _wrong_reversal(
    after: Bet, event: CashoutReversed, paid: CashoutCommitted | None, full_return_minor: int
) -> str | None:
    if paid is None:
        return "reverses a cashout that was never paid, or is already reversed"
    if (event.stake_minor, event.amount_minor) != (paid.stake_minor, paid.amount_minor):
        return "reverses another stake or amount than its cashout had"
    due_minor = full_return_minor * after.remaining_minor // after.stake_minor
    if event.payout_minor != due_minor:
        return f"leaves a payout of {event.payout_minor} minor units, when {due_minor} is due"
    return None


def _difference(row: str, replayed: Bet | None) -> str | None:
    if replayed is None:
        return "it has no events"
    try:
        stored = _BET.validate_json(row)
    except ValidationError:
        return "its row is unreadable"
    if stored == replayed:
        return None
    names = [f.name for f in fields(Bet) if getattr(stored, f.name) != getattr(replayed, f.name)]
    return f"its row differs from its events in {', '.join(names)}"


REPLAY = Check("replay", _replay_all)
