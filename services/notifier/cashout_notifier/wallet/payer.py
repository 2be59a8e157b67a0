"""Tries a wallet transfer once. A transfer is retried until the wallet applies or refuses it."""

from opentelemetry.trace import SpanKind

from cashout_connection.backoff import backoff_seconds
from cashout_notifier.common.jobs import JobResult
from cashout_notifier.wallet.client import TransferStatus, WalletClient, WalletResponse
from cashout_notifier.wallet.transfers import Transfer
from cashout_runtime.logs import log
from cashout_runtime.tracing import Spans

MAX_CALLS_PER_TRY = 2
"""A lookup, and then a send."""

_FIRST_RETRY_SECONDS = 0.25
_MAX_RETRY_SECONDS = 30


async def pay(wallet: WalletClient, transfer: Transfer) -> JobResult:
    status, error = await _look_up_or_send(wallet, transfer)
    if status is TransferStatus.APPLIED:
        return JobResult(transfer.event_id, "confirmed")
    if status is TransferStatus.REFUSED:
        log.error("transfer refused", event_id=transfer.event_id, bet_id=transfer.bet_id)
        return JobResult(transfer.event_id, "refused")
    state = "pending" if status is TransferStatus.PENDING else "unknown"
    log.info("transfer not confirmed", event_id=transfer.event_id, state=state, error=error)
    retry_seconds = backoff_seconds(transfer.tries + 1, _FIRST_RETRY_SECONDS, _MAX_RETRY_SECONDS)
    return JobResult(transfer.event_id, state, error, retry_seconds)


async def _look_up_or_send(wallet: WalletClient, transfer: Transfer) -> WalletResponse:
    """Send a new transfer. On a retry, look it up first, and resend only if it is missing."""
    with Spans("transfer", SpanKind.CLIENT) as spans:
        traceparent = spans.start(transfer.traceparent, event_id=transfer.event_id)
        if transfer.state != "new":
            response = await wallet.look_up(transfer.event_id, traceparent)
            if response.status is not TransferStatus.NOT_FOUND:
                return response
        return await wallet.send(transfer, traceparent)
