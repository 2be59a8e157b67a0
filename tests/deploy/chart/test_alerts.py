"""The alert rules, as Prometheus reads and evaluates them."""

import os
import re
import shutil
from itertools import accumulate
from pathlib import Path

import pytest
import yaml

from cashout_local.stack import StackError
from cashout_local.stack.process import run
from tests.support.documented import ROOT

RULES = ROOT / "deploy/alerts.yml"
GROUPS = {group["name"]: group for group in yaml.safe_load(RULES.read_text())["groups"]}
ALERTS = [rule for group in GROUPS.values() for rule in group["rules"] if "alert" in rule]
HOUR, DAY = 60, 24 * 60  # In minutes, as each series has one value a minute.


def promtool(*arguments):
    # conda-forge's Prometheus comes without it.
    if not shutil.which("promtool"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("put Prometheus's promtool on PATH")
    run("promtool", ["promtool", *arguments])


def test_every_rule_is_valid():
    promtool("check", "rules", "--lint-fatal", RULES)


def test_a_broken_rule_would_be_found(tmp_path):
    broken = tmp_path / "alerts.yml"
    broken.write_text(RULES.read_text().replace("absent(", "missing("))

    with pytest.raises(StackError, match='unknown function with name "missing"'):
        promtool("check", "rules", broken)


def test_alerts_fire_when_they_should_and_only_then():
    promtool("test", "rules", Path(__file__).with_name("alert_cases.yml"))


def sections(page):
    """The text under each heading of a page, by the heading's anchor."""
    parts = re.split(r"^#+ (.*)\n", page.read_text(), flags=re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in parts[1::2]]
    return dict(zip(anchors, parts[2::2], strict=True))


@pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert["alert"])
def test_an_alert_links_to_numbered_steps_whose_own_links_lead_somewhere(alert):
    path, anchor = alert["annotations"]["runbook_url"].split("#")
    page = ROOT / path
    steps = sections(page)[anchor]

    assert anchor == alert["alert"].lower()
    assert re.search(r"^1\. .*^2\. ", steps, re.MULTILINE | re.DOTALL)
    for other, heading in re.findall(r"\]\((.*?)#(.*?)\)", steps):
        assert heading in sections(page.with_name(other or page.name))


def test_the_docs_list_each_alert_under_its_severity():
    manual = (ROOT / "docs/monitoring.md").read_text()
    _, pages, tickets = re.split("## Alerts that (?:page|can wait)", manual)

    for severity, text in (("page", pages), ("ticket", tickets)):
        named = [alert["alert"] for alert in ALERTS if alert["labels"]["severity"] == severity]
        assert re.findall(r"^### (.*)", text, re.MULTILINE) == named


def assert_fired(directory, group, series, minutes, label, expected, severity="page", every="1m"):
    """Check the values of a label among all the alerts that fired at any time."""
    firing = f'ALERTS{{alertstate="firing", severity="{severity}"}}[{minutes}m]'
    query = {
        "expr": f"group by ({label}) (present_over_time({firing}))",
        "eval_time": f"{minutes}m",
        "exp_samples": [{"labels": f'{{{label}="{each}"}}', "value": 1} for each in expected],
    }
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": [query]}
    (directory / "rules.yml").write_text(yaml.dump({"groups": [GROUPS[group]]}))
    cases = {"rule_files": ["rules.yml"], "evaluation_interval": every, "tests": [case]}
    (directory / "cases.yml").write_text(yaml.dump(cases))
    promtool("test", "rules", directory / "cases.yml")


def check(name, *replicas):
    labels = f'job="cashout-commit", check="{name}"'
    return {f'cashout_check_ok{{{labels}, instance="{n}"}}': v for n, v in enumerate(replicas)}


def tries(**states):
    waiting = {f'cashout_transfer_tries_total{{state="{k}"}}': v for k, v in states.items()}
    return waiting | {"cashout_transfer_age_seconds": "0+60x70"}


FAILS, PASSES, ONE, MANY = "0x70", "1x70", "0x65 1x5", "0x65 20x5"


@pytest.mark.parametrize(
    ("series", "pages", "tickets"),
    [
        ({}, "", ""),
        (check("database", FAILS, PASSES), "", "CheckFailing"),
        (check("database", FAILS, FAILS), "ServiceNotReady", "CheckFailing"),
        (check("database", "1 0 0 1x67", "1 0 0 1x67"), "", ""),
        (check("retention", FAILS, FAILS), "", "CheckFailing"),
        (check("commands partitions", FAILS, PASSES), "ServiceNotReady", "CheckFailing"),
        ({'cashout_consumer_lag{topic="commands"}': "6000x70"}, "ConsumerLagging", ""),
        ({'cashout_consumer_lag{topic="events"}': "6000x70"}, "", "Backlog"),
        ({'cashout_consumer_lag{topic="bulk"}': "6000x70"}, "", ""),
        ({"cashout_pending_overdue_seconds": "99x70"}, "PendingOverdue", ""),
        (
            {"cashout_pending_overdue_seconds": "99x70", "cashout_bets_set_aside": "1x70"},
            "PendingOverdue",
            "BetSetAside",
        ),
        ({"cashout_unsettled_age_seconds": "0+60x70"}, "", "SettlementOverdue"),
        ({"cashout_unsettled_age_seconds": "0+60x50 0x20"}, "", ""),
        ({"cashout_bets_set_aside": MANY}, "ManyBetsSetAside", "BetSetAside"),
        ({"cashout_oldest_snapshot_age": "0+1000x70"}, "", "TransactionOpen"),
        ({"cashout_oldest_snapshot_age": "0 50000 50000 0x67"}, "", ""),
        ({"cashout_transfers_refused": ONE}, "", "TransferRefused"),
        ({"cashout_transfers_refused": "50x70"}, "", "TransferRefused"),
        ({"cashout_transfers_refused": MANY}, "ManyTransfersWrong", "TransferRefused"),
        ({"cashout_wallet_differences": MANY}, "ManyTransfersWrong", "WalletDiffers"),
        (tries(pending="0+2x70"), "", "TransferUnconfirmed"),
        (tries(unknown="0+2x70", confirmed="0+9x70"), "", "TransferUnconfirmed"),
        (tries(unknown="0+2x70", confirmed="9x70"), "WalletDown", "TransferUnconfirmed"),
    ],
)
def test_only_a_fault_that_stops_many_customers_pages(tmp_path, series, pages, tickets):
    running = {"cashout_stuck_markets": "0x70", "cashout_outbox_age_seconds": "0x70"}
    for severity, names in (("page", pages), ("ticket", tickets)):
        expected = [f"Cashout{name}" for name in names.split()]
        assert_fired(tmp_path, "cashout", running | series, 70, "alertname", expected, severity)


def payments(currency, minutes, instance="c1", kind="cashout"):
    """A replica's series, from each minute's (count, amount). They appear at its first payment."""
    labels = f'{{currency="{currency}", kind="{kind}", instance="{instance}"}}'
    first = next(minute for minute, (count, _) in enumerate(minutes) if count)
    series = {}
    for name, added in zip(("payments", "paid"), zip(*minutes[first:], strict=True), strict=True):
        series[f"cashout_{name}_total{labels}"] = "_ " * first + " ".join(
            map(str, accumulate(added))
        )
        created = f"{first * 60 - 10}x{len(added) - 1}"
        series[f"cashout_{name}_created{labels}"] = "_ " * first + created
    return series


def steady(minutes, count, each=20):
    return [(count, count * each)] * minutes


def test_a_spike_pages_and_a_large_bet_or_a_restart_does_not(tmp_path):
    night, large_bet = steady(2 * HOUR, 5), [(6, 50_000)]
    spikes = {
        "burst": night + steady(1, 500) + steady(19, 5),
        "overpaid": night + steady(20, 5, each=2000),
        "first increase": steady(2 * HOUR, 0) + steady(1, 500) + steady(19, 0),
        "new replica": night + steady(20, 5),
    }
    others = {
        "large bet": night + large_bet + steady(19, 5),
        "first increase is a large bet": steady(2 * HOUR, 0) + steady(1, 1, 50_000) + steady(19, 0),
        "first Saturday": [(count, count * 20) for count in range(5, 5 + 140)],
        "ordinary new replica": night + steady(20, 0),
        "full time": night + steady(20, 5),
    }
    series = payments("new replica", spikes["first increase"], "c2")
    series |= payments("ordinary new replica", steady(2 * HOUR, 0) + steady(20, 5), "c2")
    series |= payments("full time", night + steady(20, 5000), kind="settlement")
    for currency, minutes in (spikes | others).items():
        series |= payments(currency, minutes)

    assert_fired(tmp_path, "cashout-money", series, 139, "currency", spikes)


def test_a_busy_book_is_not_paged_when_it_first_loads_the_rules(tmp_path):
    series = payments("EUR", steady(2 * HOUR, 500))
    assert_fired(tmp_path, "cashout-money", series, 119, "currency", [])


def test_after_a_week_a_saturday_is_measured_against_the_last_one(tmp_path):
    week = steady(2 * HOUR, 200) + steady(7 * DAY - 2 * HOUR, 5)
    week[3 * DAY] = (6, 5_000_000)  # One large bet must not hide the spike.
    series = payments("ordinary", week + steady(2 * HOUR, 400))
    series |= payments("spike", week + steady(2 * HOUR, 800))

    # promtool reads at most 10,000 samples at once, which is less than a week of minutes.
    assert_fired(
        tmp_path, "cashout-money", series, 7 * DAY + 119, "currency", ["spike"], every="3m"
    )
