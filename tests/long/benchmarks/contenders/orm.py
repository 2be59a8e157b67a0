"""One cashout in one ORM transaction, with the engine's own rules and tables."""

import json
from dataclasses import fields
from datetime import UTC, datetime

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import DeclarativeBase

from cashout_commit.batch.messages import message_rows
from cashout_commit.batch.rows import history_rows
from cashout_commit.rules.commands import command_for
from cashout_commit.rules.decide import decide
from cashout_commit.rules.replies import Origin
from cashout_commit.rules.state import BatchState, Loaded
from cashout_commit.settings import Settings
from cashout_contracts.parsing import parse
from cashout_contracts.topics import Topic
from cashout_domain.bets import Bet
from cashout_domain.markets import UNTIL_LIFTED, Market, MarketSnapshot
from cashout_domain.operations import Operation
from cashout_runtime.tracing import new_traceparent
from cashout_store.schema import commit as commit_tables
from cashout_store.schema import controls as controls_tables
from cashout_store.schema import quote as quote_tables

SETTINGS = Settings.load()
ENGINE_OPTIONS = {
    # The rules hand over some JSON as text.
    "json_serializer": lambda value: value if isinstance(value, str) else json.dumps(value),
    "pool_size": 20,
}
_TERMS, _KEYRING = SETTINGS.terms(), SETTINGS.keyring()
_BET, _MARKET = TypeAdapter(Bet), TypeAdapter(Market)


class Base(DeclarativeBase):
    pass


class BetRow(Base):
    __table__ = commit_tables.bets


class OperationRow(Base):
    __table__ = commit_tables.operations


class EventRow(Base):
    __table__ = commit_tables.bet_events


class LedgerRow(Base):
    __table__ = commit_tables.ledger


class AttemptRow(Base):
    __table__ = commit_tables.attempts


class OutboxRow(Base):
    __table__ = commit_tables.outbox
    __mapper_args__ = {"exclude_properties": ["created_at"]}  # noqa: RUF012


class MarketRow(Base):
    __table__ = quote_tables.markets


class HoldRow(Base):
    __table__ = controls_tables.holds


def database_url(driver):
    url = SETTINGS.database_url.get_secret_value()
    return url.replace("postgresql://", f"postgresql+{driver}://")


def cash_out(session, body):
    """Returns the answer, which is in the outbox too."""
    message = parse(Topic.COMMANDS, body)
    command = command_for(message, Origin(message.correlation_id, new_traceparent()))
    row = session.get(BetRow, command.bet_id, with_for_update=True)
    before = _BET.validate_python(vars(row))
    stored = session.get(OperationRow, command.operation_id)
    snapshot = _snapshot(session, before)

    operations = {command.operation_id: _operation(stored)} if stored else {}
    batch = BatchState(Loaded({before.bet_id: before}, operations, {}, snapshot), _TERMS, _KEYRING)
    decide(batch, [command])

    if after := batch.decisions.bets.get(before.bet_id):
        changed = {f.name for f in fields(Bet) if getattr(after, f.name) != getattr(before, f.name)}
        for name, value in _BET.dump_python(after, mode="json", include=changed).items():
            setattr(row, name, value)
    (events, ledger), outbox = history_rows(batch.decisions), message_rows(batch.decisions.outputs)
    for model, new in (
        (OperationRow, batch.decisions.operations.values()),
        (AttemptRow, batch.decisions.attempts),
        (EventRow, events),
        (LedgerRow, ledger),
        (OutboxRow, outbox),
    ):
        for each in new:
            session.add(model(**{k: v for k, v in each._asdict().items() if v is not None}))
    return outbox[-1].value


def _snapshot(session, bet):
    """It reads its own clock, which saves it a query."""
    wanted = MarketRow.market_id.in_([leg.market_id for leg in bet.legs])
    rows = session.scalars(select(MarketRow).where(wanted))
    markets = {row.market_id: _MARKET.validate_python(vars(row)) for row in rows}
    now = datetime.now(UTC)
    off = session.execute(select(HoldRow.scope, HoldRow.id).where(HoldRow.off_until > now))
    return MarketSnapshot(now, markets, dict.fromkeys(map(tuple, off), UNTIL_LIFTED))


def _operation(row):
    values = {name: getattr(row, name) for name in Operation._fields}
    return Operation(**values | {"result": json.dumps(row.result)})
