"""The words of a saved comparison, after changes to its rows."""

import shutil

import pandas as pd
import pytest
from conftest import INPUTS

import ckptbench
from ckptbench.analysis.comparison.rehearsal import IN_PROGRESS

ALL_CLEAR = "Nothing that was measured speaks against the change."


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(INPUTS / "format1" / "compare-releases", tmp_path / "compare")


def edit(file, where, **values):
    rows = pd.read_csv(file)
    chosen = rows.eval(where)
    changed = {
        key: rows[key].where(~chosen, value) if key in rows else chosen.astype(int)
        for key, value in values.items()
    }
    rows.assign(**changed).to_csv(file, index=False)


def test_the_checks_are_counted_and_nothing_worse_is_said_to_be_so(folder):
    checks = pd.read_csv(folder / "checks.csv").pivot(
        index="check", columns="release", values="status"
    )
    fixed = (checks["1.2.17"].eq("fail") & checks["1.2.18"].eq("pass")).sum()
    said = ckptbench.load(folder).markdown()
    assert f"newly fails none, fixes {fixed} " in said and ALL_CLEAR in said


def test_more_bytes_lead_in_words_and_in_the_plot(folder):
    worse = {"old": 761e3, "new": 1522e3, "ratio": 2.0, "verdict": "worse"}
    edit(folder / "compare.csv", "metric == 'logical_bytes'", **worse)
    result = ckptbench.load(folder)
    first = result.page().findings[0]
    assert first.kind == "bytes_worse" and first.remedy
    assert "from 761 kB to 1.52 MB, 2.00\N{MULTIPLICATION SIGN} as much" in first.evidence
    assert result.page().leads[0].name == "bytes" and ALL_CLEAR not in result.markdown()


def test_a_change_in_time_alone_leads_with_its_own_plot(folder):
    better = {"old": 8.0, "new": 6.0, "ratio": 0.75, "verdict": "better"}
    edit(folder / "compare.csv", "metric == 'restore_p50_ms'", **better)
    result = ckptbench.load(folder)
    assert "from 8.00 ms to 6.00 ms, 25% less" in result.markdown()
    assert result.page().leads[0].name == "latency" and result.plot("latency").axes


def test_a_newly_failing_check_is_named(folder):
    edit(folder / "checks.csv", "check == 'delta_fork' and release == '1.2.18'", status="fail")
    said = ckptbench.load(folder).markdown()
    assert "newly fails 1 (`delta_fork`)" in said and ALL_CLEAR not in said


def test_only_the_busy_sides_times_are_marked(folder):
    edit(folder / "summary.csv", "environment == '1.2.18'", busy=1)
    rows = ckptbench.load(folder).page().sections[-1].tables[0].frame
    assert list(rows["after"].str.contains("\N{DAGGER}")) == list(
        rows["metric"].str.endswith("_ms")
    )
    assert not rows["before"].str.contains("\N{DAGGER}").any()


@pytest.mark.parametrize(
    ("status", "detail", "said", "is_clear"),
    [
        ("pass", "Three went on.", "and again after it is taken back.", True),
        ("pass", IN_PROGRESS, f"There are exceptions. {IN_PROGRESS}", True),
        ("unsupported", "Why.", "Existing threads could not be tested. Why.", True),
        ("incomplete", "Why.", "Existing threads were not fully tested. Why.", False),
        ("timeout", "Why.", "Taking the change back breaks threads, on SQLite. Why.", False),
    ],
)
def test_what_became_of_existing_threads_is_said(folder, status, detail, said, is_clear):
    with (folder / "checks.csv").open("a") as file:
        file.write("upgrade,sqlite,1.2.18,pass,Three went on.,1.2.18,They go on.\n")
        file.write(f"rollback,sqlite,1.2.18,{status},{detail},1.2.18,They go on.\n")
    text = " ".join(finding.text for finding in ckptbench.load(folder).page().findings)
    assert said in text and (ALL_CLEAR in text) == is_clear and "newly fails none" in text
