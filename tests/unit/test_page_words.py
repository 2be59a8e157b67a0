import re
from pathlib import Path

from cashout_contracts.reasons import Cause, Reason

WORDS = Path(__file__).parents[2] / "services/gateway/web/src/reasons.ts"
FOR_THE_SPORTSBOOK = {Reason.BET_CONFLICT, Reason.REVISION_CONFLICT, Reason.REVISION_SUPERSEDED}
FOR_THE_SPORTSBOOK |= {Reason.CASHOUT_NOT_FOUND, Reason.RETURN_UNKNOWN, Reason.OWN_ACCOUNT}
FOR_THE_SPORTSBOOK |= {Reason.APPROVAL_NEEDED, Reason.POLICY_SUPERSEDED}
FOR_THE_SPORTSBOOK |= {Reason.CONTROL_SUPERSEDED, Reason.CONTROL_EXPIRED}


def test_the_page_has_words_for_every_reason_a_customer_can_get():
    worded = set(re.findall(r"^ +(\w+):", WORDS.read_text(), re.MULTILINE))

    assert {*Reason, *Cause} - FOR_THE_SPORTSBOOK - worded == set()
