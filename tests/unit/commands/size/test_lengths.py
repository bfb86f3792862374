"""Thread lengths and loads, as people type and save them."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptbench
from ckptbench import InputError
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.engine.planning.lengths import read_counts, read_lengths

LOAD = {"threads_per_day": 20_000, "lengths": "median=6,p99=60,max=60", "retention": "30d"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"lengths": "median=6,p99=5"}, "below the median"),
        ({"lengths": "median=6,p99=50,max=20"}, "below p99"),
        ({"lengths": "median=6"}, "needs a median and"),
        ({"lengths": "-3"}, "whole number"),
        ({"lengths": "gone.csv"}, "cannot read"),
        ({"threads_per_day": -5}, "positive"),
        ({"threads_per_day": "nan"}, "positive"),
        ({"retention": "30"}, "no unit"),
        ({"retention": "6m"}, "minutes or months"),
        ({"retention": None}, "--retention 30d"),
        ({"disk": "500"}, "no unit"),
        ({"prune_after": "40d"}, "shorter"),
        ({"growth": "8"}, "8%/month"),
        ({"growth": "8%/m"}, "minutes or months"),
        ({"growth": "-100%/year"}, "not a rate"),
        ({"growth": "50%/day"}, "past the limit"),
        ({"horizon": "900y"}, "past the limit"),
        ({"measure_for": "0s"}, "more than zero"),
        ({"price_per_gb": "cheap"}, "0.11"),
        ({"what_if": "exit"}, "folder from `inspect`"),
    ],
)
def test_impossible_input_is_refused_before_any_work(tmp_path, monkeypatch, change, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        ckptbench.size("chat", **LOAD | change)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "turns,threads\n6,1200\n150,3\n",
        '\ufeffMay\r\n\r\n"Turns";"Threads";\r\n6,0;1 200;\r\n;;\r\n150;3;\r\nTotal;1203;\r\n',
        'sep=,\nthreads,turns\n"1,200",6.0\n3,150\n',
        " turns | count \n-------+-------\n     6 |  1200\n   150 |     3\n(2 rows)\n\n",
        "turns\tthreads\n6\t1e+03\n150\t3\n6\t200\n",
        "thread_id,turns\n" + "a,6\n" * 1200 + "b,150\n" * 3,
    ],
    ids=["clean", "spreadsheet", "grouped", "psql", "tabs", "a row a thread"],
)
def test_a_lengths_file_as_people_save_it(tmp_path, text):
    (tmp_path / "l.csv").write_text(text, newline="")
    assert read_counts(tmp_path / "l.csv") == {6: 1200, 150: 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("turns;threads\n6;1.200", "line 2: threads is '1.200', which may be"),
        ("turns,threads\n6,1,200", "line 2: more cells"),
        ("turns,threads\n6,-1", "negative"),
        ("turns,threads\n6,", "empty"),
        ("turns\n6\n#N/A", "line 3"),
        ("turns\n6.5", "not a whole number"),
        ("turns,people\n6,5", "name it `threads`"),
        ("tenant_id,turns,users\na,6,1200\n", "name it `threads`"),
        ("turns,share\n6,.9\n", "name it `threads`"),
        ("turns,volume\n6,1.2M\n", "name it `threads`"),
        ("thread_id,turns\na,6\nb,150\n,156\n", "remove a row of totals"),
        ("length\n6", "no `turns` column"),
        ("turns\n", "no thread"),
    ],
)
def test_an_ambiguous_lengths_file_is_refused(tmp_path, text, cause):
    (tmp_path / "l.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_counts(tmp_path / "l.csv")


@given(st.integers(1, 50), st.integers(1, 400), st.integers(1, 400))
def test_a_log_normal_has_the_quantiles_asked_for(median, to_p99, to_max):
    lengths = read_lengths(
        f"median={median}, P99={median + to_p99}, max={median + to_p99 + to_max}"
    )
    below = np.cumsum(lengths.shares)
    assert below[-1] == pytest.approx(1)
    assert list(np.searchsorted(below, [0.5, 0.99]) + 1) == [median, median + to_p99]


@given(st.dictionaries(st.integers(1, 200), st.integers(1, 50), min_size=1))
def test_a_fleets_mean_is_the_mean_of_its_threads(counts):
    per_turn, lengths = np.arange(1.0, 201), Lengths.of(Counter(counts))
    total = sum(threads * n * (n + 1) / 2 for n, threads in counts.items())
    assert lengths.mean(per_turn) * sum(counts.values()) == pytest.approx(total)
    assert lengths.share_of_longest(per_turn, 1.0) == pytest.approx(1)
    assert Counter(lengths.sample(sum(counts.values()))) == counts
