"""Turns each entry of a bet's history into a line of text."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from cashout_contracts.bets import Outcome
from cashout_contracts.evidence import Evidence
from cashout_contracts.money import from_minor
from cashout_contracts.reasons import PRICED_REASONS
from cashout_domain.bets import Bet
from cashout_domain.events import (
    STORED_EVENT,
    BetAmended,
    BetPaidElsewhere,
    BetRegistered,
    BetSettled,
    CashoutCommitted,
    CashoutPending,
    CashoutRejected,
    CashoutReversed,
    OrderChanged,
)
from cashout_operator.explain.calculation import calculation
from cashout_operator.explain.history import HistoryEntry
from cashout_operator.terminal import counted

Row = Mapping[str, Any]


class Line(NamedTuple):
    label: str
    text: str
    key: str | None = None
    """The idempotency key that the line is about."""
    calculation: Sequence[str] = ()
    """How the amount was calculated, if the line decides a cashout."""


def heading(bet_id: str, bet: Bet | None) -> list[str]:
    if bet is None:
        return [f"Bet {bet_id} is not registered."]
    lines = [
        f"Bet {bet_id} of account {bet.account_id} is {bet.state} at version {bet.version}.",
        f"Stake {_money(bet, bet.stake_minor)}, of which {_money(bet, bet.cashed_minor)} is "
        f"cashed out. Paid {_money(bet, bet.cashout_paid_minor)} by cashouts and "
        f"{_money(bet, bet.settlement_paid_minor)} by settlement.",
    ]
    if bet.paid_elsewhere_minor:
        lines.append(
            f"Another system's settlements came to {_money(bet, bet.paid_elsewhere_minor)}."
        )
    if bet.cashed_twice_minor:
        lines.append(f"Both systems cashed out {_money(bet, bet.cashed_twice_minor)} of its stake.")
    return lines


def describe(entry: HistoryEntry, bet: Bet | None) -> Line:
    return _DESCRIBERS[entry.source](entry.row, bet)


def _event(row: Row, bet: Bet | None) -> Line:
    label = f"event {row['version']}"
    try:
        event = STORED_EVENT.validate_python(row["fact"])
    except ValueError:
        return Line(label, "is unreadable; run `cashout audit`")
    match event:
        case BetRegistered(new):
            legs = counted(len(new.legs), "leg")
            return Line(label, f"registered: {_money(new, new.stake_minor)} on {legs}")
        case BetAmended(revision, new_legs, eligible):
            flag = {None: "", True: ", eligible", False: ", not eligible"}[eligible]
            legs = counted(len(new_legs), "leg")
            if more_minor := event.more_cashed_minor:
                flag += f", {_money(bet, more_minor)} more of its stake cashed out elsewhere"
            return Line(label, f"amended by revision {revision}: {legs}{flag}")
        case OrderChanged(order):
            filled = f"{len(order.fills_minor)} of {counted(len(order.steps), 'step')} filled"
            if stops := [_money(bet, s.at_most_minor) for s in order.steps if s.at_most_minor]:
                filled += f" (stop-loss at {', '.join(stops)})"
            why = "".join(f": {code}" for code in (order.reason, order.cause) if code)
            text = f"order {order.order_id} is {order.state}, with {filled}{why}"
            return Line(label, text, order.order_id)
        case CashoutPending(pending, due_at):
            key, stake = pending.request.idempotency_key, _money(bet, pending.request.stake_minor)
            text = f"cashout {key} of {stake} began its in-play delay, until {due_at:%H:%M:%S}"
            if pending.extra_delay_seconds:
                text += f", with {pending.extra_delay_seconds:g} s added by a policy"
            return Line(label, text, key)
        case CashoutCommitted(key, stake_minor, amount_minor):
            stake, amount = _money(bet, stake_minor), _money(bet, amount_minor)
            text = f"cashout {key} committed: {amount} for {stake} of stake"
            return Line(label, text, key, _calculation(event.evidence))
        case CashoutRejected(key, reason, cause):
            text = f"cashout {key} ended its delay unpaid: {reason}{f' ({cause})' if cause else ''}"
            return Line(label, text, key, _calculation(event.evidence, reason))
        case CashoutReversed():
            return Line(label, _reversal(event, bet), event.idempotency_key)
        case BetSettled(revision, outcome, payout_minor):
            text = (
                f"settled as {outcome} by revision {revision}: payout {_money(bet, payout_minor)}"
            )
            text = f"reopened by revision {revision}" if outcome is Outcome.REOPENED else text
            return Line(label, f"{text}, paid elsewhere" if event.paid_elsewhere else text)
        case BetPaidElsewhere(revision, payout_minor):
            payout = _money(bet, payout_minor)
            return Line(label, f"revision {revision} came late: payout {payout}, paid elsewhere")
    return Line(label, row["fact"]["type"].replace("_", " "))


def _reversal(event: CashoutReversed, bet: Bet | None) -> str:
    amount, stake = _money(bet, event.amount_minor), _money(bet, event.stake_minor)
    actor, note = event.actor and f" by {event.actor}", event.note and f" ({event.note})"
    if event.approved_by:
        actor = f"{actor or ''} and {event.approved_by}"
    payout = event.payout_minor and f"; the payout is now {_money(bet, event.payout_minor)}"
    return (
        f"cashout {event.idempotency_key} reversed{actor or ''}{note or ''}: "
        f"{amount} taken back for {stake} of stake{payout or ''}"
    )


def _calculation(evidence: object, reason: str | None = None) -> list[str]:
    if reason and reason not in PRICED_REASONS:
        return []
    if evidence is None:
        return ["no evidence: it was decided by a release that stored none"]
    try:
        return list(calculation(Evidence.model_validate(evidence)))
    except (ValueError, ArithmeticError):
        return ["its evidence is unreadable; run `cashout audit`"]


def _offer(row: Row, _: Bet | None) -> Line:
    if "amount" not in row:
        why = f" ({row['cause']})" if "cause" in row else ""
        return Line("no offer", f"{row['reason']}{why}")
    amount, stake = (f"{row[name]} {row['currency']}" for name in ("amount", "cashout_stake"))
    until = datetime.fromisoformat(row["expires_at"])
    return Line("offer", f"{amount} for {stake} of stake, until {until:%H:%M:%S}")


def _stop(row: Row, _: Bet | None) -> Line:
    actor, note = row["actor"] and f" by {row['actor']}", row["note"] and f" ({row['note']})"
    what = f"{row['scope']} {row['id']}{actor or ''}{note or ''}"
    return Line("stop", f"on {what} cancels orders, and refuses new ones")


def _ledger(row: Row, _: Bet | None) -> Line:
    amount = f"{from_minor(row['amount_minor'], row['exponent']):f} {row['currency']}"
    kind, _colon, key = row["source"].partition(":")
    text = f"{amount} from {row['debit']} to {row['credit']}"
    return Line("ledger", text, key if kind == "cashout" else None)


def _parked(row: Row, _: Bet | None) -> Line:
    still = ", and still waits for it" if row["status"] == "pending" else ""
    return _command_line(row, "parked", f"came before its bet{still}")


def _refusal(row: Row, _: Bet | None) -> Line:
    answer = row["result"]
    details = [answer[name] for name in ("cause", "field", "detail") if name in answer]
    if "current_amount" in answer:
        details.append(f"then worth {answer['current_amount']}")
    why = f" ({' '.join(details)})" if details else ""
    line = _command_line(row, "refused", f"answered {row['status']}: {answer.get('reason')}{why}")
    # A cashout that was rejected after its delay has its evidence in an event instead.
    if row["kind"] == "cashout" and row["created_at"] == row["decided_at"]:
        return line._replace(calculation=_calculation(row["evidence"], answer.get("reason")))
    return line


def _attempt(row: Row, bet: Bet | None) -> Line:
    answer = row["status"] + (f": {row['reason']}" if row["reason"] else "")
    if row["replayed"]:
        return _command_line(row, "repeat", f"came again, and got the stored answer, {answer}")
    other_account = row["account_id"] not in (None, bet and bet.account_id)
    sender = f"from account {row['account_id']} " if other_account else ""
    return _command_line(row, "refused", f"{sender}answered {answer}")


def _webhook(row: Row, _: Bet | None) -> Line:
    state, tries = row["state"].replace("_", " "), counted(row["tries"], "try", "tries")
    text = f"event {row['version']} {state} after {tries}"
    if row["last_error"]:
        text += f": {row['last_error']} (event id {row['event_id']})"
    return Line("webhook", text)


def _transfer(row: Row, _: Bet | None) -> Line:
    notes = "".join(f": {row[name]}" for name in ("last_error", "difference") if row[name])
    tries = counted(row["tries"], "try", "tries")
    return Line("wallet", f"event {row['bet_version']} is {row['state']} after {tries}{notes}")


def _outbox(row: Row, _: Bet | None) -> Line:
    state = "was refused by Kafka" if row["refused"] else "is not yet confirmed by Kafka"
    is_bundle = row["topic"] == "bundle"
    what = "a bundle with its messages" if is_bundle else f"{row['type']} for {row['topic']}"
    return Line("unsent", f"{what} {state} (outbox row {row['id']})")


def _command_line(row: Row, label: str, text: str) -> Line:
    kind, key = row["kind"], row["key"]
    nouns = {"register": "registration", "settle": "settlement", "reverse": "reversal of"}
    command = nouns.get(kind, kind or "command")
    subject = " ".join(filter(None, [command, key and kind == "settle" and "revision", key]))
    return Line(label, f"{subject} {text}", key if kind in ("cashout", "place", "cancel") else None)


def _money(bet: Bet | None, minor: int) -> str:
    return f"{bet.money(minor):f} {bet.currency}" if bet else f"{minor} minor units"


_DESCRIBERS = {
    "event": _event,
    "stop": _stop,
    "ledger": _ledger,
    "parked": _parked,
    "refusal": _refusal,
    "offer": _offer,
    "attempt": _attempt,
    "webhook": _webhook,
    "transfer": _transfer,
    "outbox": _outbox,
}
