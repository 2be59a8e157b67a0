"""Chromium and one engine with a gateway, shared by this package."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.customer import TIMEOUT_MS, Customer
from tests.support.engine import running_engine
from tests.support.identity import IdentityProvider
from tests.support.wallet import FakeWallet

LINKS = ("sign_in", "staff_sign_in", "support")
NO_BROWSER = (
    "the page was not tested, because there is no browser: install Chromium"
    " (`apt install chromium`, or `.venv/bin/playwright install chromium`)"
)


# Not for the whole session: Playwright holds this thread's event loop, which async tests need.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(executable).exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_BROWSER)
        expect.set_options(timeout=TIMEOUT_MS)
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture(scope="package")
def identities():
    """The customers' provider and the staff's, each with a JWKS."""
    with IdentityProvider() as customers, IdentityProvider("staff") as staff:
        yield customers, staff


@pytest.fixture(scope="package")
def wallet():
    with FakeWallet() as running:
        yield running


@pytest.fixture(scope="package")
def engine(browser, request, identities, wallet, tmp_path_factory):
    """With these settings a cashout stays in its delay until the test updates the market."""
    customers, staff = identities
    with running_engine(
        # Requested here, so that no servers start if the browser is missing.
        request.getfixturevalue("servers"),
        tmp_path_factory.mktemp("engine"),
        ("quote", "commit", "gateway", "notifier"),
        max_live_price_age_seconds=300,
        max_source_silence_seconds=300,
        quote_ttl_seconds=10,
        min_stake="GBP=1.00",
        wallet_recheck_seconds=1,
        **{f"{name}_url": f"https://book.example/{name}" for name in LINKS},
        **customers.settings() | staff.settings("staff_") | wallet.settings,
    ) as shared:
        yield shared


@pytest.fixture
def customer(browser, engine, identities):
    options = {"locale": "en-GB", "reduced_motion": "reduce", "has_touch": True}
    with browser.new_context(**options) as profile:
        customer = Customer(engine, profile, identities[0])
        yield customer
    assert customer.script_errors == []


@pytest.fixture
def console(customer, identities):
    """Opens the console with a token that has these scopes."""

    def open_as(scope):
        page = customer.profile.new_page()
        page.goto(f"{customer.url}console#token={identities[1].token(sub='desk', scope=scope)}")
        return page

    return open_as
