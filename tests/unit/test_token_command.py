import time

import jwt
import pytest

from tests.support.operator import operate

KEY = "0123456789abcdef" * 2


def claims(*arguments, **environment):
    ended = operate({"CASHOUT_JWT_KEY": KEY, **environment}, "token", *arguments)
    assert ended.exit_code == 0, ended.stderr
    return jwt.decode(ended.stdout.strip(), KEY, ["HS256"], options={"verify_aud": False})


def test_a_token_names_the_account_and_expires():
    found = claims("zoë/7", "--hours", "2")
    assert found.pop("exp") == pytest.approx(time.time() + 7200, abs=120)
    assert found == {"sub": "zoë/7"}


def test_a_token_carries_its_scopes_and_the_gateways_issuer_and_audience():
    scopes = ("--scope", "operator", "--scope", "support")
    found = claims("a1", *scopes, CASHOUT_JWT_ISSUER="book", CASHOUT_JWT_AUDIENCE="cashout")
    assert (found["scope"], found["iss"], found["aud"]) == ("operator support", "book", "cashout")


@pytest.mark.parametrize(
    ("key", "account", "cause"),
    [
        (None, "a1", "CASHOUT_JWT_KEY is not set"),
        ("hunter2", "a1", "CASHOUT_JWT_KEY"),
        (KEY, "", "an id"),
    ],
)
def test_no_token_is_printed_without_a_sound_key_and_account(key, account, cause):
    ended = operate({"CASHOUT_JWT_KEY": key}, "token", account)
    assert (ended.exit_code, ended.stdout) == (2, "")
    assert cause in ended.stderr
    assert "hunter2" not in ended.stderr
