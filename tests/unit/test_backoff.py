import pytest

from cashout_connection.backoff import backoff_seconds


@pytest.mark.parametrize(("failures", "longest"), [(1, 2), (2, 4), (3, 8), (4, 10), (10**6, 10)])
def test_the_wait_doubles_up_to_its_limit_and_is_jittered(failures, longest):
    waits = {backoff_seconds(failures, first_seconds=2, max_seconds=10) for _ in range(100)}

    assert len(waits) > 1
    assert all(longest / 2 <= wait <= longest for wait in waits)
