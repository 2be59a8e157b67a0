"""A cashout held in its in-play delay."""

from tests.support import messages
from tests.support.checks import expect
from tests.support.waiting import until_past


class PendingCashout:
    """A cashout of a new single, quoted at 19.00. It stays pending until `finish`.

    Only an update whose `as_of` is after the due time ends the delay, so how long a test takes
    over its steps does not matter. `sending` has the options that its market is sent with.
    """

    def __init__(
        self, client, market_id=None, *, delay_seconds=0.2, feed=None, sending=None, **terms
    ):
        self._client = client
        self._delay_seconds = delay_seconds
        self._sending = sending or {}
        self.market_id = market_id or messages.new_id("market")
        self.bet = client.place(self.market_id)
        opening = self.update(**feed or {})
        self.opened_at = opening["as_of"]
        client.publish(opening, **self._sending)
        self.offer = client.offer(self.bet)
        self.command = messages.cashout(self.offer, **terms)
        self.sent = client.send(self.command)
        self.due_at = expect(client.answer(self.sent), status="pending")["due_at"]

    def update(self, **fields):
        """The market's next update, not yet sent."""
        return messages.market(self.market_id, delay_seconds=self._delay_seconds, **fields)

    def update_in_delay(self, **fields):
        """The same, but dated before the due time, so that it cannot end the delay."""
        return self.update(as_of=self.opened_at, **fields)

    def finish(self, **fields):
        """Publish the market once the delay is over, and return the final answer."""
        until_past(self.due_at)
        self._client.send(self.update(**fields), **self._sending)
        return self._client.final_answer(self.sent)
