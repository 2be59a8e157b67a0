"""A cashout held in its in-play delay."""

from tests.support import messages
from tests.support.checks import expect
from tests.support.waiting import until_past


class PendingCashout:
    """A new single, quoted at 19.00 and tapped. Its market is silent until the test speaks."""

    def __init__(self, client, market_id=None, *, delay_seconds=0.2, feed=None, **terms):
        self._client = client
        self._delay_seconds = delay_seconds
        self.market_id = market_id or messages.new_id("market")
        self.bet = client.place(self.market_id)
        client.publish(self.update(**feed or {}))
        self.offer = client.offer(self.bet)
        self.command = messages.cashout(self.offer, **terms)
        self.sent = client.send(self.command)
        self.due_at = expect(client.answer(self.sent), status="pending")["due_at"]

    def update(self, **fields):
        """The market's next update, not yet sent."""
        return messages.market(self.market_id, delay_seconds=self._delay_seconds, **fields)

    def finish(self, **fields):
        """Publish the market once the delay is over, and return the final answer."""
        until_past(self.due_at)
        self._client.send(self.update(**fields))
        return self._client.final_answer(self.sent)
