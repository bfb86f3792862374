"""A timing that others disturbed is noticed, and kept out of the figures where it can be."""

import pandas as pd
import pytest

from ckptbench.engine.measuring import contention
from ckptbench.engine.measuring.contention import OwnCores, watching_cpu
from ckptbench.engine.measuring.summary import with_timings
from ckptbench.report.run.caveats import busy_machine
from ckptbench.results.tables import CASE_COLUMNS, SampleRow, SummaryRow

BLANK = SummaryRow(**dict.fromkeys(CASE_COLUMNS, ""), turns=20, status="ok")


def publish(proc, runnable=1, queued_ms=0, stolen=0, worked=0):
    (proc / "7").mkdir(exist_ok=True)
    (proc / "7/schedstat").write_text(f"999 {queued_ms * 10**6} 3\n")
    (proc / "loadavg").write_text(f"9.00 9.00 9.00 {runnable}/200 4321\n")
    (proc / "stat").write_text(f"cpu  {worked} 0 0 5000 70 0 3 {stolen} 0 0\n")


@pytest.mark.parametrize(
    ("before", "after", "busy"),
    [
        ({}, {}, False),
        ({}, {"queued_ms": 40}, False),  # Behind its own database.
        ({"runnable": 2}, {"runnable": 2, "queued_ms": 5}, False),
        ({}, {"runnable": 2, "queued_ms": 40}, True),
        ({"runnable": 3}, {"runnable": 3}, True),
        ({"runnable": 3}, {}, False),
        ({}, {"stolen": 1, "worked": 1}, False),
        ({}, {"stolen": 3, "worked": 7}, True),
        ({}, {"stolen": 3, "worked": 70}, False),
    ],
)
def test_a_timing_of_100_ms_on_two_cores(tmp_path, monkeypatch, before, after, busy):
    monkeypatch.setattr(contention, "_PROC", tmp_path)
    monkeypatch.setattr(contention.os, "cpu_count", lambda: 2)
    publish(tmp_path, **before)
    monkeypatch.setattr(contention.time, "monotonic", lambda: 0)
    with watching_cpu(7) as found:
        publish(tmp_path, **after)
        monkeypatch.setattr(contention.time, "monotonic", lambda: 0.1)
    assert found.busy is busy


@pytest.mark.parametrize(
    ("worker", "server", "stolen", "busy"),
    [
        ((100, 0), (0, 0), (0, 0), False),
        ((60, 40), (40, 10), (0, 0), False),  # Behind one another.
        ((50, 0), (0, 0), (0, 0), False),  # Asleep.
        ((80, 20), (0, 0), (0, 0), True),
        ((50, 30), (30, 20), (0, 0), True),
        ((100, 0), (0, 0), (9, 0), False),  # From another core.
        ((100, 0), (0, 0), (0, 3), True),
    ],
)
def test_a_timing_of_100_ms_on_its_own_core(tmp_path, monkeypatch, worker, server, stolen, busy):
    """Each process has the milliseconds for which it ran and was queued."""

    def publish_own(worker, server, stolen):
        for thread, (ran, queued) in enumerate([worker, server]):
            (tmp_path / str(thread)).mkdir(exist_ok=True)
            (tmp_path / f"{thread}/schedstat").write_text(f"{ran * 10**6} {queued * 10**6} 3\n")
        lines = (f"cpu{n} {ticks} 0 0 500 0 0 0 {ticks} 0 0\n" for n, ticks in enumerate(stolen))
        (tmp_path / "stat").write_text("".join(lines))

    monkeypatch.setattr(contention, "_PROC", tmp_path)
    publish_own((0, 0), (0, 0), (0, 0))
    cores = OwnCores([0, 1], [1])
    publish_own(worker, server, stolen)
    assert cores.were_disturbed(0.1) is busy


def test_a_system_without_the_counters_is_never_busy(tmp_path, monkeypatch):
    monkeypatch.setattr(contention, "_PROC", tmp_path)
    with watching_cpu(7) as found:
        pass
    assert not found.busy


@pytest.mark.parametrize(
    ("disturbed", "p95", "count", "busy"), [(0, 1, 10, 0), (5, 1, 5, 0), (6, 9, 10, 1)]
)
def test_figures_prefer_undisturbed_samples(disturbed, p95, count, busy):
    samples = [SampleRow("c", 20, 11 + n, 0, "restore", 9, None, busy=1) for n in range(disturbed)]
    samples += [SampleRow("c", 20, 11 + n, 0, "restore", 1, None) for n in range(disturbed, 10)]
    row = with_timings(BLANK, samples)
    assert (row.restore_p95_ms, row.restore_samples, row.busy) == (p95, count, busy)


def test_the_caveat_counts_the_busy_rows():
    [caveat] = busy_machine(pd.DataFrame({"busy": [1, 0, 1]}))
    assert "2 of 3 rows" in caveat.evidence
    assert not list(busy_machine(pd.DataFrame({"busy": [0]})))
