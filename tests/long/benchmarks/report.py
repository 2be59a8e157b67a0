"""What the benchmark prints: Markdown, ready for docs/performance.md."""

import operator
import statistics
from typing import NamedTuple

_TESTS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


class Target(NamedTuple):
    what: str
    figure: float
    test: str
    goal: float

    def row(self):
        met = _TESTS[self.test](self.figure, self.goal)
        goal = f"{self.test} {self.goal:g}"
        return [self.what, number(self.figure), goal, "met" if met else "**missed**"]


def number(figure):
    """Three significant digits, or all of a whole number's."""
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def spread(figures):
    """The median of some rounds, and their range."""
    low, middle, high = min(figures), statistics.median(figures), max(figures)
    return number(low) if low == high else f"{number(middle)} ({number(low)} to {number(high)})"


def say(text):
    print(text, flush=True)


def table(heads, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (heads, *rows)]
    lines.insert(1, "|---" * len(heads) + "|")
    say("\n" + "\n".join(lines) + "\n")


def rotations(items, rounds):
    """The items, each round starting one further on, so that none always goes first."""
    for turn in range(rounds):
        first = turn % len(items)
        yield [*items[first:], *items[:first]]
