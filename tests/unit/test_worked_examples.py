"""Each worked example in docs/pricing.md: its sum gives its amount, and so does the engine."""

import json
import re
from decimal import Decimal
from fractions import Fraction
from math import floor

import pytest

from tests.support.documented import ROOT, code_blocks
from tests.support.pricing import offered

PAGE = (ROOT / "docs/pricing.md").read_text("utf-8")
EXAMPLES = [json.loads(block) for block in code_blocks("json", "pricing.md")]
SUMS = re.findall(r"^`([^`]+) = ([\d.]+)`$", PAGE, re.MULTILINE)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["name"])
def test_the_engine_gives_what_an_example_says(example):
    case = {"currency": "GBP", "margin": "0.05"} | example
    assert offered(case) == (example.get("amount") or example["cause"])


def test_each_example_with_an_amount_has_a_sum_that_gives_it():
    assert [amount for _, amount in SUMS] == [e["amount"] for e in EXAMPLES if "amount" in e] != []
    for formula, amount in SUMS:
        exact = re.sub(r"[\d.]+", r"Fraction('\g<0>')", formula)
        value = eval(exact.translate(str.maketrans("×÷−", "*/-")), {"Fraction": Fraction})
        assert floor(value * 100) == Decimal(amount) * 100, formula
