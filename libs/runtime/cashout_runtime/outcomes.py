"""Metrics and log lines for the answers, payments and dead letters that a service produces."""

import logging
from collections import Counter as Tally
from collections.abc import Iterable

from prometheus_client import Counter

from cashout_contracts.base import Answer
from cashout_runtime.logs import log

_LABELS = ("type", "status", "reason", "cause", "replayed")
_ANSWERS = Counter("cashout_answers", "Answers given", _LABELS)
_DEAD_LETTERS = Counter("cashout_dead_letters", "Records that were invalid", ["topic"])
# A bet's currency is one of ISO 4217 or of the settings, so the labels are bounded.
_PAYMENTS = Counter("cashout_payments", "Payments to customers", ["currency", "kind"])
_PAID = Counter("cashout_paid", "Money paid to customers", ["currency", "kind"])
_TAKEN_BACK = Counter("cashout_taken_back", "Money taken back from them", ["currency", "kind"])


def report(answers: Iterable[Answer]) -> None:
    """Count the answers. Log refusals at info, and the rest (thousands a second) at debug."""
    tally: Tally[tuple[object, ...]] = Tally()
    verbose = log.is_enabled_for(logging.DEBUG)
    for answer in answers:
        fields = vars(answer)
        outcome = tuple(map(fields.get, _LABELS))
        tally[outcome] += 1
        if (refused := fields.get("reason")) or verbose:
            named = {label: value for label, value in zip(_LABELS, outcome, strict=True) if value}
            write = log.info if refused else log.debug
            write("answered", correlation_id=answer.correlation_id, bet_id=answer.bet_id, **named)
    for outcome, count in tally.items():
        _ANSWERS.labels(*(str(value or "").lower() for value in outcome)).inc(count)


def report_payment(kind: str, currency: str, delta_minor: int, exponent: int) -> None:
    """Count a ledger entry that has been committed. A negative one takes money back."""
    if delta_minor > 0:
        _PAYMENTS.labels(currency, kind).inc()
    counter = _PAID if delta_minor > 0 else _TAKEN_BACK
    counter.labels(currency, kind).inc(abs(delta_minor) / 10**exponent)


def start_dead_letter_counter(topic: str) -> None:
    """Start the count at zero. An alert on its increase would otherwise miss the first."""
    _DEAD_LETTERS.labels(topic)


def report_dead_letter(topic: str, field: str, detail: str) -> None:
    _DEAD_LETTERS.labels(topic).inc()
    log.warning("dead letter", topic=topic, field=field, detail=detail)
