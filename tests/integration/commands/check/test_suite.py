"""The checks of this environment, spread over several stores."""

import ckptbench


def test_named_and_differential_checks_run_side_by_side(tmp_path):
    picked = "delete_thread,delta_fork,differential_node,differential_first_command"
    rows = ckptbench.check(check=picked, backend="sqlite", jobs=2, out=tmp_path, quiet=True).checks
    statuses = dict(zip(rows["check"], rows["status"], strict=True))
    assert statuses == {
        "delete_thread": "pass",
        "delta_fork": "pass",
        "differential_node": "pass",
        "differential_first_command": "fail",  # docs/checks.md lists it for every release.
    }


def test_the_bound_follows_langgraphs_variable(tmp_path, monkeypatch, no_reports):
    monkeypatch.setenv("LANGGRAPH_DELTA_MAX_SUPERSTEPS_SINCE_SNAPSHOT", "5100")
    options = {"backend": "sqlite", "out": tmp_path, "quiet": True}
    result = ckptbench.check(check="delta_superstep_bound", **options)
    assert list(result.checks["status"]) == ["pass"]
    assert result.manifest.environments["current"].superstep_bound == 5100
