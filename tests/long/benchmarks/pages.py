"""What a price move costs the My bets page, and how long each view of the console takes."""

import shutil
import statistics
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
from playwright.sync_api import expect, sync_playwright

from cashout_pricing.tokens import Offer
from tests.long.benchmarks import book
from tests.long.benchmarks.load import at_once, drive
from tests.long.benchmarks.report import Target, number, rotations, spread, table
from tests.support import messages
from tests.support.identity import signed
from tests.support.waiting import eventually

LIVE_BETS, SETTLED_BETS, MOVES = 20, 1000, 12
STORED_BETS, ONE_LIVE_IN, EVENTS, MARKETS_AN_EVENT = 1_000_000, 20, 2000, 50

# Registering and paying a million bets would take ten minutes, so SQL copies two real ones.
_COPY = """
    INSERT INTO {table} SELECT copy.* FROM {table} AS model, generate_series(1, $2::int) AS n,
        md5(n::text) AS id,
        LATERAL (SELECT now() - interval '7 days' * (1 - n / $2::float) AS at) AS own,
        jsonb_populate_record(model, jsonb_build_object({fields})) AS copy
    WHERE model.{key} = $1 AND {where}
"""
_OWNER = "'bet_id', id, 'account_id', 'account-' || n / 20"
_SPENT = f"n % {ONE_LIVE_IN} > 0"
_COPIES = [
    ("bets", "paid", _OWNER, _SPENT),
    ("bets", "live", _OWNER, f"NOT {_SPENT}"),
    ("ledger", "paid", f"{_OWNER}, 'posted_at', at, 'event_id', id", _SPENT),
    (
        "operations",
        "paid",
        "'bet_id', id, 'key', 'key-' || id, 'correlation_id', 'c-' || id",
        f"{_SPENT} AND model.kind = 'cashout'",
    ),
]
_MARKET = f"""'market_id', id, 'event_id', n % {EVENTS},
    'groups', json_build_array('sport:' || n % 10),
    'names', json_build_object('event', 'Home' || n % {EVENTS} || ' v Away')"""


def price_move(rig, options):
    accounts = {"none": 0, "many": rig.sized(SETTLED_BETS)}
    with (
        rig.store(1) as url,
        rig.bed(url, "quote", "commit", "gateway") as bed,
        chromium() as browser,
    ):
        line = bed.line()
        for name, settled in accounts.items():
            bed.publish(messages.market(name), messages.market("still"))
            live = [messages.bet("still" if n else name) for n in range(LIVE_BETS)]
            old = [messages.bet("still") for _ in range(settled)]
            send(line, [bet | {"account_id": name} for bet in (*old, *live)])
            send(line, [messages.settlement(bet, "lost") for bet in old])
        costs = {name: [] for name in accounts}
        for order in rotations(list(accounts), options.rounds):
            for name in order:
                costs[name].append(cost_of_a_move_ms(browser, bed, name, rig.eased(MOVES)))
    table(
        ["Settled bets", "Main-thread ms for a move"],
        [[f"{accounts[name]:,}", spread(each)] for name, each in costs.items()],
    )
    ratio = statistics.median(costs["many"]) / statistics.median(costs["none"])
    return [Target("A price move with the settled bets ÷ with none", ratio, "at most", 1.5)]


def console(rig, _options):
    stored = rig.sized(STORED_BETS)
    with rig.store(1, audited=False) as url, rig.bed(url, "quote", "commit", "gateway") as bed:
        fill(bed, stored)
        token = signed(bed.settings["CASHOUT_JWT_KEY"], scope="support operator")
        base, headers = f"{bed.replica('gateway').url}/v1/", {"Authorization": f"Bearer {token}"}
        with httpx.Client(base_url=base, headers=headers, trust_env=False, timeout=30) as http:
            times_ms = {
                view: [time_ms(http, route) for _ in range(3)] for view, route in views(bed).items()
            }
            first_asked_at = time.monotonic() - sum(times_ms["Exposure"]) / 1000
            eventually(lambda: "as_of" in http.get("exposure").json(), timeout=900, every=1)
            count_seconds = time.monotonic() - first_asked_at
    table(
        ["View", "ms"],
        [
            *([view, spread(each)] for view, each in times_ms.items()),
            [
                f"The first count of {stored // ONE_LIVE_IN:,} live bets",
                number(1000 * count_seconds),
            ],
        ],
    )
    slowest = max(map(max, times_ms.values()))
    return [Target("The console's slowest answer, in ms", slowest, "under", 1000)]


def views(bed):
    """Exposure and coverage are last, because they start a count."""
    bet = bed.query("SELECT bet_id, account_id FROM ledger ORDER BY posted_at LIMIT 1")[0]
    today = datetime.now(UTC).date()
    week = f"from={today - timedelta(7)}T00:00Z&to={today + timedelta(1)}T00:00Z"
    account = f"accounts/{bet['account_id']}"
    return {
        "Search by key": f"search?id=key-{bet['bet_id']}",
        "Search by correlation id": f"search?id=c-{bet['bet_id']}",
        "An account's attempts": f"{account}/attempts",
        "An account's offers": f"{account}/offers",
        "An account's bets": f"{account}/bets",
        "A bet's cashouts": "bets/paid/cashouts",
        "Controls": "controls?history=true",
        "Policies": "policies",
        "Sources": "sources",
        "An event by name": "events?name=home199",
        "Totals by day, of the whole ledger": f"ledger/days?{week}",
        "Unconfirmed transfers": "ledger/unconfirmed",
        "Exposure": "exposure",
        "Coverage of a sport": "controls/group/sport:1/coverage",
    }


def time_ms(http, route):
    started_at = time.monotonic()
    http.get(route).raise_for_status()
    return 1000 * (time.monotonic() - started_at)


def fill(bed, stored):
    line, market_id = bed.line(), book.MARKETS[0]
    bed.publish_markets()
    paid, live = (messages.bet(market_id, bet_id=name) for name in ("paid", "live"))
    offer = Offer("paid", paid["account_id"], 1, 1000, 1900, datetime.now(UTC) + timedelta(1))
    tap = messages.cashout(paid | {"offer_token": bed.keyring.sign(offer)})
    for message in (paid, live, tap):
        send(line, [message])
    for name, model, fields, where in _COPIES:
        bed.query(_COPY.format(table=name, key="bet_id", fields=fields, where=where), model, stored)
    copy = _COPY.format(table="markets", key="market_id", fields=_MARKET, where="true")
    bed.query(copy, market_id, min(stored, EVENTS * MARKETS_AN_EVENT))
    bed.query("TRUNCATE ledger_queue")  # As a notifier would have left it.
    bed.query("VACUUM ANALYZE")


def send(line, commands):
    if commands:
        drive(line, at_once(len(commands)), lambda n, _: commands[n]).expect("applied", "committed")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def cost_of_a_move_ms(browser, bed, account_id, moves):
    """All that the main thread does while one bet's price moves once a second, for each move."""
    with browser.new_context(locale="en-GB") as profile:
        page = profile.new_page()
        token = signed(bed.settings["CASHOUT_JWT_KEY"], sub=account_id)
        page.goto(f"{bed.replica('gateway').url}/#token={token}")
        expect(page.get_by_role("banner")).to_contain_text("Live", timeout=60_000)
        page.wait_for_timeout(2000)
        tools = profile.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy_seconds():
            metrics = tools.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        before = busy_seconds()
        for move in range(moves):
            bed.publish(messages.market(account_id, f"{2 + (move + 1) / 100:.2f}"))
            time.sleep(1.2)
        cost_ms = 1000 * (busy_seconds() - before) / moves
        expect(page.get_by_role("main")).to_contain_text(f"now {2 + moves / 100:.2f}")
        bed.publish(messages.market(account_id))
    return cost_ms
