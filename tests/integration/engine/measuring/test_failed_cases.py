"""A case that cannot go on becomes a row, and the others continue."""

import time
from dataclasses import replace

import pytest

from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import LocalExecutor, measure_each
from ckptbench.engine.measuring import attempt
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.grid import plan


@pytest.mark.postgres
def test_a_case_stops_short_of_the_disk_budget(measure):
    run = measure(
        "chat",
        turns="5,10,200",
        reducer="plain",
        backend="sqlite,postgres,memory",
        disk_budget="2MB",
    )
    assert list(run.summary["status"]) == ["ok", "ok", "over_budget"] * 3
    assert run.summary["logical_bytes"].notna().tolist() == [True, True, False] * 3
    assert run.failed


def test_a_case_that_hangs_times_out_and_the_others_go_on(
    measure, write_graph, no_pilot, monkeypatch
):
    def hurried_if_it_hangs(case, options, sampling):
        timeout = options.timeout if case.workload.source.builtin else 0.3
        return spec_of(case, replace(options, timeout=timeout), sampling)

    spec_of = CaseSpec.of
    monkeypatch.setattr(CaseSpec, "of", hurried_if_it_hangs)
    file = write_graph("import time\ndef node(state): time.sleep(600)")
    run = measure(file, "append", turns=2, reducer="plain")
    assert list(run.summary["status"]) == ["timeout", "ok"]


def test_a_deadline_stops_threads_after_a_turn_and_ends_a_turn_that_goes_on(
    write_graph, monkeypatch, no_pilot
):
    hangs = write_graph("import time\ndef node(state): time.sleep(600)")
    options = GridOptions.of({"backend": "sqlite", "reducer": "plain", "quiet": True})
    with RunContext(options) as context:

        def past_its_deadline(scenario):
            (case,) = plan([scenario], options, context).cases
            spec = CaseSpec.of(case, options, Sampling(0, 0)).with_lengths([500])
            (found,) = measure_each(
                LocalExecutor(context), [replace(spec, deadline=time.monotonic())]
            )
            return found.summary[-1]

        stopped = past_its_deadline("append")
        monkeypatch.setattr(attempt, "_GRACE_SECONDS", 0.2)
        ended = past_its_deadline(str(hangs))
    assert (stopped.status, stopped.turns) == ("ok", 1)
    assert ended.status == "timeout"
    assert ended.detail == "turn 1 was still running when the time was over; see --measure-for"


@pytest.mark.parametrize(
    ("code", "detail"),
    [
        (
            "def node(state): return {'log': [1 / (4 - len(state['log']))]}",
            r"agent.py:\d+ in node: ZeroDiv",
        ),
        (
            "def node(state): return {'log': [object() if len(state['log']) > 3 else 1]}",
            r"agent.py:\d+: node `node` writes a value to `log` that cannot be serialized",
        ),
        (
            "import os\ndef node(state): return {'log': [os._exit(7) if state['log'][3:] else 1]}",
            "status 7",
        ),
    ],
)
def test_a_failed_case_keeps_the_turn_counts_that_it_reached(measure, write_graph, code, detail):
    run = measure(write_graph(code), "append", turns="2,8", reducer="as-is")
    assert list(run.summary["status"]) == ["ok", "error", "ok", "ok"]
    assert run.summary["detail"].str.contains(detail)[1], run.summary["detail"][1]
    assert run.summary["logical_bytes"].isna().tolist() == [False, True, False, False]


def test_a_deadlock_ends_its_case_with_the_place_where_it_waits(measure, write_graph):
    file = write_graph("""
        import threading
        from ckptbench.worker import deadlock
        deadlock._LOOK_SECONDS = 0.1
        def node(state): threading.Event().wait()
    """)
    run = measure(file, turns=2, reducer="plain", no_shortcuts=True, timeout="90s")
    assert list(run.summary["status"]) == ["error"]
    assert run.summary["detail"].str.match(r"agent.py:\d+ in node: the graph is deadlocked")[0]
