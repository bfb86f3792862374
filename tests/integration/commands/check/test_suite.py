"""The checks of this environment, spread over several stores."""

import pytest
from conftest import only_checks

import ckptbench


@pytest.mark.sweep
def test_named_and_differential_checks_run_side_by_side(tmp_path):
    """`make check-table` tries each change by each delivery."""
    picked = "delete_thread,delta_fork,differential_*"
    with only_checks(changes=["append"]):
        found = ckptbench.check(check=picked, backend="sqlite", jobs=2, out=tmp_path, quiet=True)
    statuses = dict(zip(found.checks["check"], found.checks["status"], strict=True))
    assert statuses.pop("differential_first_command") == "fail"  # It does on every release.
    assert statuses.keys() > {"delete_thread", "delta_fork", "differential_node"}
    assert set(statuses.values()) == {"pass"}


@pytest.mark.sweep
def test_the_bound_follows_langgraphs_variable(tmp_path, monkeypatch, no_reports):
    monkeypatch.setenv("LANGGRAPH_DELTA_MAX_SUPERSTEPS_SINCE_SNAPSHOT", "5100")
    options = {"backend": "sqlite", "out": tmp_path, "quiet": True}
    result = ckptbench.check(check="delta_superstep_bound", **options)
    assert list(result.checks["status"]) == ["pass"]
    assert result.manifest.environments["current"].superstep_bound == 5100
