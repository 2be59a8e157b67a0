"""Register a bet, cash it out in play, and repeat the command.

Usage: python cash_out.py [MARKET_ID SELECTION_ID]
With no arguments it publishes an in-play market of its own.
"""

import json
import os
import sys
import threading
import time
import uuid
from datetime import UTC, datetime

from confluent_kafka import Consumer, Producer, TopicPartition

KAFKA = {"bootstrap.servers": os.environ["CASHOUT_KAFKA_BOOTSTRAP"]}
PREFIX = os.environ.get("CASHOUT_TOPIC_PREFIX", "cashout")

producer = Producer(KAFKA | {"enable.idempotence": True})
answers = Consumer(KAFKA | {"group.id": "unused", "enable.auto.commit": False})


def listen():
    """Fix the positions before sending anything, so that no answer can slip past."""
    ends = []
    for topic in (f"{PREFIX}.quotes", f"{PREFIX}.results"):
        for number in answers.list_topics(topic, timeout=10).topics[topic].partitions:
            _, end = answers.get_watermark_offsets(TopicPartition(topic, number), timeout=10)
            ends.append(TopicPartition(topic, number, end))
    answers.assign(ends)


def ask(topic, request):
    """Send a request, and return its first answer that is not `pending`."""
    request = request | {"correlation_id": str(uuid.uuid4())}
    producer.produce(f"{PREFIX}.{topic}", json.dumps(request), key=request["bet_id"])
    print(">", request["type"])
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        record = answers.poll(1)
        if record is None or record.error():
            continue
        answer = json.loads(record.value())
        if answer["correlation_id"] == request["correlation_id"]:
            print("<", json.dumps({k: v for k, v in answer.items() if k != "offer_token"}))
            if answer.get("status") != "pending":
                return answer
    sys.exit("No answer. The outcome is unknown: send the same command again.")


def feed(market_id):
    """Stand in for a price feed: send the market again every second."""
    market = {"type": "market.updated", "market_id": market_id, "sequence": 1, "status": "open"}
    prices = [{"selection_id": "home", "odds": "1.20"}, {"selection_id": "away", "odds": "4.50"}]
    market |= {"delay_seconds": 2, "winners": 1, "selections": prices}
    while True:
        update = market | {"as_of": datetime.now(UTC).isoformat()}
        producer.produce(f"{PREFIX}.markets", json.dumps(update), key=market_id)
        time.sleep(1)


market_id, selection_id = sys.argv[1:] or (str(uuid.uuid4()), "home")
if not sys.argv[1:]:
    threading.Thread(target=feed, args=[market_id], daemon=True).start()
listen()

bet = {"bet_id": str(uuid.uuid4()), "account_id": "alice"}
leg = {"market_id": market_id, "selection_id": selection_id, "odds": "1.50"}
slip = {"currency": "EUR", "stake": "100.00", "legs": [leg]}
ask("commands", {"type": "bet.register", **bet, **slip})

for _ in range(10):
    offer = ask("quote-requests", {"type": "quote.request", **bet})
    if offer["type"] == "quote.offered":
        break
    time.sleep(1)
else:
    sys.exit(f"No offer: {offer.get('cause', offer['reason'])}")

# Make the key once, when the customer taps, and save it before sending.
tap = {"idempotency_key": str(uuid.uuid4()), "offer_token": offer["offer_token"]}
command = {"type": "cashout.commit", **bet, **tap}
result = ask("commands", command)
ask("commands", command)  # The same answer, with "replayed": true.
answers.close()
sys.exit(result["status"] != "committed")
