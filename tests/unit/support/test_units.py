"""Quantities are read as people type them, and as ckptbench shows them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptbench.support import units
from ckptbench.support.units import parse_amount


@given(st.integers(0, 10**17))
def test_bytes_survive_being_shown_and_typed(count):
    assert units.parse_bytes(units.format_bytes(count), "size") == pytest.approx(count, rel=0.005)


@given(st.integers(1, 10**12), st.sampled_from(",_ '"))
def test_grouped_digits_are_one_number(number, separator):
    assert parse_amount(f"{number:,}".replace(",", separator), "n") == number
