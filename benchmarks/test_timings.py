"""Whether the harness's timings can be trusted."""

import contextlib
import runpy
import statistics
from pathlib import Path

import pandas as pd
import pytest
from stores import open_saver

import ckptbench
from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments.releases import current
from ckptbench.engine.measuring.schedule import Sampling, window
from ckptbench.engine.options import ContextOptions
from ckptbench.engine.planning.sources import find_scenarios
from ckptbench.model.case import Case, Workload
from ckptbench.model.jobs import Job
from ckptbench.model.reducer import Reducer
from ckptbench.worker.swap import swap

CHAT = Path(__file__).parents[1] / "tests" / "inputs" / "chat.py"


@pytest.mark.parametrize("backend", ["sqlite", "postgres"])
@pytest.mark.parametrize("reducer", ["plain", "delta:100", "delta:1000"])
@pytest.mark.parametrize("turns", [200, 800])
def test_restore_p50_agrees_with_pytest_benchmark(benchmark, backend, reducer, turns):
    """At each position, a worker and then this process time the head of one store."""
    reducer = Reducer.parse(reducer)
    case = Case(Workload(*find_scenarios([str(CHAT)])), (turns,), reducer, backend=backend)
    timed, ours = window(turns, 0, Sampling()), []
    graph = runpy.run_path(str(CHAT))["graph"]
    swap(graph.channels, reducer)
    config = {"configurable": {}}

    def rounds():
        for turn in range(1, timed.positions[-1] + 1):
            if turn not in timed.positions:
                session.advance(0, 0 if turn + 1 in timed.positions else None)
                continue
            session.time_turn(0, 0)
            if turn == timed.positions[0]:
                store.analyze()
                (saved,) = graph.checkpointer.list(None, limit=1)
                config["configurable"]["thread_id"] = saved.config["configurable"]["thread_id"]
                reads = timed.timed_reads(min(each.ms for each in session.time_restores(0, 0, 3)))
            ours.extend(sample.ms for sample in session.time_restores(0, 0, reads.stop)[reads])
            assert graph.get_state(config).values  # pytest-benchmark's caches are warm.
            yield from range(timed.restores_each)

    with contextlib.ExitStack() as stack:
        context = stack.enter_context(RunContext(ContextOptions.of({})))
        context.add([current()])
        store = stack.enter_context(context.stores(backend).open(case))
        worker = stack.enter_context(context.launchers["current"].worker(600))
        session = worker.keep(remote.session.Session, Job(case, store.address, shortcuts=True))
        store.begin()
        graph.checkpointer = stack.enter_context(open_saver(store.address.target))
        each = rounds()
        benchmark.pedantic(
            lambda: graph.get_state(config), setup=lambda: next(each) and None, rounds=60
        )
    ratio = statistics.median(ours) / (benchmark.stats["median"] * 1000)
    print(f"\n{case.label}, {len(ours)} restores: ckptbench over pytest-benchmark is {ratio:.3f}")
    assert ratio == pytest.approx(1, abs=0.1)


def test_restore_p50_is_the_same_with_one_job_and_with_two(tmp_path):
    runs = [
        ckptbench.run(CHAT, turns=200, jobs=jobs, out=tmp_path / str(n), quiet=True).summary.assign(
            jobs=jobs
        )
        for n, jobs in enumerate([1, 2, 2, 1] * 5)
    ]
    medians = (
        pd.concat(runs).groupby(["reducer", "backend", "jobs"])["restore_p50_ms"].median().unstack()
    )
    print(f"\ntwo jobs over one:\n{(medians[2] / medians[1]).round(3).to_string()}")
    assert list(medians[2] / medians[1]) == pytest.approx([1] * len(medians), abs=0.1)


def test_sync_is_slower_than_async_across_a_network(tmp_path):
    grid = {"reducer": "plain", "backend": "postgres", "durability": "sync,async", "rtt": "2ms"}
    run = ckptbench.run(
        "chain", turns=12, set="nodes=10,node_ms=10", **grid, out=tmp_path, quiet=True
    )
    slow, quick = run.summary["turn_p50_ms"]
    print(f"\nten 10 ms nodes, 2 ms away: sync {slow:.0f} ms a turn, async {quick:.0f} ms")
    assert slow > 1.2 * quick
