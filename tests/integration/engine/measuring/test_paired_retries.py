"""Two releases are still timed back to back after each has had to start over."""

import pandas as pd
import pytest

import ckptbench


@pytest.mark.sweep
def test_every_sample_of_an_async_only_graph_is_paired(write_graph, tmp_path, no_reports):
    file = write_graph('async def node(state): return {"log": ["x"]}')
    grid = {"turns": 6, "reducer": "as-is", "backend": "sqlite", "rounds": 2, "jobs": 2}
    out = tmp_path / "out"
    ckptbench.compare("current", "current", file, **grid, no_checks=True, quiet=True, out=out)
    summary, samples = (pd.read_csv(out / f"{name}.csv") for name in ("summary", "samples"))
    assert list(summary["api"]) == ["async"] * 4
    assert set(samples["case_id"]) == set(summary["case_id"])
    assert set(samples["paired"]) == {1}
