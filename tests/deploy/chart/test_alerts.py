"""The alert rules, as Prometheus reads and evaluates them."""

import os
import shutil
from pathlib import Path

import pytest

from cashout_local.stack import StackError
from cashout_local.stack.process import run
from tests.support.documented import ROOT

RULES = ROOT / "deploy/alerts.yml"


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
