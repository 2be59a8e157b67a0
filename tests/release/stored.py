"""One of everything that a release can store, made by the release's own services."""

from itertools import repeat

from tests.support import messages
from tests.support.checks import expect
from tests.support.in_play import PendingCashout
from tests.support.messages import (
    amendment,
    cancellation,
    cashout,
    leg,
    order,
    settlement,
    timestamp,
)
from tests.support.releases import FIRST_RELEASE
from tests.support.topics import limit_events_to
from tests.support.waiting import eventually

ACCOUNT = "customer"
_OTHER = {"account_id": "repriced"}
"""For the bets whose offers today are not the release's."""


class Stored:
    """Fills a deployment, and leaves only quote and the gateway running.

    Every bet is 10.00 EUR. A single fetches 19.00, or 1.90 for each 1.00 of its stake.
    """

    def __init__(self, deployment, release):
        self._deployment = deployment
        self._client = deployment.client
        self.commands = []
        """Every command that was stored under a key."""

        deployment.start(
            release, "quote", "commit", "gateway", "notifier", webhook_retry_seconds="0.1"
        )
        self._market_id = self._client.open_market()
        self._store_failed_notifications()
        deployment.stop("notifier")
        deployment.start(release, "notifier")
        self._store_cashouts()
        self._store_settlements()
        self._store_orders()
        self._store_controls()
        if release.name == FIRST_RELEASE:
            self._store_misread_commands()
        else:
            self._store_whole_book()
            self._store_markets_and_policies()
            self._store_what_is_now_refused()
        self._store_unfinished_notifications()
        self._store_unsent_events()
        self.replays = self.replay()
        deployment.stop("commit", "notifier")
        limit_events_to(self._client, 1_000_000)
        self.unread_settlement = self._client.send(settlement(self.unsent, "won", "40.00"))

    def replay(self):
        """Send every command again, and return the answers without their correlation ids."""
        answers = map(self._client.answer, self._client.send_all(self.commands))
        return [{k: v for k, v in answer.items() if k != "correlation_id"} for answer in answers]

    def _ask(self, command, status, **fields):
        self._answer = expect(self._client.ask(command), status=status, **fields)
        self.commands.append(command)
        return command

    def _place(self, *market_ids, **fields):
        bet = messages.bet(*market_ids or [self._market_id], **{"account_id": ACCOUNT, **fields})
        return self._ask(bet, "applied")

    def _cash_out(self, bet, stake, **terms):
        self._ask(cashout(self._client.offer(bet, cashout_stake=stake), **terms), "committed")
        return self._answer["cashout"]

    def _wait_for_state(self, table, bet, state):
        rows = f"SELECT 1 FROM {table} WHERE bet_id = $1 AND state = $2 AND tries > 0"
        eventually(lambda: self._deployment.query(rows, bet["bet_id"], state), f"{state} {table}")

    def _store_cashouts(self):
        self.partial = self._place()
        outdated = self._client.offer(self.partial)
        self._cash_out(self.partial, "1.00")
        self._cash_out(self.partial, "3.00", accept="any", min_amount="5.50")
        self._ask(cashout(outdated), "rejected", reason="bet_changed")
        self.unused_offer = self._client.offer(self.partial)

        whole = self.settled_after_cashout = self._place()
        offer = self._client.offer(whole)
        self._ask(cashout(offer, accept="higher"), "committed")
        self._ask(cashout(offer), "rejected", reason="already_cashed_out")
        self._ask(settlement(whole, "won", "40.00"), "applied")
        self.cashed_out = self._place()
        self._cash_out(self.cashed_out, "10.00")

        markets = [self._client.open_market() for _ in range(2)]
        system = self._place(self._market_id, *markets, system=[2, 3], max_payout="90.00", **_OTHER)
        self._cash_out(system, "2.00")
        self.before_non_runner = self._place(self._client.open_market())
        self._place(cashed_stake="2.50")
        self._place(eligible=False)

        self.in_delay = PendingCashout(self._client, accept="any", min_amount="15.00")
        self.below_minimum = PendingCashout(self._client, accept="any", min_amount="15.00")
        for pending in (self.in_delay, self.below_minimum):
            self.commands += [pending.bet, pending.command]

    def _store_settlements(self):
        self.corrected = self._place()
        void_leg = leg(self._market_id, result={"won": False, "void_factor": "1"})
        self._ask(amendment(self.corrected, void_leg), "applied")
        self._ask(settlement(self.corrected, "won", "40.00"), "applied")
        self._ask(settlement(self.corrected, "reopened", revision=2), "applied")
        self._ask(settlement(self.corrected, "void", revision=4), "applied")
        self._ask(settlement(self.corrected, "lost", revision=3), "rejected")

        self.late_bet = messages.bet(self._market_id)
        self._ask(amendment(self.late_bet, leg(self._market_id, "3.00")), "pending")
        self._ask(settlement(self.late_bet, "won", "30.00"), "pending")

    def _store_orders(self):
        self.ladder_market_id = self._client.open_market()
        self.laddered = self._place(self.ladder_market_id)
        steps = ("2.00", "3.00"), ("2.00", "5.00")
        self._ask(order(self.laddered, *steps, expires_at=messages.timestamp(3600)), "applied")
        self._client.wait_for("events", type="cashout.committed", bet_id=self.laddered["bet_id"])

        canceled = self._ask(order(self._place(), ("5.00", "19.00")), "applied")
        self._ask(cancellation(canceled), "applied")
        self._ask(order(self.corrected, ("5.00", "19.00")), "rejected")

    def _store_controls(self):
        self.held = self._place()
        self._client.switch("bet", self.held["bet_id"], enabled=False, actor="fraud")
        self.switched_off = self._place()
        offer = self._client.offer(self.switched_off)
        self._client.switch("bet", self.switched_off["bet_id"], enabled=False)
        self._ask(cashout(offer), "rejected", cause="disabled")

        self.suspended = self._place(self._client.open_market(status="suspended"))

    def _store_misread_commands(self):
        """Today these read differently, or are refused."""
        others = len(self.commands)
        self.misread = self._place(odds="+150", maxPayout="20.00")
        self._cash_out(self.misread, "1.00", minAmount="100.00")
        self._ask(order(self.misread, ("1.00", "900"), expiresAt=messages.timestamp()), "applied")
        self._ask(amendment(self.misread, leg(self._market_id, "+3.50")), "applied")
        self._ask(settlement(self.misread, "won", "35.00", fullReturn="20.00"), "applied")
        self.commands, self.misread_commands = self.commands[:others], self.commands[others:]

    def _store_whole_book(self):
        """A cashout of each kind, with its evidence. Today most would be paid another amount."""
        client = self._client
        evens = [client.open_whole_market("1.90", "1.90") for _ in range(3)]
        won, lost = (client.open_market(result={"won": won}) for won in (True, False))
        chances = {"selection_id": "home", "probabilities": {"win": "0.4", "half_win": "0.2"}}
        handicap = client.open_market(selections=[chances])
        non_runner = client.open_market(deductions=[{"at": timestamp(), "fraction": "0.25"}])
        each_way = [leg(non_runner, "8/1", place=leg(handicap, "2.60"))]
        self.accumulator = self._place(*evens, **_OTHER)
        self.free_system = self._place(won, lost, evens[0], system=[1], free_bet=True, **_OTHER)
        for bet in (
            self.accumulator,
            self.free_system,
            self._place(won, *evens, system=[1, 2], max_payout="30.00", **_OTHER),
            self._place(legs=each_way, each_way=True, placed_at=timestamp(-60), **_OTHER),
        ):
            self._cash_out(bet, "3.00")

        # The release's tolerance was a share of the decided lines too.
        drifting = client.open_market()
        system = self._place(legs=[leg(won, "101"), leg(drifting)], system=[1], **_OTHER)
        single = self._place(drifting)
        offers = [client.offer(bet) for bet in (system, single)]
        client.publish(messages.market(drifting, "3.00"))
        self._ask(cashout(offers[0]), "committed")
        self._ask(cashout(offers[1]), "rejected", reason="price_changed")

        self.reversed = self._place()
        paid = self._cash_out(self.reversed, "4.00")
        self._ask(messages.reversal(self.reversed, paid, actor="desk", note="wrong"), "applied")
        starting_price = self._place(odds="SP")
        self._ask(amendment(starting_price, leg(self._market_id)), "applied")

    def _store_markets_and_policies(self):
        client, self.source = self._client, messages.new_id("source")
        self.sourced = self._place(client.open_market(source=self.source))
        self.source_down = self._place(client.open_market(source="stopped"))
        for partition in range(2):
            beats = messages.heartbeat(self.source), messages.heartbeat("stopped", "down")
            client.publish(*beats, key="source:", partition=partition)

        self.results_in_doubt = []
        for fault in ({"delay_seconds": "soon"}, {"sequence": 1}):
            market_id = client.open_market(result={"won": True})
            client.publish(messages.market(market_id, result={"won": False}) | fault)
            self.results_in_doubt.append(self._place(market_id, self._market_id, **_OTHER))

        self.under_policy = self._place(groups=["brand"])
        terms = {"margin": "0.10", "price_tolerance": "0", "max_amount": {"EUR": "50"}}
        client.set_policies(
            messages.policy("group", "brand", margin="0.2"),
            messages.policy("group", "brand", **terms),
            messages.policy("account", "removed"),
        )
        self._cash_out(self.under_policy, "5.00")
        client.switch("account", "resting", enabled=False, expires_at=timestamp(3600), note="asked")

    def _store_what_is_now_refused(self):
        self._ask(settlement(self._place(), "won", "0"), "applied")
        self._ask(settlement(self._place(max_payout="25.00"), "won", "40.00"), "applied")
        unset = leg(messages.new_id("market"), result={"won": True, "dead_heat_factor": 0})
        self.no_dead_heat_factor = self._place(legs=[unset, leg(self._market_id)], system=[1])
        self._cash_out(self.no_dead_heat_factor, "2.00")

    def _store_failed_notifications(self):
        self.refused = messages.bet(self._market_id, account_id=ACCOUNT)
        self._deployment.wallet.script(self.refused, "refuse")
        self._deployment.webhooks.answer(self.refused, [500, 500])
        self._ask(self.refused, "applied")
        self._wait_for_state("deliveries", self.refused, "given_up")
        self._cash_out(self.refused, "10.00")
        self._wait_for_state("transfers", self.refused, "refused")

    def _store_unfinished_notifications(self):
        self.unanswered = messages.bet(self._market_id, account_id=ACCOUNT)
        self._deployment.wallet.script(self.unanswered, *["crash"] * 100)
        self._deployment.webhooks.answer(self.unanswered, repeat(500))
        self._ask(self.unanswered, "applied")
        self._cash_out(self.unanswered, "10.00")
        self._wait_for_state("deliveries", self.unanswered, "waiting")
        self._wait_for_state("transfers", self.unanswered, "unknown")

    def _store_unsent_events(self):
        eventually(lambda: not self._deployment.query("SELECT 1 FROM outbox"), "an empty outbox")
        limit_events_to(self._client, 100)
        self.unsent = self._place()
        self._cash_out(self.unsent, "5.00")
