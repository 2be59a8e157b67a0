"""Exact sums over a bet's lines.

A ratio is a plain (numerator, denominator) pair. `Fraction` would reduce it at every step,
which costs more than all the rest, and only the final division matters.
"""

from collections.abc import Sequence
from math import comb, prod

Ratio = tuple[int, int]

ZERO, ONE = (0, 1), (1, 1)


def mean_of_lines(legs: Sequence[Ratio], sizes: Sequence[int]) -> Ratio:
    """The mean, over every combination of the given sizes, of the product of its legs.

    With no sizes there is one line, of all the legs.
    """
    denominator = prod([d for _, d in legs])
    if not sizes:
        return prod([n for n, _ in legs]), denominator
    # In the product of (d + n·x) over the legs, the coefficient of x^k is the sum of all lines of
    # k legs over their common denominator: the elementary symmetric polynomial recurrence.
    sums = [1] + [0] * max(sizes)
    for n, d in legs:
        for k in range(len(sums) - 1, 0, -1):
            sums[k] = sums[k] * d + sums[k - 1] * n
        sums[0] *= d
    lines = sum(comb(len(legs), size) for size in sizes)
    return sum(sums[size] for size in sizes), denominator * lines


def plus(a: Ratio, b: Ratio) -> Ratio:
    return a[0] * b[1] + b[0] * a[1], a[1] * b[1]


def minus(a: Ratio, b: Ratio) -> Ratio:
    return a[0] * b[1] - b[0] * a[1], a[1] * b[1]


def times(a: Ratio, b: Ratio) -> Ratio:
    return a[0] * b[0], a[1] * b[1]


def least(a: Ratio, b: Ratio) -> Ratio:
    return a if a[0] * b[1] <= b[0] * a[1] else b


def surplus(a: Ratio, b: Ratio) -> Ratio:
    """How far `a` is above `b`, or zero."""
    difference = minus(a, b)
    return difference if difference[0] > 0 else ZERO
