"""Checks that transfers agree with the ledger, and with what the wallet reports."""

import asyncio
from collections.abc import AsyncIterator

from sqlalchemy import text

from cashout_contracts.errors import CashoutError
from cashout_notifier.common.settings import WalletSettings
from cashout_notifier.wallet.client import TransferStatus, WalletClient, describe_difference
from cashout_operator.audit.model import TO_CUSTOMER, AuditContext, Breach, Check, sql_rule
from cashout_operator.snapshot import stream

_CONCURRENT_CALLS = 32
_RULE = "wallet_agrees"
_HAS_NO_START = text("""
    SELECT EXISTS (SELECT FROM ledger)
        AND NOT EXISTS (SELECT FROM wallet_start WHERE pay_from < 'infinity')
""")

TRANSFERS = sql_rule(
    "transfer_matches_ledger",
    f"""
    SELECT transfers.bet_id, format('transfer %s has no ledger entry like it', event_id)
    FROM transfers LEFT JOIN ledger USING (event_id)
    WHERE (transfers.account_id, transfers.currency, amount * power(CAST(10 AS numeric), exponent))
        IS DISTINCT FROM (ledger.account_id, ledger.currency, {TO_CUSTOMER})
    """,
    """
    SELECT bet_id, format('entry %s has no transfer', source) FROM awaiting_transfer_view
    WHERE posted_at < now() - CAST(:grace AS interval)
    """,
)

UNPAID = sql_rule(
    "transfers_are_paid",
    """
    SELECT bet_id, format('transfer %s is %s', event_id, state) FROM transfers
    WHERE state = 'refused'
        OR (state <> 'confirmed' AND created_at < now() - CAST(:grace AS interval))
    """,
)


async def _ask_the_wallet(context: AuditContext) -> AsyncIterator[Breach]:
    settings = WalletSettings.load()
    if not settings.wallet_url:
        return
    if await context.connection.scalar(_HAS_NO_START):
        yield Breach(_RULE, "the ledger", "it has entries, and nobody has said where paying starts")
    wallet = WalletClient(settings)
    page: list[tuple[str, str, str]] = []
    query = "SELECT event_id, bet_id, state FROM transfers WHERE ended_at IS NOT NULL"
    try:
        async for event_id, bet_id, state in stream(context.connection, query):
            page.append((event_id, bet_id, state))
            if len(page) == _CONCURRENT_CALLS:
                for breach in await _compare(wallet, page):
                    yield breach
                page = []
        for breach in await _compare(wallet, page):
            yield breach
    finally:
        await wallet.close()


async def _compare(wallet: WalletClient, page: list[tuple[str, str, str]]) -> list[Breach]:
    statuses = await asyncio.gather(*(_ask(wallet, event_id) for event_id, _, _ in page))
    return [
        Breach(_RULE, f"bet {bet_id}", f"transfer {event_id}: {found}")
        for (event_id, bet_id, state), status in zip(page, statuses, strict=True)
        if (found := describe_difference(state, status))
    ]


async def _ask(wallet: WalletClient, event_id: str) -> TransferStatus:
    """Ask up to three times. With no answer the audit cannot be finished, so that is an error."""
    for _ in range(3):
        status, error = await wallet.look_up(event_id)
        if status is not TransferStatus.UNKNOWN:
            return status
    raise CashoutError(f"the wallet gives no answer about transfer {event_id}: {error}")


WALLET = Check("the wallet", _ask_the_wallet)
