"""The notifier's shares for accounts, and its pause for a receiver that is down."""

from cashout_notifier.common.throttle import Throttle

EIGHT = [f"account-{n}" for n in range(8)]


def fail(throttle, accounts, now):
    for account in accounts:
        throttle.record_start(account, now)
        throttle.record_failure(account, now)


def succeed(throttle, now):
    throttle.record_start("well", now)
    throttle.record_success("well", now)


def test_an_account_has_four_tries_at_once():
    throttle = Throttle()
    throttle.record_start("busy", 0)
    assert throttle.admit(["busy"] * 4 + ["other"]) == [True, True, True, False, True]
    for _ in range(3):
        throttle.record_start("busy", 0)
    assert throttle.allowance(0) == (60, ["busy"], False)
    throttle.record_success("busy", 0)
    assert throttle.allowance(0) == (61, [], False)


def test_one_accounts_failures_slow_only_that_account():
    throttle = Throttle()
    for second in range(100):
        assert throttle.allowance(second) == (64, [], False)
        fail(throttle, ["broken"] * 4, second)
        assert throttle.allowance(second + 0.9) == (64, ["broken"], False)


def test_failures_with_a_success_between_them_cause_no_pause():
    throttle = Throttle()
    fail(throttle, EIGHT[:7], 0)
    succeed(throttle, 0)
    fail(throttle, EIGHT[1:], 0)
    assert not throttle.is_paused


def test_a_paused_receiver_gets_one_probe_a_second_for_an_account_that_has_not_failed():
    throttle = Throttle()
    fail(throttle, EIGHT, 0)
    assert throttle.allowance(0.9).tries == 0
    tries, skipped, newest_first = throttle.allowance(1)
    assert (tries, sorted(skipped), newest_first) == (1, EIGHT, True)
    throttle.record_start("hangs", 1)
    assert [throttle.allowance(now).tries for now in (1.9, 2)] == [0, 1]
    succeed(throttle, 2)
    assert throttle.allowance(2) == (63, [], False)


def test_accounts_that_have_failed_are_probed_again_if_no_other_has_a_job():
    throttle = Throttle()
    fail(throttle, EIGHT, 0)
    throttle.admit([])
    assert throttle.allowance(1) == (1, [], True)


def test_a_receiver_that_has_passed_a_probe_is_not_paused_again_for_ten_seconds():
    throttle = Throttle()
    fail(throttle, EIGHT, 0)
    succeed(throttle, 1)
    fail(throttle, EIGHT, 10.9)
    assert not throttle.is_paused
    fail(throttle, EIGHT, 11)
    assert throttle.is_paused


def test_a_late_answer_from_before_the_pause_does_not_put_off_the_next_pause():
    throttle = Throttle()
    throttle.record_start("slow", 0)
    fail(throttle, EIGHT, 0)
    throttle.record_success("slow", 0.1)
    fail(throttle, EIGHT, 0.2)
    assert throttle.is_paused
