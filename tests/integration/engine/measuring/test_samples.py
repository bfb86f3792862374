"""Timings are kept and summarised, and a worker's memory is that of a plain loop."""

import pandas as pd
import pytest
from conftest import FAULTS


def test_timings_are_spread_over_the_second_half_and_kept(cli, tmp_path, no_reports):
    cli(
        "run",
        "append",
        "--turns=60",
        "--reducer=plain,delta:20",
        "--backend=sqlite",
        "--measure=all",
        "--out=r",
    )
    summary, samples = (
        pd.read_csv(tmp_path / "r" / name) for name in ("summary.csv", "samples.csv")
    )
    restores = [group for _, group in samples.query("metric == 'restore'").groupby("case_id")]
    assert list(restores[0]["turn"]) == list(restores[1]["turn"])
    for row in summary.itertuples():
        own = samples.query("metric == 'restore' and case_id == @row.case_id")
        assert len(own) >= 60
        if row.restore_samples != len(own):  # Only what a busy machine disturbed may be left out.
            own = own[own["busy"] == 0]
        assert row.restore_samples == len(own)
        assert 30 < row.timed_from == own["turn"].min() < own["turn"].max() == row.timed_to <= 60
        assert row.restore_p95_ms == pytest.approx(own["ms"].quantile(0.95), abs=0.001)
        assert row.restore_p50_low_ms <= row.restore_p50_ms <= row.restore_p50_high_ms
        assert (
            min(row.first_restore_ms, row.old_restore_ms, row.history_ms, row.peak_memory_bytes) > 0
        )
    replayed = samples.dropna(subset="replayed")
    assert list(replayed["replayed"]) == list(2 * replayed["turn"] % 20)


@pytest.mark.sweep
@pytest.mark.postgres
def test_the_backlog_of_async_durability_shows_in_the_workers_memory(measure, tmp_path, no_pilot):
    steps, file = 30, tmp_path / "backlog.py"
    file.write_text((FAULTS / "async_backlog.py").read_text().replace("120", str(steps)))
    grid = {"durability": "sync,async", "backend": "postgres", "rtt": "15ms", "reducer": "as-is"}
    sync, backlog = measure(file, turns=1, measure="memory", **grid).summary["worker_memory_bytes"]
    assert 0.4 < (backlog - sync) / (steps * 400_000) < 1.5
