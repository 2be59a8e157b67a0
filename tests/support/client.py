"""A sportsbook's side of the contract. It uses another Kafka library and none of our code.

Topics are named without their prefix: "commands", "events".
"""

import json
from dataclasses import dataclass
from decimal import Decimal

from confluent_kafka import ConsumerGroupTopicPartitions, Producer
from confluent_kafka.admin import AdminClient

from tests.support import messages
from tests.support.inbox import Inbox
from tests.support.waiting import TIMEOUT_SECONDS, eventually

_READ = ("quotes", "results", "events", "transfers", "dead-letters")
_TOPIC_OF_TYPE = {
    "market.updated": "markets",
    "source.heartbeat": "markets",
    "quote.request": "quote-requests",
}
_ANSWERED_ON = dict.fromkeys(("commands", "bulk", "controls"), "results") | {
    "quote-requests": "quotes"
}


@dataclass(frozen=True)
class Sent:
    topic: str
    partition: int
    offset: int
    correlation_id: str | None


class Client:
    def __init__(self, bootstrap, prefix, partitions):
        self.prefix = prefix
        config = {"bootstrap.servers": bootstrap, "log_level": 2, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(config)
        self._producer = Producer(
            config | {"enable.idempotence": True, "linger.ms": 2, "message.max.bytes": 4_000_000}
        )
        self._inbox = Inbox(bootstrap, {self.named(topic): partitions for topic in _READ})
        self._groups = {}

    def named(self, topic):
        return f"{self.prefix}.{topic}"

    def close(self):
        self._inbox.close()
        self._producer.close()

    # Sending

    def send(self, message, **options):
        """Send a dict, bytes or None. Options: `topic`, `key`, `partition` and `headers`.

        A dict goes to its type's topic under its id, and is given a correlation id if it has none.
        """
        return self.send_all([message], **options)[0]

    def send_all(self, batch, **options):
        """Send together. Records for one partition travel as one Kafka batch, and in order."""
        return self.send_each([(message, options) for message in batch])

    def send_each(self, messages_and_options):
        """Send together, each message with options of its own."""
        queued = [self._queue(message, **options) for message, options in messages_and_options]
        assert self._producer.flush(TIMEOUT_SECONDS) == 0, "Kafka did not take every record"
        # Another thread's flush may be the one that runs our delivery reports.
        eventually(lambda: all(reports for *_, reports in queued), "delivery reports", every=0.001)
        sent = []
        for topic, correlation_id, [(error, record)] in queued:
            assert error is None, error
            sent.append(Sent(topic, record.partition(), record.offset(), correlation_id))
        return sent

    def _queue(self, message, topic=None, **options):
        value, fields = message, {}
        if isinstance(message, dict):
            fields = {"correlation_id": messages.new_id("c"), **message}
            value = json.dumps(fields).encode()
            key = str(fields.get("bet_id") or fields.get("market_id"))
            options.setdefault("key", key.encode(errors="replace"))
        topic = topic or _TOPIC_OF_TYPE.get(fields.get("type"), "commands")
        reports = []
        self._producer.produce(
            self.named(topic), value, on_delivery=lambda *report: reports.append(report), **options
        )
        return topic, fields.get("correlation_id"), reports

    # Reading

    def records(self, topic, **fields):
        """The records so far whose bodies have these fields."""
        return [
            record
            for record in self._inbox.records(self.named(topic))
            if fields.items() <= record.body.items()
        ]

    def wait_for(self, topic, **fields):
        """The first record whose body has these fields."""
        what = f"{fields} on {topic}"
        return eventually(lambda: self.records(topic, **fields), what, every=0.005)[0]

    def answer(self, sent, **fields):
        """The first answer to a request, or the first with these fields."""
        topic = _ANSWERED_ON[sent.topic]
        return self.wait_for(topic, correlation_id=sent.correlation_id, **fields).body

    def final_answer(self, sent, *, timeout=TIMEOUT_SECONDS):
        """The first answer that is not `pending`."""

        def decided():
            answers = self.records("results", correlation_id=sent.correlation_id)
            return [answer.body for answer in answers if answer.body["status"] != "pending"]

        return eventually(decided, f"a final answer to {sent}", timeout=timeout, every=0.005)[0]

    def events(self, bet, through_version):
        """The first copy of each of a bet's events in order of arrival, once that version is in."""
        self.wait_for("events", bet_id=bet["bet_id"], bet_version=through_version)
        first_copies = {}
        for record in self.records("events", bet_id=bet["bet_id"]):
            first_copies.setdefault(record.body["event_id"], record.body)
        return list(first_copies.values())

    def wallet(self, bet, through_version):
        """What a consumer that applies each event once has paid for a bet."""
        return sum(Decimal(event["wallet_delta"]) for event in self.events(bet, through_version))

    def dead_letter(self, value, *, key=None):
        """The dead letter that holds exactly these bytes, and this key if one is given."""

        def matches():
            letters = self.records("dead-letters")
            return [each for each in letters if each.value == value and key in (None, each.key)]

        return eventually(matches, "a dead letter")[0]

    # Offsets

    def acknowledged(self, topic):
        """By partition, the offset that the engine will read next."""
        for group in [self._groups[topic]] if topic in self._groups else self._engine_groups():
            asked = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
            offsets = {
                position.partition: position.offset
                for position in asked[group].result().topic_partitions
                if position.topic == self.named(topic) and position.offset >= 0
            }
            if offsets:
                self._groups[topic] = group
                return offsets
        return {}

    def wait_acknowledged(self, sent):
        """Wait until the engine is done with a record: the only sign that a market is stored."""
        eventually(
            lambda: self.acknowledged(sent.topic).get(sent.partition, 0) > sent.offset,
            f"the acknowledgement of {sent}",
            every=0.01,
        )

    def shares(self, topic):
        """How many of a topic's partitions each replica that reads it holds just now."""
        groups = self.admin.describe_consumer_groups(self._engine_groups()).values()
        held = [
            [position.topic for position in member.assignment.topic_partitions]
            for group in groups
            for member in group.result().members
        ]
        return [count for topics in held if (count := topics.count(self.named(topic)))]

    def _engine_groups(self):
        groups = self.admin.list_consumer_groups().result().valid
        return [group.group_id for group in groups if group.group_id.startswith(self.prefix)]

    # Whole steps

    def ask(self, message, **options):
        """Send a request and return its first answer."""
        return self.answer(self.send(message, **options))

    def publish(self, *updates, **options):
        """Send market updates and wait until they are stored."""
        for sent in self.send_all(updates, **{"topic": "markets", **options}):
            self.wait_acknowledged(sent)

    def switch(self, scope, id_, *, enabled, **fields):
        """Set a control and wait until it is stored. `answer` takes what this returns."""
        control = messages.control(scope, id_, enabled, **fields)
        self.wait_acknowledged(sent := self.send(control, topic="controls", key=f"{scope}:{id_}"))
        return sent

    def set_policies(self, *policies):
        """Send policies in order, and wait until they are stored. `answer` takes the last."""
        for policy in policies:
            key = f"policy:{policy['scope']}:{policy['id']}"
            self.wait_acknowledged(sent := self.send(policy, topic="controls", key=key))
        return sent

    def open_market(self, odds="2.00", **fields):
        """Publish a new market and return its id."""
        update = messages.market(odds=odds, **fields)
        self.publish(update)
        return update["market_id"]

    def open_whole_market(self, *odds, **fields):
        update = messages.whole_market(None, *odds, **fields)
        self.publish(update)
        return update["market_id"]

    def place(self, *market_ids, **fields):
        """Register a new bet, on a new market if none is named, and return its message."""
        bet = messages.bet(*market_ids or [self.open_market()], **fields)
        answer = self.ask(bet)
        assert answer["status"] == "applied", answer
        return bet

    def quote(self, bet, **fields):
        return self.ask(messages.quote_request(bet, **fields))

    def offer(self, bet, **fields):
        """A quote that must be an offer."""
        answer = self.quote(bet, **fields)
        assert answer["type"] == "quote.offered", answer
        return answer

    def try_to_cash_out(self, bet, **fields):
        """The amount that is paid, or else the cause or the reason for none."""
        answer = self.quote(bet, **fields)
        if "offer_token" in answer:
            answer = self.final_answer(self.send(messages.cashout(answer)))
        if answer.get("status") == "committed":
            return answer["cashout"]["amount"]
        return answer.get("cause", answer["reason"])

    def cash_out(self, bet, **fields):
        """Get an offer and take it. Returns the answer, which must be `committed`."""
        answer = self.final_answer(self.send(messages.cashout(self.offer(bet, **fields))))
        assert answer["status"] == "committed", answer
        return answer
