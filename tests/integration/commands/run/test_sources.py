"""`run` names the true cause of a thread's bytes, on every kind of backend."""

import pytest
from conftest import INPUTS


def test_the_nodes_that_write_back_are_named_with_what_mending_them_saves(measure):
    grid = {"turns": 2, "reducer": "as-is", "backend": "memory,sqlite,postgres"}
    run = measure(INPUTS / "faults" / "bloated.py", **grid, set={"mended": [False, True]})
    cases = run.summary.set_index("case_id")
    classes = run.classes.groupby("case_id")["logical_bytes"].sum()
    assert classes.to_dict() == cases["logical_bytes"].to_dict()
    for _, (before, after) in cases.groupby("backend")["logical_bytes"].apply(list).items():
        case = cases.index[cases["logical_bytes"] == before][0]
        cause = run.causes[run.causes["case_id"] == case].iloc[0]
        assert (cause["kind"], cause["subject"]) == ("repeats", "documents")
        assert cause["logical_bytes"] == pytest.approx(before - after, rel=0.02)
    writers = run.classes.query("kind == 'written back' and channel == 'documents'")["node"]
    assert set(writers) == {f"node{n}" for n in range(1, 7)}
    found = run.findings.set_index("kind").loc["repeats"]
    assert "`node0`" not in found["evidence"]
    assert [r for r in run.findings["remedy"] if "reducer" in r or "Keep" in r] == []
