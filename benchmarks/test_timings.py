"""Whether the harness's timings can be trusted."""

import contextlib
import runpy
import statistics
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from stores import open_saver

import ckptbench
from ckptbench.commands.run import RunOptions, pipeline
from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments.releases import current
from ckptbench.engine.measuring import cores, places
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


@pytest.fixture
def beside(monkeypatch):
    """The CPUs of each timing that was taken on a case's own cores, and whether they were busy."""
    if not cores.divided(2):
        pytest.skip("needs two cores to pin")
    seen = []

    class Noted(places.OwnCores):
        def were_disturbed(self, seconds):
            seen.append((self._cpus, super().were_disturbed(seconds)))
            return seen[-1][1]

    monkeypatch.setattr(places, "OwnCores", Noted)
    return seen


def measured(folder, turns, jobs):
    """Two durabilities, so that each case has a neighbour that lasts as long."""
    grid = {"reducer": "plain,delta:1000", "durability": "sync,async", "backend": "sqlite,postgres"}
    options = grid | {"turns": turns, "jobs": jobs, "out": folder, "quiet": True}
    return pipeline.measure([CHAT], RunOptions.of(options))


def over_one_job(folder, turns, pairs):
    """Each timing with two jobs over the same with one, which is alone and on every core."""
    order = [1, 2, 2, 1] * (pairs // 2)
    runs = [measured(folder / str(n), turns, jobs) for n, jobs in enumerate(order)]
    rows = pd.concat(run.summary.assign(jobs=jobs) for run, jobs in zip(runs, order, strict=True))
    timings = ["restore_p50_ms", "restore_p95_ms", "turn_p50_ms"]
    medians = rows.groupby(["jobs", "reducer", "backend"])[timings].median()
    ratios = medians.loc[2] / medians.loc[1]
    print(f"\n{turns} turns, two jobs over one:\n{ratios.round(3).to_string()}")
    return ratios


@pytest.mark.parametrize(("turns", "pairs"), [(100, 6), (500, 4)])
def test_timings_beside_another_case_are_those_taken_alone(tmp_path, beside, turns, pairs):
    ratios = over_one_job(tmp_path, turns, pairs)
    share = len(beside) / (pairs * 8 * Sampling().positions)
    busy = statistics.mean(is_busy for _, is_busy in beside)
    print(f"{share:.0%} of the positions were timed beside another case, {busy:.1%} of them busy")
    assert share > 0.75
    assert busy < 0.1
    assert ratios.to_numpy() == pytest.approx(1, abs=0.1)


def test_only_the_core_that_a_stranger_uses_is_busy(tmp_path, beside):
    disturbed, other = cores.divided(2)
    spin = "import os, sys\nos.sched_setaffinity(0, [int(sys.argv[1])])\nwhile True: pass"
    with contextlib.ExitStack() as stack:
        for cpu in disturbed:
            stranger = stack.enter_context(subprocess.Popen([sys.executable, "-c", spin, str(cpu)]))
            stack.callback(stranger.kill)
        measured(tmp_path, 200, 2)
    shares = [statistics.mean(b for c, b in beside if c == cpus) for cpus in (disturbed, other)]
    print("\nbusy: {:.0%} of the timings on a stranger's core, {:.0%} on the other".format(*shares))
    assert shares[0] > 0.5
    assert shares[1] < 0.2


def test_sync_is_slower_than_async_across_a_network(tmp_path):
    grid = {"reducer": "plain", "backend": "postgres", "durability": "sync,async", "rtt": "2ms"}
    run = ckptbench.run(
        "chain", turns=12, set="nodes=10,node_ms=10", **grid, out=tmp_path, quiet=True
    )
    slow, quick = run.summary["turn_p50_ms"]
    print(f"\nten 10 ms nodes, 2 ms away: sync {slow:.0f} ms a turn, async {quick:.0f} ms")
    assert slow > 1.2 * quick
