from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cashout_pricing.tokens import Keyring, Offer
from tests.support.pricing import NOW

OLD, NEW = "o" * 32, "n" * 32
OFFER = Offer("b1", "a1", 3, 400, 760, NOW)
IDS = st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=255)
NUMBERS = st.integers(0, 2**63)


@given(st.builds(Offer, IDS, IDS, NUMBERS, NUMBERS, NUMBERS, st.datetimes(timezones=st.just(UTC))))
def test_a_token_carries_its_offer_exactly(offer):
    assert Keyring([OLD]).verify(Keyring([OLD]).sign(offer)) == offer


def test_the_longest_token_fits_the_contract():
    longest = Offer("🎲" * 255, "🎲" * 255, 2**63, 2**63, 2**63, NOW)
    assert len(Keyring([OLD]).sign(longest)) <= 4096


def test_changing_or_dropping_any_character_voids_a_token():
    keyring = Keyring([OLD])
    token = keyring.sign(OFFER)
    for at, character in enumerate(token):
        for other in {"A", "B", ".", "é", ""} - {character}:
            assert keyring.verify(token[:at] + other + token[at + 1 :]) is None


def test_a_signature_does_not_carry_over_to_another_offer():
    keyring = Keyring([OLD])
    richer = keyring.sign(OFFER._replace(amount_minor=76_000)).rpartition(".")[0]
    assert keyring.verify(f"{richer}.{keyring.sign(OFFER).rpartition('.')[2]}") is None


@pytest.mark.parametrize("text", ["", ".", "..", "a.b.c", "a.b.c.d", "токен", "\x00"])
def test_text_that_is_no_token_is_refused_without_an_error(text):
    assert Keyring([OLD]).verify(text) is None


def test_a_key_is_rotated_in_steps_that_void_no_live_offer():
    steps = [Keyring(keys) for keys in ([OLD], [OLD, NEW], [NEW, OLD], [NEW])]
    accepted = [[bool(reader.verify(signer.sign(OFFER))) for reader in steps] for signer in steps]
    assert accepted == [[True, True, True, False]] * 2 + [[False, True, True, True]] * 2
