"""Runs every check on one snapshot."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count

from rich.console import Console
from rich.progress import Progress
from sqlalchemy import text

from cashout_operator.audit import evidence, ledger, operations, orders, replay, wallet
from cashout_operator.audit.model import AuditContext, Breach
from cashout_operator.snapshot import snapshot
from cashout_runtime.settings import StoreSettings

CHECKS = (
    replay.REPLAY,
    evidence.REJECTIONS,
    ledger.ENTRIES,
    ledger.EVENT_IDS,
    ledger.BALANCES,
    ledger.TOTALS,
    operations.APPLIED_ONCE,
    operations.ORPHANS,
    operations.PENDING,
    operations.OVERDUE,
    orders.ORDERS,
    orders.FILLS,
    wallet.TRANSFERS,
    wallet.UNPAID,
    wallet.WALLET,
)

_COUNTS = text(f"""
    SELECT now(), (SELECT count(*) FROM bets), (SELECT count(*) FROM bet_events),
        (SELECT count(*) FROM ledger), ({operations.PARKED}), ({evidence.WITHOUT_EVIDENCE})
""")
_BETS_PER_PROGRESS_UPDATE = 1000


@dataclass
class Report:
    as_of: datetime
    bets: int
    events: int
    entries: int
    parked: int
    without_evidence: int
    breaches: Counter[str] = field(default_factory=Counter)
    """The number of breaches, by rule."""
    examples: list[Breach] = field(default_factory=list)


async def run_audit(settings: StoreSettings, grace: timedelta, examples_per_rule: int) -> Report:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        checks = progress.add_task("Counting", total=len(CHECKS))
        async with snapshot(settings) as connection:
            report = Report(*(await connection.execute(_COUNTS)).one())
            bets, replayed = progress.add_task("Bets", total=report.bets), count(1)

            def advance() -> None:
                if (done := next(replayed)) % _BETS_PER_PROGRESS_UPDATE == 0 or done == report.bets:
                    progress.update(bets, completed=done)

            for check in CHECKS:
                progress.update(checks, description=f"Checking {check.name}")
                async for breach in check.find(AuditContext(connection, grace, advance)):
                    report.breaches[breach.rule] += 1
                    if report.breaches[breach.rule] <= examples_per_rule:
                        report.examples.append(breach)
                progress.advance(checks)
    return report
