"""Judging each cashout that a bet was paid.

The events say what the engine did, and when. What the bet was, and which commands the engine had to
have decided first, come from the commands as Kafka holds them.
"""

import math
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from tests.model.controls import Controls
from tests.model.markets import Markets
from tests.model.orders import check_not_stopped, check_step, wrong_cancels
from tests.model.prices import NoOfferError, check_no_halt, least_delay, limits
from tests.model.records import Record, seconds

_FROM_THE_SPORTSBOOK = ("bet.register", "bet.amend", "bet.settle")
_STEP_FIELDS = {"cashout_stake", "at_least", "at_most"}
_FLOAT_ERROR = Fraction(1, 10**6)  # Removing an overround is not exact.


class Command(NamedTuple):
    record: Record
    body: dict


class Model:
    def __init__(self, records):
        """`records` are those of `markets` and `controls`."""
        self.markets, self.controls = Markets(), Controls()
        for record in sorted(records, key=lambda record: record[:4]):
            (self.markets if record.topic == "markets" else self.controls).read(record)

    def judge(self, records, events):
        """Yield a line for each wrong payment. It takes a bet's valid commands and events."""
        commands = [Command(record, record.read()) for record in sorted(records)]
        yield from wrong_cancels(self, commands, events)
        for number, event in enumerate(events):
            if event["type"] == "cashout.committed":
                try:
                    _Payment(self, commands, events, number).check()
                except NoOfferError as error:
                    paid = event["cashout"]["amount"]
                    yield f"version {event['bet_version']} pays {paid}, but {error}"
            elif event["type"] == "cashout.reversed" and _lacks_approval(commands, event):
                paid = event["wallet_delta"]
                yield f"version {event['bet_version']} pays {paid}, but one operator asked for it"


def _lacks_approval(commands, event):
    """Whether a reversal paid the customer before Kafka had the word of a second operator."""
    asked = [
        body
        for record, body in commands
        if body.get("cashout_id") == event["cashout_id"]
        and record.at <= seconds(event["occurred_at"])
    ]
    if Fraction(event["wallet_delta"]) <= 0 or not all(b.get("needs_approval") for b in asked):
        return False
    return len({"".join(body.get("actor", "").lower().split()) for body in asked}) < 2


class _Payment:
    def __init__(self, model, commands, events, number):
        self._model, self._commands, self._all_events = model, commands, events
        self._event, self._earlier = events[number], events[:number]
        self._paid_at = seconds(self._event["occurred_at"])
        self._stake = self._event["cashout"]["cashout_stake"]
        self._is_step = "order_id" in self._event
        self._request = self._behind(self._event)
        last = next((e for e in reversed(self._earlier) if e["type"].startswith("cashout.")), {})
        self._pending = last if last.get("type") == "cashout.pending" else None
        self._due_at = seconds(last["due_at"]) if self._pending else None

    def check(self):
        if self._request is None:
            raise NoOfferError("no valid command asked for it")
        counted = [c for e in self._earlier if (c := self._behind(e))]
        counted += self._had_to_come_first(counted)
        bet = self._bet(counted)
        self._check_commands(counted)
        since = self._request.record.at
        if self._is_step:
            check_step(self._request.body, self._event)
            check_not_stopped(self._model, bet, since, self._paid_at)
            since = seconds((self._pending or self._event)["occurred_at"])
        check_no_halt(self._model, bet, since + 0.001, self._paid_at)
        found = limits(self._model, bet, self._stake, self._paid_at, self._paid_at, self._due_at)
        self._check_amount(found)
        if self._pending:
            started_at = seconds(self._pending["occurred_at"])
            if self._due_at + 0.001 < started_at + least_delay(self._model, bet, started_at):
                raise NoOfferError("its delay was too short")

    def _behind(self, event):
        asker = event["correlation_id"]
        return next((c for c in self._commands if c.body.get("correlation_id") == asker), None)

    def _had_to_come_first(self, counted):
        """The commands that the engine had not applied, though they were ahead of this payment."""
        own = self._request.record
        known = [c.record for c in counted if c.body["type"] in _FROM_THE_SPORTSBOOK]
        partitions = {record.partition for record in (own, *known) if record.topic == "commands"}

        def is_ahead(record):
            if record.topic != "commands" or record.partition not in partitions:
                return False
            if record.partition == own.partition and record < own:
                return True
            is_timer = self._is_step or self._pending
            at = record.acknowledged_at
            return is_timer and at < self._paid_at and not self._could_be_ready(counted, at)

        changes = (c for c in self._commands if c not in counted and self._changes_the_bet(c))
        return [command for command in changes if is_ahead(command.record)]

    def _changes_the_bet(self, command):
        body = command.body
        if body["type"] in ("bet.amend", "bet.settle"):  # Of two with one revision, one wins.
            applied = (self._behind(e) for e in self._all_events if "revision" in e)
            same = [c for c in applied if c and _revision(c) == _revision(command)]
            return not same or command in same
        if body["type"] == "cashout.reverse":
            if body.get("needs_approval") and command not in map(self._behind, self._all_events):
                return False  # It may wait for a second operator, and then it holds nothing.
            paid = [e["event_id"] for e in self._earlier if e["type"] == "cashout.committed"]
            undone = [e["cashout_id"] for e in self._earlier if e["type"] == "cashout.reversed"]
            return body["cashout_id"] in paid and body["cashout_id"] not in undone
        return body["type"] == "order.cancel"

    def _could_be_ready(self, counted, by):
        """Whether the delay could have been over, or the step met, by that time."""
        times = (seconds(event["occurred_at"]) for event in self._earlier)
        since = max([at for at in times if at < self._paid_at] + [self._due_at or 0])
        if since <= by:
            with suppress(NoOfferError):
                found = limits(
                    self._model, self._bet(counted), self._stake, since, by, self._due_at
                )
                return bool(self._pending) or self._met_a_step(found.value)
        return False

    def _met_a_step(self, value):
        """Steps that were met together are filled together, so any of the bet's may be the one."""
        steps = [step for c in self._commands for step in c.body.get("steps", ())]
        worth = value / Fraction(self._stake)
        return any(
            worth * Fraction(s["cashout_stake"]) >= Fraction(s.get("at_least", 0)) for s in steps
        )

    def _bet(self, counted):
        """The registration, with each field from the highest revision that gave it."""
        record, bet = next(c for c in counted if c.body["type"] == "bet.register")
        placed_at = min(seconds(bet.get("placed_at")) or math.inf, record.at)
        awaits_odds = any(leg["odds"] == "SP" for leg in bet["legs"])
        bet = bet | {
            "placed_at": placed_at,
            "odds_fixed_at": math.inf if awaits_odds else placed_at,
        }
        if any("free_bet" in name for name in bet.keys() - {"free_bet"}):
            raise NoOfferError("its registration had to be refused")
        for _, body in sorted((c for c in counted if c.body["type"] == "bet.amend"), key=_revision):
            bet |= {name: body[name] for name in ("legs", "eligible") if body.get(name) is not None}
        return bet

    def _check_commands(self, counted):
        settlements = sorted((c for c in counted if c.body["type"] == "bet.settle"), key=_revision)
        if settlements and settlements[-1].body["outcome"] != "reopened":
            raise NoOfferError("the bet was settled first")
        for record, body in (c for c in counted if c.body["type"] == "cashout.reverse"):
            covered = "bet", body["bet_id"]
            is_lifted = self._model.controls.was_lifted(covered, record.at, self._paid_at)
            if not (body.get("resume") or is_lifted):
                raise NoOfferError("a reversal held the bet")
        if self._is_step:
            self._check_order(counted)

    def _check_order(self, counted):
        placed, order = self._request
        registered = next(c.record for c in counted if c.body["type"] == "bet.register")
        if placed[2:4] == registered[2:4] and placed < registered:
            raise NoOfferError("the order came before its bet, and was refused")
        if any(step.keys() - _STEP_FIELDS for step in order["steps"]):
            raise NoOfferError("the order had to be refused")
        cancels = (c.body for c in counted if c.body["type"] == "order.cancel")
        if not self._pending and any(c["order_id"] == order["order_id"] for c in cancels):
            raise NoOfferError("the order was cancelled first")

    def _check_amount(self, found):
        text, most = self._event["cashout"]["amount"], found.value
        if not self._is_step and self._request.body.get("accept") != "any":
            most /= 1 - found.tolerance
        if Fraction(text) > most + _FLOAT_ERROR:
            raise NoOfferError(f"the most that it could be is {float(most):.4f}")
        paid_in_all = Fraction(self._event["bet"]["cashout_paid"])
        if found.max_amount is not None and paid_in_all > found.max_amount:
            raise NoOfferError(f"that makes {float(paid_in_all)}, above {float(found.max_amount)}")


def _revision(command):
    return command.body["type"], command.body.get("revision")
