"""Whether the harness's timings can be trusted."""

import contextlib
import runpy
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest
from stores import open_saver

import ckptbench
from ckptbench.analysis.percentiles import percentiles
from ckptbench.commands.run import RunOptions, pipeline
from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments.releases import current
from ckptbench.engine.measuring import cores, places
from ckptbench.engine.measuring.attempt import Attempt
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
            ours.append([sample.ms for sample in session.time_restores(0, 0, reads.stop)[reads]])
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
    # Position by position, since a machine's speed may change from one to the next.
    theirs = 1000 * np.reshape(benchmark.stats["data"], (len(ours), -1))
    ratio = np.median(np.median(ours, axis=1) / np.median(theirs, axis=1))
    print(f"\n{case.label}, {np.size(ours)} restores: over pytest-benchmark's, {ratio:.3f}")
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


def measured(folder, turns):
    """Two durabilities, so that each case has a neighbour that lasts as long."""
    grid = {"reducer": "plain,delta:1000", "durability": "sync,async", "backend": "sqlite,postgres"}
    options = grid | {"turns": turns, "jobs": 2, "out": folder, "quiet": True}
    return pipeline.measure([CHAT], RunOptions.of(options))


@pytest.fixture
def restores(monkeypatch):
    """Each position is also timed as `--jobs 1` does it: alone, and on every core.

    Two runs could not be compared, since a machine's speed may change within seconds. A position
    counts only if the other case was at work meanwhile, and neither timing was `busy`.
    """
    samples = {"beside": defaultdict(list), "alone": defaultdict(list)}
    time_restores, random = Attempt._time_restores, Random(0)

    def time_both_ways(attempt, step, store, *others):
        place, record, found = attempt._place, attempt._records[store], {}
        case = record.spec.case
        if not place.share:  # The last case has the machine to itself.
            return time_restores(attempt, step, store, *others)
        for way in random.sample(list(samples), 2):
            place.give_way()
            earlier = len(record.found.samples)
            with place.alone() if way == "alone" else contextlib.nullcontext():
                time_restores(attempt, step, store, *others)
            found[way] = record.found.samples[earlier:]
            if way == "beside":
                had_neighbour = place._places._working == 2
        if had_neighbour and not any(each[0].busy for each in found.values()):
            for way, each in found.items():
                samples[way][str(case.reducer), case.backend].append([sample.ms for sample in each])
        return None

    monkeypatch.setattr(Attempt, "_time_restores", time_both_ways)
    return samples


def restore_figures(samples):
    """As a summary has them, for each reducer and backend."""
    figures = {}
    for kind, by_position in samples.items():
        p50, p95 = percentiles(by_position)
        figures[kind] = {"restore_p50": p50.value, "restore_p95": p95.value}
    return pd.DataFrame(figures).T


@pytest.mark.parametrize(("turns", "runs"), [(100, 10), (500, 6)])
def test_restores_beside_a_case_are_those_taken_alone(tmp_path, beside, restores, turns, runs):
    for number in range(runs):
        measured(tmp_path / str(number), turns)
    ratios = restore_figures(restores["beside"]) / restore_figures(restores["alone"])
    counts = ratios.assign(positions=[len(restores["beside"][kind]) for kind in ratios.index])
    print(f"\n{turns} turns, beside another case over alone:\n{counts.round(3).to_string()}")
    share = len(beside) / (runs * 8 * Sampling().positions)
    busy = statistics.mean(is_busy for _, is_busy in beside)
    print(f"{share:.0%} of the positions were timed on a case's own core, {busy:.1%} of them busy")
    assert len(ratios) == 4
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
        measured(tmp_path, 200)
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
