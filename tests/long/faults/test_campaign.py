"""A short campaign is clean, and the same campaign finds bugs that are planted in the service."""

import pytest

from tests.long.faults.campaign import Campaign
from tests.long.faults.faults import named
from tests.long.faults.rig import own_servers
from tests.long.faults.workload import (
    excludes_itself,
    is_settled_before_it_is_registered,
    sells_any_kind_of_bet,
    sets_a_stop_loss,
    taps_again_and_again,
)


@pytest.fixture(scope="module")
def breakable_servers(tmp_path_factory):
    with own_servers(tmp_path_factory.mktemp("servers"), brokers=1) as servers:
        yield servers


def test_nothing_is_lost_or_paid_twice_under_faults(breakable_servers, tmp_path):
    faults = named(
        "connection cut after COMMIT",
        "webhook receiver fails",
        "wallet loses replies",
        "wallet answers pending",
        "kill between publish and delete",
        "wallet times out",
        "wallet restarts",
        "kill before COMMIT",
        "reversal by market",
        "PostgreSQL crash",
        "offsets rewound to zero",
    )
    replicas = {"commit": 2, "quote": 1, "notifier": 1}
    campaign = Campaign(1, 1500, faults, replicas, bets_at_once=40)

    report = campaign.run(breakable_servers, tmp_path)

    assert not report.breaches, str(report)
    assert report.totals["faults"] == len(faults)
    assert report.totals["cashouts paid"] > report.commands.total() / 10
    assert report.totals["transfers applied"] == report.totals["ledger entries"]
    assert report.totals["cashouts reversed"] > 0
    assert report.totals["reversals sent by `cashout reverse`"] > 0
    assert report.orders["step committed"] > 0
    assert report.duplicates["results"] > 0


def test_stop_losses_and_self_exclusions_hold_under_faults(breakable_servers, tmp_path):
    faults = named("kill before COMMIT", "offsets rewound to zero")
    replicas = {"commit": 2, "quote": 1, "notifier": 1}
    stories = {sets_a_stop_loss: 1, excludes_itself: 1}
    campaign = Campaign(1, 1500, faults, replicas, 150, stories=stories)

    report = campaign.run(breakable_servers, tmp_path)

    assert not report.breaches, str(report)
    for outcome in ("changed with a stop-loss filled", "canceled by a stop", "rejected by a stop"):
        assert report.orders[outcome] > 0, str(report)


@pytest.mark.parametrize(
    ("bug", "faults", "rule"),
    [
        ("no_replay_lookup", [], "no_key_has_two_answers"),
        ("offsets_before_commit", ["kill before COMMIT"], "every_command_has_a_final_answer"),
        (
            "delete_before_acknowledgement",
            ["kill after delete"],
            "every_command_has_a_final_answer",
        ),
    ],
)
def test_the_checker_catches_a_planted_bug(breakable_servers, tmp_path, bug, faults, rule):
    # Settlements move money too, and need no quote service.
    story = is_settled_before_it_is_registered if faults else taps_again_and_again
    replicas = {"commit": 1} if faults else {"commit": 1, "quote": 1}
    campaign = Campaign(1, 1 if faults else 300, named(*faults), replicas, 20, bug, {story: 1})

    report = campaign.run(breakable_servers, tmp_path)

    broken = {breach.rule for breach in report.breaches}
    assert rule in broken, str(report)
    # A service that merely fell over would leave commands unanswered too.
    assert "every_service_recovers_unaided" not in broken, str(report)


def test_the_model_catches_a_limit_that_does_not_hold(breakable_servers, tmp_path):
    replicas, stories = {"commit": 1, "quote": 1}, {sells_any_kind_of_bet: 1}
    campaign = Campaign(1, 2500, [], replicas, 40, "no_limit_on_the_sum", stories)

    report = campaign.run(breakable_servers, tmp_path)

    assert {breach.rule for breach in report.breaches} == {"the_model_allows_every_payment"}


@pytest.mark.parametrize(
    ("bug", "fault", "rule"),
    [
        ("no_intake_limit", "quote held down", "nothing_is_paid_through_a_halt"),
        ("no_history_check", "PostgreSQL restore", "nothing_is_decided_before_recovery"),
        ("transfers_from_events", "rebalance notifier", "the_wallet_received_what_the_ledger_says"),
        ("no_standby_wait", "PostgreSQL failover", "nothing_leaves_before_the_standby_has_it"),
    ],
)
def test_the_campaign_catches_a_defence_that_is_switched_off(
    breakable_servers, tmp_path, bug, fault, rule
):
    replicas = {"commit": 1, "quote": 1, "notifier": 1}
    campaign = Campaign(1, 300, named(fault), replicas, 40, bug)

    report = campaign.run(breakable_servers, tmp_path)

    broken = {breach.rule for breach in report.breaches}
    assert rule in broken, str(report)
    assert "every_service_recovers_unaided" not in broken, str(report)


def test_the_checker_and_the_model_catch_a_payout_by_one_operator(breakable_servers, tmp_path):
    replicas, faults = {"commit": 1, "quote": 1}, named("reversal by market")
    campaign = Campaign(1, 1, faults, replicas, 5, "no_second_operator", {taps_again_and_again: 1})

    report = campaign.run(breakable_servers, tmp_path)

    rules = {"a_payout_is_reversed_by_two_operators", "the_model_allows_every_payment"}
    assert {breach.rule for breach in report.breaches} == rules, str(report)
