"""The lines that `cashout reverse` prints: the list before it asks, and the outcome after."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from cashout_contracts.bets import BetResult
from cashout_contracts.console import PaidCashout, ReversalStatus
from cashout_contracts.reasons import Reason
from cashout_contracts.times import EARLIEST, LATEST
from cashout_operator.terminal import counted
from cashout_reversals.preview import totals_of
from cashout_reversals.search import Search

_LABELS = {
    ReversalStatus.REVERSIBLE: "To reverse",
    ReversalStatus.APPROVABLE: "To approve",
    ReversalStatus.NEEDS_APPROVAL: "Needs a second operator",
    ReversalStatus.AWAITS_APPROVAL: "Waits for a second operator",
    ReversalStatus.OWN_ACCOUNT: "Refused (own_account)",
    ReversalStatus.RETURN_UNKNOWN: "Refused (return_unknown)",
    ReversalStatus.REVERSED: "Already reversed",
}
_HEADINGS = ("Paid at", "Bet", "Account", "Key", "Stake", "Paid", "Wallet", "Currency", "Status")
_FIGURES = ("Stake", "Paid", "Wallet")
_MAX_PADDING = 40
"""One very long id must not widen every line."""


def subject(search: Search) -> str:
    """Such as "market 'final' from 2026-12-25 12:00:00+00:00"."""
    start = f" from {search.start}" if search.start != EARLIEST else ""
    end = f" before {search.end}" if search.end != LATEST else ""
    return f"{search.scope} '{search.id}'{start}{end}"


def table_lines(cashouts: Sequence[PaidCashout]) -> Iterator[str]:
    rows = [_HEADINGS, *map(_cells, cashouts)]
    widths = [min(max(map(len, column)), _MAX_PADDING) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(_HEADINGS, row, widths, strict=True)
        yield "  ".join(
            cell.rjust(width) if heading in _FIGURES else cell.ljust(width)
            for heading, cell, width in cells
        ).rstrip()


def total_lines(cashouts: Sequence[PaidCashout], label: str | None = None) -> Iterator[str]:
    for total in totals_of(cashouts):
        currency, count = total.currency, counted(total.cashouts, "cashout")
        line = f"{label or _LABELS[total.status]}: {count} that paid {total.amount:,f} {currency}"
        if total.status not in (ReversalStatus.OWN_ACCOUNT, ReversalStatus.RETURN_UNKNOWN):
            line += (
                f"; {total.taken_back:,f} {currency} taken back"
                f" and {total.paid_out:,f} {currency} paid out"
            )
        yield f"{line}."
    if refused := sum(each.reversal_transfer == "refused" for each in cashouts):
        yield f"The wallet refused {counted(refused, 'reversal')}, so that money has not moved."


def outcome_lines(
    cashouts: Sequence[PaidCashout], answers: Mapping[str, BetResult]
) -> Iterator[str]:
    """Say what became of the cashouts, which must have been read again since the answers came."""
    done, waiting, unanswered = [], [], 0
    for cashout in cashouts:
        answer = answers.get(cashout.cashout_id)
        if cashout.status is ReversalStatus.REVERSED or (answer and answer.status == "applied"):
            done.append(cashout.model_copy(update={"status": ReversalStatus.REVERSED}))
        elif cashout.status is ReversalStatus.AWAITS_APPROVAL or (
            answer and answer.reason == Reason.APPROVAL_NEEDED
        ):
            waiting.append(cashout.model_copy(update={"status": ReversalStatus.AWAITS_APPROVAL}))
        elif answer or cashout.wallet_delta is None:
            reason = (answer and answer.reason) or cashout.status
            yield f"Refused ({reason}): cashout {cashout.key} of bet {cashout.bet_id}."
        else:
            unanswered += 1
    yield from total_lines(done, "Reversed")
    yield from total_lines(waiting)
    if done:
        yield "Cashout is off for each of the reversed bets, until you lift its hold."
    if waiting:
        yield "A second operator approves with the same command and their own --actor."
    if unanswered:
        yield f"Not known to be reversed: {counted(unanswered, 'cashout')}."


def _cells(cashout: PaidCashout) -> tuple[str, ...]:
    status = _LABELS[cashout.status]
    if asked := cashout.reversal or cashout.reversal_request:
        actors = " and ".join(filter(None, [asked.actor or "the sportsbook", asked.approved_by]))
        status += f" by {actors}" if cashout.reversal else f", asked by {actors}"
        status += f" ({asked.note})" if asked.note else ""
    if cashout.reversal_transfer == "refused":
        status += ". The wallet refused it, so the money has not moved"
    return (
        _time(cashout.paid_at),
        cashout.bet_id,
        cashout.account_id,
        f"step {cashout.key}" if cashout.order_id else cashout.key,
        f"{cashout.cashout_stake:f}",
        f"{cashout.amount:f}",
        "" if cashout.wallet_delta is None else f"{cashout.wallet_delta:+f}",
        cashout.currency,
        status,
    )


def _time(at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%M:%S}Z"
