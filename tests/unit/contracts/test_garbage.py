"""The services seldom collect garbage, so an invalid record must leave none."""

import gc
from contextlib import suppress

import pytest

from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import parse
from cashout_contracts.topics import Topic


@pytest.mark.parametrize("value", [b'{"a": [1]}', b'{"type": "market.updated", "a": [1]}', b"[1"])
def test_an_invalid_record_is_freed_with_its_error(value):
    gc.collect()
    gc.disable()
    try:
        with suppress(InvalidMessageError):
            parse(Topic.MARKETS, value)
        assert gc.collect() == 0
    finally:
        gc.enable()
