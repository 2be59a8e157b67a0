"""One account, in one browser profile."""

import time
from decimal import Decimal

from playwright.sync_api import expect

from cashout_local.stack.ports import HOST
from tests.support import messages
from tests.support.waiting import eventually, until_past

TIMEOUT_MS = 60_000


class Customer:
    def __init__(self, engine, profile, identity_provider):
        self._identity_provider = identity_provider
        self.engine = engine
        self.profile = profile
        self.account_id = messages.new_id("account")
        self.url = f"http://{HOST}:{engine.replica('gateway').port}/"
        self.script_errors = []
        profile.set_default_timeout(TIMEOUT_MS)
        profile.on("weberror", lambda event: self.script_errors.append(event.error))

    def place(self, *market_ids, **fields):
        return self.engine.client.place(*market_ids, account_id=self.account_id, **fields)

    def place_many(self, count, market_id, *, settled=False):
        """Register bets together, and return them oldest first."""
        client = self.engine.client
        prefix = messages.new_id("bet")
        bets = [
            messages.bet(market_id, account_id=self.account_id, bet_id=f"{prefix}-{number:04}")
            for number in range(count)
        ]
        settlements = [messages.settlement(bet, "lost") for bet in bets if settled]
        client.answer(client.send_all([*bets, *settlements], partition=0)[-1])
        return bets

    def place_in_play(self):
        """A cashout of this bet stays in its delay until `end_delay`."""
        return self.place(self.engine.client.open_market(delay_seconds=1))

    def move_market(self, bet, **fields):
        self.engine.client.publish(messages.market(bet["legs"][0]["market_id"], **fields))

    def end_delay(self, bet, **fields):
        pending = self.engine.client.wait_for(
            "events", bet_id=bet["bet_id"], type="cashout.pending"
        )
        until_past(pending.body["due_at"])
        self.move_market(bet, delay_seconds=1, **fields)

    def link(self, lifetime_seconds=3600, **claims):
        claims = {"sub": self.account_id, "exp": int(time.time()) + lifetime_seconds, **claims}
        return f"{self.url}#token={self._identity_provider.token(**claims)}"

    def open(self, bet, **claims):
        """The bet's card, in a new tab."""
        page = self.profile.new_page()
        page.goto(self.link(**claims))
        expect(page.get_by_role("banner")).to_contain_text("Live")
        return Card(self.engine, page, bet)


class Card:
    def __init__(self, engine, page, bet):
        self._engine = engine
        self._bet = bet
        self.page = page
        self.element = page.get_by_role("article", name=bet["bet_id"])

    def button(self, name):
        return self.element.get_by_role("button", name=name)

    def shows(self, text):
        expect(self.element).to_contain_text(text)

    def hides(self, text):
        expect(self.element).not_to_contain_text(text)

    def type_stake(self, text):
        self.element.get_by_role("textbox", name="Or type it").fill(text)

    def ask(self, percent=None):
        """Get an offer. A partial one leaves stake, so that a double payment would be possible."""
        if percent:
            self.element.get_by_role("slider").fill(str(percent))
        self.button("Cash out").click()
        expect(self.button("Confirm")).to_be_enabled()

    def confirm(self):
        self.button("Confirm").click()

    def set_up_auto_cashout(self, stake, at_least):
        self.button("Set up auto cashout").click()
        self.element.get_by_role("textbox", name="Stake").fill(stake)
        self.element.get_by_role("textbox", name="For at least").fill(at_least)
        self.button("Start auto cashout").click()

    def until(self, probe, what):
        """Playwright runs a test's network handlers only while it is being called."""
        return eventually(
            lambda: self.page.wait_for_timeout(50) or probe(), what, timeout=TIMEOUT_MS / 1000
        )

    def operations(self):
        """The status of each cashout stored for the bet, by key."""
        rows = self._engine.query(
            "SELECT key, status FROM operations WHERE bet_id = $1 AND kind = 'cashout'",
            self._bet["bet_id"],
        )
        return {row["key"]: row["status"] for row in rows}

    def agrees_with_ledger(self, *, payments, remaining):
        """The ledger holds exactly these payments, and the screen shows their sum."""
        paid = sum(map(Decimal, payments), Decimal("0.00"))
        expect(self._figure("Cashout paid")).to_have_text(f"€{paid}")
        expect(self._figure("Stake left")).to_have_text(f"€{remaining}")
        assert "pending" not in self.operations().values()
        entries = self._engine.query(
            "SELECT amount_minor FROM ledger WHERE bet_id = $1 ORDER BY bet_version",
            self._bet["bet_id"],
        )
        assert [str(Decimal(entry["amount_minor"]).scaleb(-2)) for entry in entries] == payments

    def _figure(self, name):
        return self.element.locator(f"dt:text-is('{name}') + dd")
