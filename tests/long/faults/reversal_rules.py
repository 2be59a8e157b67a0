"""The checker's rules for a reversal by market."""

from decimal import Decimal

from tests.long.faults.history import key_of

WRONG_PRICE = "wrong-price"
"""The start of the id of each market whose cashouts the campaign reverses."""


def a_reversal_by_market_takes_all_of_its_cashouts_and_no_other(bet):
    legs = (bet.request_behind(("registration", "")) or {}).get("legs", ())
    if any(leg["market_id"].startswith(WRONG_PRICE) for leg in legs):
        paid = {event["event_id"] for event in bet.events if "cashout" in event}
        for cashout_id in paid - {event.get("cashout_id") for event in bet.events}:
            yield f"{cashout_id} was not reversed"
    elif any(request.get("needs_approval") for request in bet.requests.values()):
        yield "its cashout was not on the market"


def a_payout_is_reversed_by_two_operators(bet):
    for event in (event for event in bet.events if event["type"] == "cashout.reversed"):
        asked = [request for request in bet.requests.values() if key_of(request) == key_of(event)]
        needs_two = Decimal(event["wallet_delta"]) > 0 and all("needs_approval" in r for r in asked)
        if needs_two and len({request["actor"].strip().lower() for request in asked}) < 2:
            yield f"version {event['bet_version']} pays out on one operator's word"


RULES = [
    a_reversal_by_market_takes_all_of_its_cashouts_and_no_other,
    a_payout_is_reversed_by_two_operators,
]
