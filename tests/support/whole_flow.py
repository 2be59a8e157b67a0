"""One pass through everything that uses the database: each service's work, and each command."""

from contextlib import contextmanager
from decimal import Decimal

import httpx

from tests.support import messages
from tests.support.checks import expect
from tests.support.customer import Customer, answered, path
from tests.support.engine import running_engine
from tests.support.identity import signed
from tests.support.in_play import PendingCashout
from tests.support.operator import operate, wait_given_up
from tests.support.roles import SERVICES, role_of_command
from tests.support.waiting import TIMEOUT_SECONDS, eventually
from tests.support.wallet import FakeWallet
from tests.support.webhooks import WebhookReceiver

_EXPIRED_ROWS = {
    "markets": """
        (market_id, sequence, as_of, stated_as_of, arrived_at, status, delay_seconds, groups,
            selections, halted_by_feed, groups_sequence)
        VALUES ('expired', 1, 'epoch', 'epoch', 'epoch', 'open', 0, '[]', '{}', false, 1)""",
    "attempts": """
        (bet_id, kind, status, replayed, correlation_id, attempted_at)
        VALUES ('expired', 'cashout', 'invalid', false, '', 'epoch')""",
    "offers": "VALUES ('expired', 'epoch', '', 'expired', '{}')",
    "deliveries": """
        (event_id, bet_id, body, traceparent, state, next_try_at, created_at)
        VALUES ('expired', 'expired', '', '', 'delivered', NULL, 'epoch')""",
}


@contextmanager
def whole_flow(servers, directory, **options):
    """A `Flow` on a new engine with all four services, whose retention passes have work to do."""
    with FakeWallet() as wallet, WebhookReceiver() as webhooks:
        options |= wallet.settings | webhooks.settings
        options |= {"webhook_retry_seconds": "0", "gateway_wait_seconds": 20}
        with (
            running_engine(servers, directory, (), quote_ttl_seconds=60, **options) as engine,
            httpx.Client(
                trust_env=False, timeout=TIMEOUT_SECONDS, limits=httpx.Limits(keepalive_expiry=1)
            ) as http,
        ):
            for table, row in _EXPIRED_ROWS.items():
                engine.query(f"INSERT INTO {table} {row}")
            engine.start(*SERVICES)
            yield Flow(engine, wallet, webhooks, http)


class Flow:
    def __init__(self, engine, wallet, webhooks, http):
        self.engine, self.client = engine, engine.client
        self._wallet, self._webhooks, self._http = wallet, webhooks, http

    def run(self):
        self._retention_deletes_expired_rows()
        self._a_customer_cashes_out_over_http()
        self._in_play_and_orders_pay()
        self._a_trader_sets_a_policy_and_reverses_a_cashout()
        self._the_operator_redrives()
        self._the_operator_inspects_and_repairs()
        for replica in self.engine.all_replicas():
            replica.wait_ready()

    def logs(self):
        return "".join(replica.output() for replica in self.engine.all_replicas())

    def command(self, *arguments):
        done = operate(self.engine.settings_as(role_of_command(*arguments)), *arguments)
        assert done.exit_code == 0, done.stdout + done.stderr
        return done.stdout

    def _sign_in(self, **claims):
        account_id = messages.new_id("account")
        token = signed(self.engine.settings["CASHOUT_JWT_KEY"], sub=account_id, **claims)
        return Customer(self._http, self.engine.replica("gateway"), self.client, account_id, token)

    def _wait_paid(self, bet, amount):
        balances = self._wallet.balances
        eventually(lambda: balances[bet["account_id"]] == Decimal(amount), f"{amount} to be paid")

    def _retention_deletes_expired_rows(self):
        rows = " UNION ALL ".join(f"SELECT FROM {table}" for table in _EXPIRED_ROWS)
        eventually(lambda: not self.engine.query(rows), "the expired rows to be deleted")

    def _a_customer_cashes_out_over_http(self):
        customer, staff = self._sign_in(), self._sign_in(scope="operator support")
        bet = customer.place()
        control = f"/v1/controls/bet/{bet['bet_id']}"
        answered(staff.call("PUT", control, json={"enabled": False}))
        expect(self.client.quote(bet), cause="disabled")
        answered(staff.call("PUT", control, json={"enabled": True}))

        offer = customer.offer(bet, cashout_stake="4.00")
        expect(customer.take(offer).json(), status="committed", replayed=False)
        expect(customer.take(offer).json(), status="committed", replayed=True)
        expect(self.client.ask(messages.settlement(bet, "won", "40.00")), status="applied")
        self._wait_paid(bet, "31.60")
        assert "cashout.committed" in {call.event["type"] for call in self._webhooks.calls(bet, 3)}

        eventually(lambda: answered(customer.get(path(bet)))["wallet"]["credited"] == "31.60")
        assert answered(staff.get(f"/v1/accounts/{customer.account_id}/attempts"))["attempts"]
        assert len(answered(staff.get("/v1/ledger"))["entries"]) == 2

    def _in_play_and_orders_pay(self):
        tap = PendingCashout(self.client)
        expect(self.client.ask(tap.command), status="pending", replayed=True)
        expect(tap.finish(), status="committed")
        self._wait_paid(tap.bet, "19.00")

        market_id = self.client.open_market()
        bet = self.client.place(market_id)
        expect(self.client.ask(messages.order(bet, ("5.00", "12.00"))), status="applied")
        self.client.publish(messages.market(market_id, "1.50"))
        self._wait_paid(bet, "12.66")

    def _a_trader_sets_a_policy_and_reverses_a_cashout(self):
        customer, staff = self._sign_in(), self._sign_in(scope="operator support")
        bet, account_id = customer.place(), customer.account_id
        answered(staff.call("PUT", f"/v1/policies/account/{account_id}", json={"margin": "0.1"}))
        answered(customer.take(customer.offer(bet)))
        self._wait_paid(bet, "18.00")
        answered(staff.post(path(bet, "cashouts", "k1", "reversal")))
        self._wait_paid(bet, "0.00")
        assert answered(staff.get("/v1/cashouts", market_id=bet["legs"][0]["market_id"]))[
            "cashouts"
        ]
        assert answered(staff.get("/v1/policies", history=True))["policies"]
        eventually(lambda: answered(staff.get(f"/v1/accounts/{account_id}/offers"))["offers"])

    def _the_operator_redrives(self):
        bet = messages.bet(self.client.open_market())
        self._webhooks.answer(bet, [500, 500])
        self._wallet.script(bet, "refuse")
        self.client.ask(bet)
        wait_given_up(self.engine, bet)
        self.client.cash_out(bet)
        self.client.wait_for("transfers", bet_id=bet["bet_id"], type="transfer.refused")
        self.client.ask(messages.bet(currency="GOLD"))
        self.client.wait_for("dead-letters", currency="GOLD")

        said = self.command("redrive")
        for line in ("Sent 1 dead letter.", "Queued 1 webhook.", "Queued 1 transfer."):
            assert line in said
        self._wait_paid(bet, "19.00")

    def _the_operator_inspects_and_repairs(self):
        market_id = self.client.open_market()
        bet = self.client.place(market_id)
        assert bet["account_id"] in self.command("explain", bet["bet_id"])
        self.client.cash_out(self.client.place(market_id))
        signed_off = ("--actor", "ann", "--note", "wrong price", "--yes")
        assert "Reversed: 1 cashout" in self.command("reverse", "--market", market_id, *signed_off)
        self.command("reset-market", market_id)
        expect(self.client.quote(bet), type="quote.unavailable")
        assert "Created 0 topics" in self.command("migrate")
        self.command("recover")
        self.command("recover", "--republish", "--since", "2000-01-01T00:00:00Z")
        assert "BREACH" not in self.command("audit")
