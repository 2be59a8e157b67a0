"""The power method, against another implementation of it and against its own definition."""

from decimal import Decimal

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cashout_domain.book import remove_overround

# From penaltyblog 1.13.1: `implied.calculate_implied(odds, method="power").probabilities`.
PENALTYBLOG = [
    {1.2: 0.815012558921, 4.5: 0.184987441078},
    {2.7: 0.359171099853, 2.3: 0.423730752994, 4.4: 0.217098147152},
    {1.5: 0.648551269815, 4.2: 0.215975440265, 6.5: 0.135473289919},
    {1.02: 0.972513377404, 15: 0.02211546611, 41: 0.005371156486},
    {
        2.5: 0.348590371754,
        4: 0.20302518387,
        5: 0.157068951171,
        7: 0.106665363881,
        9: 0.07989002879,
        13: 0.052337755818,
        21: 0.030148777599,
        34: 0.017321797419,
        101: 0.0049517697,
    },
]


@pytest.mark.parametrize("chances", PENALTYBLOG)
def test_the_chances_are_those_of_penaltyblog(chances):
    found = remove_overround([1 / odds for odds in chances], winners=1)
    assert list(map(float, found)) == pytest.approx(list(chances.values()), rel=0, abs=2e-12)


@given(st.lists(st.floats(0.0001, 0.9999), min_size=2, max_size=60), st.integers(1, 3))
def test_the_chances_add_up_to_the_winners_and_none_is_above_what_its_odds_imply(implied, winners):
    implied.sort()
    assume(sum(implied) > winners)
    chances = remove_overround(implied, winners)
    assert abs(sum(chances) - winners) <= len(implied) * Decimal("1e-12")
    assert chances == sorted(chances)
    assert all(chance <= each + 1e-12 for chance, each in zip(chances, implied, strict=True))
