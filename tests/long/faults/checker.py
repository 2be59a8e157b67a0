"""The judge. It knows the public contract, and imports nothing of the product.

A rule takes one bet's `History`, and yields a line for each thing that is wrong with it.
"""

from collections import Counter
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from tests.long.faults import order_rules, price_rules, reversal_rules, wallet_rules
from tests.long.faults.history import is_conflict, is_final, key_of, time_of
from tests.model.records import grouped

RULES = [*order_rules.RULES, *price_rules.RULES, *reversal_rules.RULES, *wallet_rules.RULES]

_ENDINGS = {
    "bet.registered": "applied",
    "bet.amended": "applied",
    "bet.settled": "applied",
    "bet.reopened": "applied",
    "cashout.committed": "committed",
    "cashout.rejected": "rejected",
    "cashout.reversed": "applied",
}


class Breach(NamedTuple):
    rule: str
    subject: str
    detail: str


def judge(history, rules=RULES):
    return [Breach(r.__name__, history.bet_id, detail) for r in rules for detail in r(history)]


def rule(function):
    RULES.append(function)
    return function


@rule
def every_command_has_a_final_answer(bet):
    for message in (sent.message for sent in bet.sent if sent.acknowledged and sent.message):
        answers = bet.answers.get(message["correlation_id"], ())
        if any(map(is_final, answers)):
            continue
        # A repeat of a waiting operation hears `pending`, and the end goes to the first asker.
        if not (any(a.get("replayed") for a in answers) and key_of(message) in bet.finals):
            yield f"{message['type']} {message['correlation_id']} got only {list(answers)}"


@rule
def every_answer_has_its_command(bet):
    for answer in bet.results:
        asked = bet.requests.get(answer.get("correlation_id"))
        if asked is None or (answer["status"] != "invalid" and key_of(asked) != key_of(answer)):
            yield f"nobody asked for {answer}"


@rule
def no_key_has_two_answers(bet):
    for key, answers in bet.finals.items():
        if _differ(answers):
            yield f"{key} was answered {answers}"
        elif sum(not answer["replayed"] for answer in answers) > 1:
            yield f"{key} was decided more than once"
    for asker, answers in grouped(filter(is_final, bet.results), _asker).items():
        if _differ(answers):
            yield f"{asker} was answered {answers}"


@rule
def a_key_stands_for_one_request(bet):
    for key, answers in bet.finals.items():
        if _differ([bet.requests[_asker(a)] for a in answers if _asker(a) in bet.requests]):
            yield f"different requests share the answer of {key}"
    for answer in filter(is_conflict, bet.results):
        asked, owner = bet.requests.get(_asker(answer)), bet.request_behind(key_of(answer))
        if not (asked and owner and _differ([asked, owner])):
            yield f"{_asker(answer)} was told {answer['reason']}, and conflicts with nothing"


@rule
def only_broken_records_are_dead_lettered(bet):
    for sent in bet.sent:
        if sent.acknowledged and sent.broken != sent.dead_lettered:
            yield f"{sent.message or 'a record'} has {'no' if sent.broken else 'a'} dead letter"
        for answer in bet.answers.get(_asker(sent.message), ()) if sent.message else ():
            if is_final(answer) and sent.broken != (answer.get("reason") == "invalid_message"):
                yield f"{sent.message} was answered {answer}"


@rule
def versions_have_no_gaps(bet):
    # Two different events of one version fail here too, as does an early first copy.
    versions = [event["bet_version"] for event in bet.events]
    if versions != list(range(1, len(versions) + 1)):
        yield f"versions arrived as {versions}"
    if len({event["event_id"] for event in bet.events}) < len(versions):
        yield "two events share an id"


@rule
def no_stake_is_paid_twice(bet):
    """Keeps the bet's books from what was sent, and holds each event to them."""
    registration = bet.request_behind(("registration", ""))
    if registration is None:
        if any(Decimal(event["wallet_delta"]) for event in bet.events):
            yield "money moved on a bet whose registration has no answer"
        return
    remaining = Decimal(registration["stake"])
    cashout_paid = settlement_paid = 0
    order, revision, paid_keys, reversible = {"outcome": "reopened"}, 0, set(), {}
    for event in bet.events:
        due, at = 0, f"version {event['bet_version']}"
        if event["type"] == "cashout.committed":
            due, sold = (Decimal(event["cashout"][name]) for name in ("amount", "cashout_stake"))
            if (
                order["outcome"] != "reopened"
                or not 0 < sold <= remaining
                or key_of(event) in paid_keys
            ):
                yield f"{at} pays for stake that was already paid for"
            paid_keys.add(key_of(event))
            remaining -= sold
            cashout_paid += due
            reversible[event["event_id"]] = (due, sold)
        elif event["type"] == "cashout.reversed":
            if event["cashout_id"] not in reversible:
                yield f"{at} reverses a cashout that was never paid, or is already reversed"
                return
            amount, sold = reversible.pop(event["cashout_id"])
            remaining += sold
            cashout_paid -= amount
            due = _payout(order, registration, remaining) - settlement_paid
            settlement_paid += due
            due -= amount
        elif event["type"] in ("bet.settled", "bet.reopened"):
            order = bet.request_behind(key_of(event))
            if order is None or event["revision"] <= revision:
                yield f"{at} applies revision {event['revision']} unanswered or out of turn"
                return
            revision = event["revision"]
            due = _payout(order, registration, remaining) - settlement_paid
            settlement_paid += due
        names = ("remaining_stake", "cashout_paid", "settlement_paid")
        shown = [Decimal(event["wallet_delta"]), *(Decimal(event["bet"][name]) for name in names)]
        if shown != (books := [due, remaining, cashout_paid, settlement_paid]):
            yield f"{at} shows {shown}, and the books {books}"


@rule
def a_cashout_pays_what_was_offered(bet):
    offers = {quote.get("offer_token"): quote for quote in bet.quotes}
    for event in (event for event in bet.events if event["type"] == "cashout.committed"):
        asked, paid = bet.request_behind(key_of(event)), event["cashout"]
        if asked is None:
            continue  # A step has rules of its own. `events_agree_with_answers` reports others.
        offer = offers.get(asked["offer_token"])
        if offer is None or offer["account_id"] != asked["account_id"]:
            yield f"{key_of(event)} was paid without an offer"
            continue
        gain = Decimal(paid["amount"]) - Decimal(offer["amount"])
        fair = {"quoted": gain == 0, "higher": gain >= 0, "any": True}[asked["accept"]]
        if not fair or paid["cashout_stake"] != offer["cashout_stake"]:
            yield f"{key_of(event)} paid {paid} on {offer['amount']} for {offer['cashout_stake']}"


@rule
def an_amendment_voids_earlier_prices(bet):
    offered_at = {quote.get("offer_token"): quote.get("bet_version") for quote in bet.quotes}
    revision, amended_at, delayed = 0, 0, False
    for event in bet.events:
        at, asked = f"version {event['bet_version']}", bet.request_behind(key_of(event))
        if event["type"] == "bet.amended":
            if asked is None or event["revision"] <= revision or _legs(event) != _legs(asked):
                yield f"{at} amends unanswered, out of turn, or to legs that were not sent"
            if delayed:
                yield f"{at} leaves a cashout in its delay"
            revision, amended_at = event["revision"], event["bet_version"]
        elif event["type"].startswith("cashout.") and "cashout_id" not in event:
            delayed = event["type"] == "cashout.pending"
            version = offered_at.get(asked["offer_token"]) if asked else None
            if "cashout" in event and version and version < amended_at:
                yield f"{at} pays an offer from before the amendment of version {amended_at}"


@rule
def events_agree_with_answers(bet):
    # Steps answer no command, and `order_answers_agree_with_events` judges orders.
    asked_for = [event for event in bet.events if "order_id" not in event]
    answered = {key for key in bet.finals if not key[0].startswith("order.")}
    endings = grouped((event for event in asked_for if event["type"] in _ENDINGS), key_of)
    delays = {key_of(event) for event in asked_for if event["type"] == "cashout.pending"}
    told = {key_of(answer) for answer in bet.results if "due_at" in answer}
    # A restore can lose `pending` before it is published. By the time of the repeat, it is over.
    restores = [loss for loss in bet.losses if loss.restored]
    untold = (e for e in asked_for if e["type"] == "cashout.pending" and key_of(e) not in told)
    if delays != told | {key_of(e) for e in untold if any(r.covers(e) for r in restores)}:
        yield f"events delay {delays}, and answers {told}"
    for key in endings.keys() | answered | delays:
        events = [_ending(_ENDINGS[event["type"]], event) for event in endings.get(key, ())]
        # A refusal changes the bet only if it ends a delay.
        answers = [
            _ending(answer["status"], answer)
            for answer in bet.finals.get(key, ())[:1]
            if answer["status"] != "rejected" or key in delays
        ]
        if events != answers or (key in delays and not events):
            yield f"{key} ended as {events} in events, and as {answers} in answers"


@rule
def events_agree_with_the_ledger(bet):
    if Counter(bet.moves) != Counter(bet.ledger):
        yield f"events move {bet.moves}, and the ledger {bet.ledger}"


@rule
def events_and_transfers_say_whose_they_are(bet):
    registration = bet.request_behind(("registration", ""))
    for message in [*bet.events, *bet.transfers] if registration else ():
        for name in ("groups", "metadata"):
            if message.get(name) != registration.get(name):
                yield f"{message['type']} {message['event_id']} has the {name} {message.get(name)}"


@rule
def every_event_reaches_the_webhook(bet):
    if bet.notified is not None:
        for event in bet.events:
            if event["event_id"] not in bet.notified:
                yield f"version {event['bet_version']} was never delivered"


@rule
def nothing_is_paid_through_a_halt(bet):
    """The workload's amendments keep a bet on its markets, and no leg gets a result."""
    markets = set()
    for asked in bet.requests.values():
        for leg in asked.get("legs", ()):
            markets |= {
                leg["market_id"],
                (leg["place"] if asked.get("each_way") else leg)["market_id"],
            }
    halts = [halt for market_id in markets for halt in bet.halts.get(market_id, ())]
    for event in bet.events if halts else ():
        if event["type"] == "cashout.committed":
            paid_at = time_of(event)
            for halt in (halt for halt in halts if halt.forbids(paid_at)):
                yield (
                    f"version {event['bet_version']} pays {paid_at - halt.acknowledged_at:.1f} s "
                    f"after Kafka acknowledged a halt of {halt.market_id} on {halt.topic}"
                )


EARLY_RULES = [no_key_has_two_answers, versions_have_no_gaps, nothing_is_paid_through_a_halt]
"""These hold at every moment, so they can judge a bet while the run goes on."""


def _asker(message):
    return message.get("correlation_id")


def _differ(messages):
    """Whether they differ in more than who asked and whether it was a repeat.

    A repeat shows an order as it is now, which `order_answers_agree_with_events` holds it to.
    """
    blank = {"correlation_id": None, "replayed": None, "order": None}
    return any(other | blank != messages[0] | blank for other in messages[1:])


def _legs(message):
    return [(e["market_id"], e["selection_id"], Decimal(e["odds"])) for e in message["legs"]]


def _ending(status, message):
    if status == "rejected":
        return (status, message.get("reason"), message.get("cause"))
    if message.get("type") == "cashout.reversed":
        return (status, None, Decimal(message["bet"]["settlement_paid"]))
    return (status, message.get("cashout"), Decimal(message.get("payout", 0)))


def _payout(order, registration, remaining):
    """The workload writes each stake with all of its currency's decimals."""
    if order["outcome"] in ("lost", "reopened"):
        return 0
    stake = Decimal(registration["stake"])
    full_return = order.get("full_return", 0 if registration.get("free_bet") else stake)
    minor_unit = Decimal(1).scaleb(stake.as_tuple().exponent)
    exact = Fraction(full_return) * Fraction(remaining) / Fraction(stake)
    return exact // Fraction(minor_unit) * minor_unit
