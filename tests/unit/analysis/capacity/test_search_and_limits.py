"""The search closes in on a known limit, and each limit is named from its own evidence."""

from dataclasses import replace

import pytest

import ckptbench
from ckptbench.analysis.capacity.limits import limit_of
from ckptbench.analysis.capacity.search import next_rate
from ckptbench.report.capacity.answers import evidence
from ckptbench.results.capacity_tables import CapacityRow
from ckptbench.results.cells import as_frame
from ckptbench.results.tables import CASE_COLUMNS

BLANK = CapacityRow(**dict.fromkeys(CASE_COLUMNS, "") | {"rtt_ms": 0}, pool=4, processes=1)


def searched(likely, most, slow_from):
    rows = []
    while rate := next_rate(rows, likely):
        outcome = "behind" if rate > most else "slow" if rate > slow_from else "served"
        rows.append(replace(BLANK, rate=rate, turns_per_second=min(rate, most), outcome=outcome))
    return max((row.rate for row in rows if row.outcome == "served"), default=0), len(rows)


@pytest.mark.parametrize("most", [0.8, 48, 900])
@pytest.mark.parametrize("error", [0.4, 0.8, 1, 2, 6])
def test_the_search_finds_the_rate_that_keeps_up(most, error):
    assert most / 1.16 <= searched(most * error, most, most)[0] <= most


@pytest.mark.parametrize("slow_from", [4, 9, 20, 30, 40])
def test_the_search_finds_the_rate_that_meets_a_budget(slow_from):
    assert slow_from / 1.2 <= searched(48, 48, slow_from)[0] <= slow_from


def test_a_budget_that_no_rate_meets_ends_the_search_early():
    assert searched(48, 48, 0) == (0, 3)


@pytest.mark.parametrize(
    ("shares", "one_writer", "limit", "words"),
    [
        ({"lock": 0.99, "pool": 0.24}, False, "saver_lock", "held 99% of the time"),
        ({"lock": 0.99}, True, "one_writer", "one writer"),
        ({"pool": 0.98, "database": 0.1}, False, "pool", "pool of 4. It was 98% in use"),
        ({"pool": 0.98, "database": 0.9}, False, "database", "90% of their time inside"),
        ({"lock": 1, "blocked": 0.6}, False, "database", "stood still"),
        ({"saver": 0.9}, False, "database", "90% of their time in the saver"),
        ({"lock": 1, "cpu": 0.97}, False, "cpu", "lower bound"),
        ({"lock": 1, "cpu": 0.7, "machine": 0.97}, False, "cpu", "the machine 97%"),
        ({"lock": 0.1}, False, "unknown", "No limit can be named"),
    ],
)
def test_each_limit_is_named_with_its_evidence(shares, one_writer, limit, words):
    cells = {"cpu_share": 0.2} | {f"{name}_share": share for name, share in shares.items()}
    row = replace(BLANK, outcome="behind", lock_wait_ms=5, pool_wait_ms=5, **cells)
    assert limit_of(row, one_writer) == limit
    assert limit_of(replace(row, outcome="served"), one_writer) == "none"
    [saved] = as_frame([replace(row, limit=limit)], CapacityRow).to_dict("records")
    assert words in evidence(saved, "SQLite")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rate": "0"}, "--rate: '0' is not between"),
        ({"rate": "nan"}, "--rate"),
        ({"rate": "fast"}, "--rate"),
        ({"rate": 9000, "duration": "9m"}, "past the limit"),
        ({"pool": -1}, "--pool"),
        ({"processes": 0}, "--processes"),
        ({"restore_p95": 50}, "has no unit"),
        ({"model_time": "1h"}, "past the limit"),
        ({"lengths": "median=6"}, "--lengths"),
        ({"turns": 5}, "--turns does not apply"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, cause, tmp_path):
    with pytest.raises(ckptbench.InputError, match=cause):
        ckptbench.capacity("chat", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
