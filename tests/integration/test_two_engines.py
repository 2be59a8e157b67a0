"""Two whole engines on one Kafka, split by account as docs/performance.md describes."""

import secrets
from contextlib import ExitStack

import httpx

from tests.support import messages
from tests.support.customer import Customer, answered, refused
from tests.support.identity import signed
from tests.support.waiting import TIMEOUT_SECONDS, eventually
from tests.support.wallet import FakeWallet

SERVICES = ("quote", "commit", "notifier", "gateway")


def test_each_engine_pays_its_own_accounts_once_into_one_wallet(new_engine):
    key = secrets.token_hex(32)
    with ExitStack() as cleanup:
        wallet = cleanup.enter_context(FakeWallet())
        http = cleanup.enter_context(httpx.Client(trust_env=False, timeout=TIMEOUT_SECONDS))
        shared = {"jwt_key": key, "gateway_wait_seconds": 20, "quote_ttl_seconds": 60}
        engines = [new_engine(*SERVICES, **shared, **wallet.settings) for _ in range(2)]
        for engine in engines:
            cleanup.callback(engine.stop)

        def customer(account_id, engine):
            token = signed(key, sub=account_id)
            return Customer(http, engine.replica("gateway"), engine.client, account_id, token)

        market = messages.market()
        for engine in engines:
            engine.client.publish(market)
        customers = [customer(f"account-{n}", engine) for n, engine in enumerate(engines)]
        bets = [each.place(market["market_id"]) for each in customers]

        for own, bet, other in zip(customers, bets, reversed(engines), strict=True):
            offer = own.offer(bet, cashout_stake="4.00")
            refused(customer(own.account_id, other).take(offer), 404, "bet_not_found")
            answered(own.take(offer), status="committed", replayed=False)
            answered(own.take(offer), status="committed", replayed=True)

        for engine in engines:
            engine.client.switch("market", market["market_id"], enabled=False)
        for own, bet, engine in zip(customers, bets, engines, strict=True):
            refused(own.quote(bet), 409, "offer_unavailable", cause="disabled")
            engine.client.ask(messages.settlement(bet, "won", "40.00"))

        def balances():
            return {account: f"{amount:.2f}" for account, amount in wallet.balances.items()}

        eventually(lambda: balances() == {"account-0": "31.60", "account-1": "31.60"})
        for bet, engine in zip(bets, engines, strict=True):
            assert [row["bet_id"] for row in engine.query("SELECT bet_id FROM ledger")] == 2 * [
                bet["bet_id"]
            ]
            assert engine.run("audit").returncode == 0
