from types import SimpleNamespace

import pytest

from cashout_connection.settings import KafkaSettings
from cashout_contracts.topics import Topic
from cashout_operator.redrive.letters import Letter

SETTINGS = KafkaSettings(kafka_bootstrap="127.0.0.1:9092")
SETTLEMENT = b'{"type": "bet.settle", "bet_id": "b1", "revision": 1, "outcome": "lost"}'


def letter_from(topic):
    headers = [("ce_id", b"l1"), ("dead_letter_topic", SETTINGS.topic(topic).encode())]
    return Letter(SimpleNamespace(key=b"b1", value=SETTLEMENT, headers=headers))


@pytest.mark.parametrize("topic", [Topic.COMMANDS, Topic.BULK])
def test_a_command_goes_back_to_the_topic_that_it_came_from(topic):
    assert letter_from(topic).reason_not_to_send(SETTINGS) is None
    assert letter_from(topic).outgoing(SETTINGS).topic is topic


@pytest.mark.parametrize("topic", [Topic.MARKETS, Topic.CONTROLS, Topic.EVENTS])
def test_a_letter_from_any_other_topic_is_left(topic):
    assert letter_from(topic).reason_not_to_send(SETTINGS)
