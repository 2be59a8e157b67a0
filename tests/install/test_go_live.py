"""The go-live guide, run as one script on a stack of its own."""

import os
import re
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

from cashout_local.stack import stop_stack
from tests.support.database import query
from tests.support.documented import ROOT

STAKE, ODDS = 10, 4
"""Every bet in the guide has these, and wins."""
PAID_BY_THE_OLD_SYSTEM = {"b1": 0, "b2": 5, "b3": 10, "b4": 0}


def run(script, directory):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        # Not -e alone: a failed curl inside the function must end the script too.
        ["bash", "-ec", "shopt -s inherit_errexit 2>/dev/null || true\n" + script],
        cwd=directory,
        env=os.environ | {"PATH": path, "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def stake_paid_by_the_engine(database_url):
    stakes = Counter()
    entries = """
        SELECT bet_id, amount_minor, fact ->> 'stake_minor' AS cashed_minor
        FROM ledger JOIN bet_events USING (bet_id) WHERE version = bet_version
    """
    for bet_id, amount_minor, cashed_minor in map(dict.values, query(database_url, entries)):
        stakes[bet_id] += Decimal(cashed_minor or Decimal(amount_minor) / ODDS) / 100
    return stakes


def test_every_example_runs_and_each_stake_is_paid_by_exactly_one_system(tmp_path):
    guide = (ROOT / "docs/go-live.md").read_text("utf-8")
    script = "".join(re.findall(r"^```sh\n(.*?)^```", guide, re.MULTILINE | re.DOTALL))
    steps, last_step = script.rstrip().rsplit("\n", 1)
    try:
        printed = run(f'{steps}\necho "$CASHOUT_DATABASE_URL"', tmp_path)
        paid = stake_paid_by_the_engine(printed.splitlines()[-1])
        run(last_step, tmp_path)
    finally:
        stop_stack(tmp_path / ".cashout")

    promised = re.findall(r"    # (.+)$", script, re.MULTILINE)
    assert len(promised) == 12
    assert re.search(".*".join(map(re.escape, promised)), printed, re.DOTALL), printed
    paid.update(PAID_BY_THE_OLD_SYSTEM)
    assert paid == dict.fromkeys(PAID_BY_THE_OLD_SYSTEM, STAKE)
