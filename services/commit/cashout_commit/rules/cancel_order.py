"""`order.cancel`: cancel a standing order. A step that is in its in-play delay may still fill."""

from cashout_commit.rules.place_order import OrderCommand
from cashout_commit.rules.replies import Reply
from cashout_commit.rules.state import BatchState
from cashout_contracts.orders import CancelOrder, OrderState
from cashout_domain.hashes import digest
from cashout_domain.orders import Order


class Cancel(OrderCommand[CancelOrder]):
    kind = "cancel"

    def input_hash(self) -> bytes:
        return digest([])

    def is_over_limit(self, batch: BatchState) -> bool:
        """An order that may still fill can always be cancelled."""
        return self.key() not in batch.bets[self.bet_id].live_orders and super().is_over_limit(
            batch
        )

    def decide(self, batch: BatchState) -> Reply:
        order = self._order(batch)
        if order is None:
            # Its placement may still be on the way, and must find it cancelled.
            cancelled = Order(self.bet_id, self.key(), OrderState.CANCELED, *self.origin)
            batch.change_order(cancelled, self.origin)
        elif order.state in (OrderState.WORKING, OrderState.PARTIALLY_FILLED):
            in_delay = order.is_in_delay(batch.bets[self.bet_id])
            state = OrderState.CANCEL_REQUESTED if in_delay else OrderState.CANCELED
            batch.change_order(order.move_to(state), self.origin)
        return self.reply("applied", order=self._summary(batch))
