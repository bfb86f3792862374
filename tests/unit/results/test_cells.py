"""A user's text stays text in a spreadsheet."""

import csv
import io
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptbench.results.cells import as_csv, read_frame, write_rows


@given(st.text(st.sampled_from("=+-@\t\r\n'\", a1")))
def test_no_cell_is_a_formula(text):
    ((cell, _),) = csv.reader(io.StringIO(as_csv([[text, 1]]), newline=""))
    assert not cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    assert cell.removeprefix("'") == text


class Remark(NamedTuple):
    text: str
    turns: int


@pytest.mark.parametrize("text", ["=1+1", "-2", "@name", "'quoted'"])
def test_text_that_a_spreadsheet_would_run_is_saved_as_text_and_read_back(tmp_path, text):
    write_rows([Remark(text, 3)], Remark, tmp_path / "remarks.csv")
    assert (tmp_path / "remarks.csv").read_text().splitlines()[1] == f"'{text},3"
    assert read_frame(tmp_path, "remarks", Remark).values.tolist() == [[text, 3]]
