"""The order in which Sportradar's waiting messages are read."""

from cashout_feed.uof.backlog import Backlog, Delivery
from tests.support.providers.uof import LIVE, PREMATCH, message, system


def test_a_live_message_passes_a_recovery_and_one_with_no_producer_does_not():
    recovery = [message("odds_change", product=PREMATCH, request_id=n) for n in range(5)]
    live, unknown = [message("bet_stop", product=LIVE), system("alive")], ["<", ""]
    backlog = Backlog()
    for xml in [*recovery, live[0], *unknown, live[1]]:
        backlog.add(Delivery("", xml.encode()))
    assert [each.body.decode() for each in iter(backlog.take, None)] == live + recovery + unknown
    assert backlog.size_bytes == 0
