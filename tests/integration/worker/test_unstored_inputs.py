"""A turn whose input LangGraph drops makes its case incomplete."""

import pytest

import ckptbench

RUN_ID = "'019d7d5f-1b9d-7660-9144-c90214251af1'"


def test_each_run_gets_a_run_id_of_its_own(measure, write_graph):
    files = [
        write_graph(f"def config(seed): return {{{part!r}: {{'run_id': {RUN_ID}}}}}", f"{part}.py")
        for part in ("metadata", "configurable")
    ]
    summary = measure(write_graph(), *files, turns=5, reducer="as-is").summary
    assert set(summary["status"]) == {"ok"} and set(summary["checkpoints"]) == {15}
    without, *with_id = summary["metadata_bytes"]
    assert set(with_id) == {without + 15 * len(f', "run_id": {RUN_ID}')}


def test_an_input_that_is_dropped_is_named_whatever_the_cause(measure, write_graph):
    inputs = {
        "key.py": "{'lgo': ['asked']} if turn == 2 else {'log': []}",
        "resume.py": "Command(resume=True) if turn % 2 else {'log': []}",
        "nothing.py": "None if turn else {'log': []}",
        "extra.py": "{'log': [], 'other': 1}",
        "empty.py": "{}",
        "update.py": "Command(update={'log': ['a']}, goto='node')",
    }
    code = "from langgraph.types import Command\ndef turn_input(turn, seed): return {}"
    files = [write_graph(code.replace("{}", value), name) for name, value in inputs.items()]
    bound = f"graph = graph.compile().with_config(metadata={{'run_id': {RUN_ID}}})"
    run = measure(*files, write_graph(name="bound.py", after=bound), turns=3, reducer="as-is")
    skipped = run.with_cases(run.skipped).set_index("scenario")["evidence"]
    incomplete = run.summary.query("status != 'ok'")
    assert set(incomplete["status"]) == {"incomplete"}
    assert set(incomplete["scenario"]) == {"key.py", "resume.py", "nothing.py", "bound.py"}
    assert "turn 3" in skipped["key.py"] and "(lgo)" in skipped["key.py"]
    assert "turn 2" in skipped["resume.py"] and "not paused" in skipped["nothing.py"]
    assert "turn 2" in skipped["bound.py"] and "resumption" in skipped["bound.py"]


@pytest.mark.sweep
def test_capacity_is_incomplete_too(write_graph, tmp_path, no_reports, monkeypatch):
    monkeypatch.setattr("ckptbench.analysis.capacity.arrivals._WARM_UP_SECONDS", 0.1)
    file = write_graph("def turn_input(turn, seed): return {'lgo': []}")
    options = {"rate": 5, "duration": "1s", "lengths": 2, "quiet": True, "no_remedy": True}
    result = ckptbench.capacity(file, backend="sqlite", out=tmp_path / "r", **options)
    assert result.failed and set(result.table["status"]) == {"incomplete"}
