"""The report agrees with a sum over the published events, which shares no code with it."""

from collections import Counter, defaultdict
from decimal import Decimal
from fractions import Fraction
from math import floor

import pytest

from cashout_report import build, pages
from tests.support import messages
from tests.support.checks import expect
from tests.support.customer import answered

# London's clocks went forward at 01:00 UTC on 29 March 2026, so the second day has 23 hours.
PERIOD = {"from": "2026-03-27", "to": "2026-03-29", "tz": "Europe/London", "day_starts": "06:00"}
DAY_OF_TIME = {
    "2026-03-27T05:59:59.999999Z": None,
    "2026-03-27T06:00:00Z": "2026-03-27",
    "2026-03-28T05:59:59.999999Z": "2026-03-27",
    "2026-03-28T06:00:00Z": "2026-03-28",
    "2026-03-29T01:30:00Z": "2026-03-28",
    "2026-03-29T04:59:59.999999Z": "2026-03-28",
    "2026-03-29T05:00:00Z": "2026-03-29",
    "2026-03-29T05:30:00Z": "2026-03-29",
    "2026-03-30T04:59:59.999999Z": "2026-03-29",
    "2026-03-30T05:00:00Z": None,
}
PLACES = {"EUR": 2, "JPY": 0, "KWD": 3}
GROUPS = [[], ["north"], ["north", "vip"], ["007", "vip"]]


def live_through(client, bet, story):
    """Take a bet through the steps of a story."""
    revision, paid = 0, []
    for step in story.split():
        action, _, amount = step.partition(":")
        if action == "cash":
            paid.append(client.cash_out(bet, cashout_stake=amount or None)["cashout"])
        elif action == "order":
            order = messages.order(bet, (amount, "1"))
            client.ask(order)
            client.wait_for("events", type="cashout.committed", order_id=order["order_id"])
        elif action == "ask_to_reverse":
            request = messages.reversal(bet, paid[0], actor="desk", needs_approval=True)
            expect(client.ask(request), reason="approval_needed")
        elif action == "reverse":
            expect(client.ask(messages.reversal(bet, paid.pop(0), resume=True)), status="applied")
        else:
            revision += 1
            settlement = messages.settlement(bet, action, amount or None, revision=revision)
            expect(client.ask(settlement), status="applied")


STORIES = [
    "cash won:4001",
    "cash lost",
    "cash",
    "cash:333 cash:333 won:1237",
    "cash:250 void",
    "cash:100 cash won:4000 lost",
    "cash:700 lost won:999",
    "cash:400 won:4000 reopened",
    "lost reopened cash:300 cash:50 won:2500",
    "cash:200 cash:300 reverse won:4003",
    "cash reverse cash",
    "order:600 won:4000",
    "cash won:1900 reverse",  # As a single, this reversal moves no money and has no ledger entry.
    "cash won:90000 ask_to_reverse",
    "won:4000",
]


@pytest.fixture(scope="module")
def book(engine, move):
    """Each bet's published events, and the day to which each cashout has been moved."""
    client, histories, days = engine.client, [], {}
    markets, times = [client.open_market() for _ in range(3)], list(DAY_OF_TIME)
    for turn, currency in enumerate(PLACES):
        for number, story in enumerate(STORIES, turn):
            fields = {"currency": currency, "stake": "1000", "groups": GROUPS[number % 4]}
            bet = client.place(*markets[: 1 + number % 3], **fields)
            live_through(client, bet, story)
            [stored] = engine.query("SELECT version FROM bets WHERE bet_id = $1", bet["bet_id"])
            histories.append(events := client.events(bet, stored["version"]))
            for paid in (each["cashout"] for each in events if "cashout" in each):
                move(paid, at := times[len(days) % len(times)])
                days[paid["cashout_id"]] = DAY_OF_TIME[at]
    return histories, days


def sum_events(histories, days, by):
    """The rows and the totals, each as its figures that are not zero."""
    rows, totals = defaultdict(Counter), defaultdict(Counter)
    for registered, *events in histories:
        undone = {e["cashout_id"] for e in events if e["type"] == "cashout.reversed"}
        verdicts = [e for e in events if e["type"] in ("bet.settled", "bet.reopened")]
        currency, whole_stake = registered["currency"], Fraction(registered["bet"]["stake"])
        for cashout in (e["cashout"] for e in events if e["type"] == "cashout.committed"):
            if not (day := days[cashout["cashout_id"]]):
                continue
            stake, paid = Fraction(cashout["cashout_stake"]), Fraction(cashout["amount"])
            figures = {"cashouts": 1, "stake": stake, "paid": paid}
            if cashout["cashout_id"] in undone:
                figures = {f"reversed_{name}": figures[name] for name in figures}
            elif verdicts and verdicts[-1]["type"] == "bet.settled":
                share = Fraction(verdicts[-1]["full_return"]) * stake / whole_stake
                share = Fraction(floor(share * 10 ** PLACES[currency]), 10 ** PLACES[currency])
                figures |= {f"settled_{name}": figures[name] for name in figures}
                figures |= {"would_have_paid": share, "earned": share - paid}
            else:
                figures |= {f"unsettled_{name}": figures[name] for name in figures}
            totals[None, currency].update(figures)
            groups, legs = registered.get("groups") or [None], [len(registered["legs"])]
            for key in {"day": [day], "group": groups, "legs": legs}[by]:
                rows[key, currency].update(figures)
    return [{key: not_zero(each[key]) for key in each} for each in (rows, totals)]


def not_zero(figures):
    return {name: Fraction(figure) for name, figure in figures.items() if Fraction(figure)}


def by_key(rows, by):
    rows = [dict(row) for row in rows]
    keys = [(row.pop(by, None), row.pop("currency")) for row in rows]
    assert len(set(keys)) == len(keys)
    return dict(zip(keys, map(not_zero, rows), strict=True))


@pytest.mark.parametrize("by", ["day", "group", "legs"])
def test_the_command_and_the_route_agree_with_the_events(book, report, staff, by):
    options = PERIOD | {"by": by}
    for found in (report(options), answered(staff().get("/v1/report", params=options))):
        assert [by_key(found[part], by) for part in ("rows", "totals")] == sum_events(*book, by)
        expect(found, starts_at="2026-03-27T06:00:00Z", ends_at="2026-03-30T05:00:00Z")
        for row in found["totals"]:
            assert all(row[f"{state}_cashouts"] for state in ("settled", "unsettled", "reversed"))
            places = {-Decimal(row[name]).as_tuple().exponent for name in ("paid", "earned")}
            assert places == {PLACES[row["currency"]]}


@pytest.mark.parametrize("entries", [1, 7])
def test_the_size_of_a_page_changes_no_figure(book, report, monkeypatch, entries):
    options = PERIOD | {"margin": "0.1"}
    whole = report(options)
    monkeypatch.setattr(pages, "ENTRIES_PER_PAGE", entries)
    expect(report(options), rows=whole["rows"], totals=whole["totals"])


def test_two_periods_that_meet_at_a_time_share_no_cashout(book, report):
    def count(**ends):
        return sum(row["cashouts"] for row in report(PERIOD | ends)["totals"])

    middle = "2026-03-29T02:30:00+01:00"
    assert 0 < count(to=middle) == count() - count(**{"from": middle})
    assert count(to=middle) < count(to="2026-03-29T01:30:00.000001Z")


def test_a_report_with_too_many_rows_is_refused(book, command, monkeypatch):
    monkeypatch.setattr(build, "MAX_ROWS", 3)
    ended = command("--by", "group")
    assert (ended.exit_code, ended.stdout) == (2, "")
    assert "--by gives over 3 rows" in ended.stderr


def test_a_return_that_was_not_stored_is_not_counted_as_zero(engine, client, pay, report):
    for outcome, full_return in (("won", "40.00"), ("void", None), ("lost", None)):
        pay("2025-01-01T12:00Z", bet := client.place())
        client.ask(messages.settlement(bet, outcome, full_return))
        as_it_was = "UPDATE bet_events SET fact = fact::jsonb - 'full_return_minor'"
        engine.query(f"{as_it_was} WHERE bet_id = $1", bet["bet_id"])

    [row] = report({"from": "2025-01-01", "to": "2025-01-01"})["rows"]

    expect(row, cashouts=3, paid="57.00", unsettled_cashouts=0)
    expect(row, unknown_return_cashouts=2, unknown_return_stake="20.00")
    expect(row, settled_paid="19.00", would_have_paid="0.00", earned="-19.00")


def test_what_another_system_paid_changes_nothing(client, pay, report):
    pay("2025-01-02T12:00Z", bet := client.place(), cashout_stake="4.00")
    amendment = {"type": "bet.amend", "bet_id": bet["bet_id"], "revision": 1, "cashed_stake": "5"}
    standing = messages.settlement(bet, "won", "40.00", revision=2)
    late = messages.settlement(bet, "void", paid_elsewhere=True)
    for command in (amendment, standing, late):
        expect(client.ask(command), status="applied")

    [row] = report({"from": "2025-01-02", "to": "2025-01-02"})["rows"]

    expect(row, stake="4.00", paid="7.60", would_have_paid="16.00", earned="8.40")


def test_a_currency_whose_places_were_changed_has_one_exact_row(engine, client, pay, report):
    old, new = client.place(), client.place()
    for bet in (old, new):
        pay("2025-01-03T12:00Z", bet)
    engine.query("UPDATE ledger SET exponent = 4 WHERE bet_id = $1", new["bet_id"])

    [row] = report({"from": "2025-01-03", "to": "2025-01-03"})["rows"]

    expect(row, cashouts=2, stake="10.1000", paid="19.1900")
